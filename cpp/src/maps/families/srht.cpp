// SRHT: each block of inputs goes through rounds of random signs and a Hadamard transform; the same
// k coordinates of every block are kept, given fresh signs and summed. A block stays in cache from
// the moment it is read until it is sampled.
#include <vector>

#include "data/sparse.hpp"
#include "jlsketch/projection.hpp"
#include "maps/mixing.hpp"
#include "maps/tables.hpp"

namespace jlsketch {
namespace {

constexpr unsigned kMostRounds = 8;
constexpr unsigned kSampleSigns = 8;  // purposes 0 to 7 are the rounds
constexpr unsigned kSamples = 9;

class Srht final : public Map {
 public:
  Srht(uint64_t n_features, uint64_t n_components, uint64_t seed, uint64_t rounds, uint64_t block)
      : Map(n_features, n_components, {.cheaper_by_rows = true}),
        seed_(seed),
        rounds_(static_cast<unsigned>(rounds)),
        block_(block),
        scale_(inverse_root(rounds % 2 == 0 ? n_components * block : n_components)) {}

  void apply(Direction direction, const DenseJob& job) const override {
    const size_t width = direction == Direction::forward ? job.x.width() : d;
    const unsigned threads =
        threads_to_mix(job.x.count(), width + block_ / 2, rounds_, job.threads);
    with_samples([&](const uint32_t* samples) {
      with_result_type(job.y, [&]<class T>(T) {
        direction == Direction::forward ? forward<T>(job, samples, threads)
                                        : adjoint<T>(job, samples, threads);
      });
    });
  }

  void apply_sparse(Direction direction, const SparseJob& job) const override {
    if (direction == Direction::adjoint) return apply_as_dense(direction, job);
    with_samples([&](const uint32_t* samples) {
      with_result_type(job.y, [&]<class T>(T) { forward_sparse<T>(job, samples); });
    });
  }

 private:
  /// One thread's signs and working memory for one block at a time.
  template <class T>
  class Mixer {
   public:
    Mixer(const Srht& map, const uint32_t* samples)
        : map_(map), samples_(samples), signs_(map.rounds_ + 1, map.block_), work_(map.block_) {}

    [[nodiscard]] T* work() const { return work_.data(); }

    void select(uint64_t block) {
      if (std::exchange(block_, block) == block) return;
      for (unsigned round = 0; round < map_.rounds_; ++round) {
        signs_.draw(round, map_.stream(round), block, map_.block_);
      }
      if (block > 0) signs_.draw(map_.rounds_, map_.stream(kSampleSigns), block, map_.k);
    }

    /// Adds the block's samples to y, or starts y with them. The last block scales the sum.
    void forward(const T* row, size_t offset, size_t count, Memory next, T* y, bool first,
                 bool last) const {
      Butterflies<T> pass = padded_transform(row, offset, count, work(), map_.block_);
      for (unsigned round = 0; round < map_.rounds_; ++round) {
        pass.signs = {signs_[round]};
        fetch_meanwhile(pass, next, round, map_.rounds_);
        run(pass, round);
      }
      kernels<T>().sample(work(), samples_, map_.k, sample_signs(), y, !first,
                          static_cast<T>(last ? map_.scale_ : 1));
    }

    void adjoint(const T* y, T* x, size_t count) const {
      const Scratch<T> values(map_.k);
      kernels<T>().flip(y, values.data(), map_.k, {sample_signs()}, 1);
      T* block = work();
      std::fill_n(block, map_.block_, 0);
      for (size_t i = 0; i < map_.k; ++i) block[samples_[i]] = values[i];
      Butterflies<T> pass{block, block, map_.block_, exponent_of(map_.block_)};
      for (unsigned done = 0; done < map_.rounds_; ++done) {
        pass.signs = {done == 0 ? nullptr : signs_[map_.rounds_ - done]};
        run(pass, done);
      }
      kernels<T>().flip(block, x, count, {signs_[0]}, static_cast<T>(map_.scale_));
    }

   private:
    // The first block needs no fresh signs, which leaves one block the textbook map.
    [[nodiscard]] const std::uint8_t* sample_signs() const {
      return block_ == 0 ? nullptr : signs_[map_.rounds_];
    }

    void run(Butterflies<T>& pass, unsigned done) const {
      // Two rounds grow a vector by the block size, which is exact to take out again.
      const bool shrink = done % 2 == 1 && done + 1 < map_.rounds_;
      pass.scale = shrink ? 1 / static_cast<T>(map_.block_) : 1;
      hadamard(pass);
      pass.x = pass.y;
      pass.valid = pass.length;
    }

    const Srht& map_;
    const uint32_t* samples_;
    SignStrings signs_;
    Scratch<T> work_;
    uint64_t block_ = ~uint64_t{0};
  };

  [[nodiscard]] Stream stream(unsigned purpose) const {
    return stream_of(seed_, FamilyNumber::srht, purpose);
  }

  /// The first k steps of a Fisher-Yates shuffle.
  [[nodiscard]] std::vector<uint32_t> draw_samples() const {
    return draw_places(stream(kSamples), block_, k);
  }

  template <class Use>
  void with_samples(const Use& use) const {
    const auto* kept =
        samples_.find_or_build(budget_, 4 * static_cast<double>(k), [&] { return draw_samples(); });
    use(kept != nullptr ? kept->data() : draw_samples().data());
  }

  template <class T>
  void forward(const DenseJob& job, const uint32_t* samples, unsigned threads) const {
    const size_t count = job.x.count();
    const Range features{job.start, job.start + job.x.width()};
    const size_t tile = vectors_per_task<T>(count, std::max<size_t>(k, block_ / 4), threads);
    parallel_pieces(count, tile, threads, [&](Range vectors) {
      Mixer<T> mixer(*this, samples);
      const Window<T> y(job.y, {vectors, {0, k}});
      for_each_aligned(features, block_, [&](Range part) {
        if (part.begin > features.begin) checkpoint();
        mixer.select(part.begin / block_);
        for_each_row<T>(job.x, vectors, part.from(job.start),
                        [&](size_t vector, const T* row, Memory next) {
                          mixer.forward(row, part.begin % block_, part.size(), next,
                                        y.line(vector - vectors.begin),
                                        part.begin == features.begin, part.end == features.end);
                        });
      });
      job.deliver(y);
    });
  }

  template <class T>
  void adjoint(const DenseJob& job, const uint32_t* samples, unsigned threads) const {
    const size_t count = job.x.count();
    const size_t blocks = ceil_div(d, block_);
    const size_t tile = vectors_per_task<T>(count, block_, blocks > 1 ? 1 : threads);
    parallel_for(ceil_div(count, tile) * blocks, threads, [&](size_t task) {
      const Range vectors = Range{0, count}.piece(task / blocks, tile);
      const Range features = Range{0, d}.piece(task % blocks, block_);
      Mixer<T> mixer(*this, samples);
      mixer.select(task % blocks);
      const Window<T> x(job.y, {vectors, features});
      for_each_row<T>(job.x, vectors, {0, k}, [&](size_t vector, const T* row, auto /*next*/) {
        mixer.adjoint(row, x.line(vector - vectors.begin), features.size());
      });
      job.deliver(x);
    });
  }

  /// Blocks without entries add nothing, so they are skipped.
  template <class T>
  void project_entries(std::span<Entry<T>> entries, uint64_t start, Mixer<T>& mixer, T* y) const {
    const auto block_of = [&](const Entry<T>& e) {
      return (start + e.feature) >> exponent_of(block_);
    };
    const auto by_block = [&](const auto& a, const auto& b) { return block_of(a) < block_of(b); };
    if (!std::is_sorted(entries.begin(), entries.end(), by_block)) {
      // Duplicates must keep their order, and std::stable_sort would allocate.
      for (size_t i = 0; i < entries.size(); ++i) entries[i].vector = static_cast<uint32_t>(i);
      std::ranges::sort(entries, {},
                        [&](const Entry<T>& e) { return std::pair(block_of(e), e.vector); });
    }
    if (entries.empty()) std::fill_n(y, k, 0);
    for (size_t begin = 0, end = 0; begin < entries.size(); begin = end) {
      if (begin > 0) checkpoint();
      std::fill_n(mixer.work(), block_, 0);
      for (; end < entries.size() && !by_block(entries[begin], entries[end]); ++end) {
        mixer.work()[(start + entries[end].feature) & (block_ - 1)] += entries[end].value;
      }
      mixer.select(block_of(entries[begin]));
      mixer.forward(mixer.work(), 0, block_, {}, y, begin == 0, end == entries.size());
    }
  }

  template <class T>
  void forward_sparse(const SparseJob& job, const uint32_t* samples) const {
    const SparseView& x = job.x;
    const size_t blocks = std::min(ceil_div(x.width, block_), ceil_div(x.values.size + 1, x.count));
    const unsigned threads = threads_to_mix(x.count, blocks * block_, rounds_, job.threads);
    const size_t tile = vectors_per_task<T>(x.count, block_, threads);
    const size_t band = band_length(x, tile, scans_to_sort(x, threads));
    parallel_pieces(x.count, band, threads, [&](Range vectors) {
      Mixer<T> mixer(*this, samples);
      read_tiles<T>(x, vectors, tile, [&](Range part, std::span<Entry<T>> entries) {
        const Window<T> y(job.y, {part, {0, k}});
        for (size_t vector = 0; vector < part.size(); ++vector) {
          project_entries(take_vector(entries, vector), job.start, mixer, y.line(vector));
        }
        job.deliver(y);
      });
    });
  }

  uint64_t seed_;
  unsigned rounds_;
  size_t block_;
  double scale_;
  mutable Budget budget_;
  mutable Table<std::vector<uint32_t>> samples_;
};

}  // namespace

Projection Projection::srht(Size n_features, Size n_components, Seed seed,
                            SrhtParameters parameters) {
  check_shape("srht", n_features, n_components);
  const Size rounds = parameters.rounds.value_or(2);
  require_between("rounds", rounds, 1, kMostRounds);
  // Small blocks mix badly, and large ones leave the cache.
  const Size roomy = std::min(n_features, std::max<Size>(4096, 4 * n_components));
  const Size block =
      parameters.block_size.value_or(std::bit_ceil(std::max<Size>({256, n_components, roomy})));
  if (!std::has_single_bit(block)) refuse("block_size must be a power of two, got ", block);
  if (block < n_components) {
    refuse("block_size must be at least n_components, ", n_components, ", got ", block);
  }
  require_between("block_size", block, 2, kWidestMix);
  return {"srht",
          seed,
          std::make_unique<Srht>(n_features, n_components, seed, rounds, block),
          {{"rounds", rounds}, {"block_size", block}}};
}

}  // namespace jlsketch
