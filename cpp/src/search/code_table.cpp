#include "search/code_table.hpp"

#include "search/corpus.hpp"

namespace jlsketch {
namespace {

/// The penalties of more signs could overflow 16 bits.
constexpr size_t kMostScanned = 8192;

/// Prefixes of 1, 2, 3, 4, 6, 8, 12, ... sections, as long as they save a quarter of the scan.
std::vector<size_t> stages_for(size_t m) {
  const size_t all = std::min(m, kMostScanned);
  std::vector<size_t> stages;
  for (size_t sections = 1; 4 * sections * kSectionSigns <= 3 * all;
       sections += std::max<size_t>(1, std::bit_floor(sections) / 2)) {
    stages.push_back(sections * kSectionSigns);
  }
  stages.push_back(all);
  return stages;
}

/// Where byte `byte` of the signs at `place` lies in a run.
size_t offset_of(size_t place, size_t byte, size_t blocks) {
  return (byte / 8 * blocks + place / kBlockRows) * kSectionBytes + byte % 8 * kBlockRows +
         place % kBlockRows;
}

}  // namespace

CodeTable::CodeTable(const Corpus& corpus, const Codec& its_codec, const std::byte* saved)
    : codec(its_codec),
      count(count_of(corpus)),
      products(corpus.metric == Metric::inner_product),
      stages(stages_for(codec.m)),
      sections_(ceil_div(codec.m, kSectionSigns)) {
  require_between("the number of rows", count, 0, uint64_t{1} << 40U);
  const std::array sizes{ceil_div(count, kBlockRows) * sections_ * kSectionBytes,
                         count * sizeof(Slot), count * rest_size(), runs() * sizeof(Extremes),
                         runs() * stages.size() * sizeof(BlockValues)};
  std::array<size_t, sizes.size() + 1> starts{};
  for (size_t i = 0; i < sizes.size(); ++i) starts[i + 1] = starts[i] + round_up(sizes[i], 64);
  if (saved == nullptr) {
    memory_ = Buffer(starts.back());
    for (size_t i = 0; i < sizes.size(); ++i) {
      std::fill(memory_.as<char>() + starts[i] + sizes[i], memory_.as<char>() + starts[i + 1], 0);
    }
  }
  // Only a table with memory of its own is written to.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
  std::byte* first = saved != nullptr ? const_cast<std::byte*>(saved) : memory_.as<std::byte>();
  bytes_ = {first, starts.back()};
  signs_ = reinterpret_cast<std::uint8_t*>(first);
  slots_ = reinterpret_cast<Slot*>(first + starts[1]);
  rests_ = reinterpret_cast<std::uint8_t*>(first + starts[2]);
  extremes_ = reinterpret_cast<Extremes*>(first + starts[3]);
  least_alignments_ = reinterpret_cast<BlockValues*>(first + starts[4]);
}

CodeTable::CodeTable(const Corpus& corpus, const Codec& its_codec, std::span<const std::byte> saved)
    : CodeTable(corpus, its_codec, saved.data()) {
  if (saved.size() != bytes_.size() || reinterpret_cast<std::uintptr_t>(saved.data()) % 64 != 0) {
    refuse("the table of ", count, " rows must have ", bytes_.size(),
           " bytes from a multiple of 64, not ", saved.size());
  }
  for (size_t run = 0; run < runs(); ++run) {
    const size_t size = rows_of(run).size();
    for (size_t place = 0; place < size; ++place) {
      const size_t row = slots(run)[place].row;
      if (row >= size || slots(run)[row].place != place)
        refuse("the table is damaged in run ", run);
    }
  }
}

CodeTable::CodeTable(const Corpus& corpus, const Codec& its_codec, std::span<const Source> sources,
                     const Options& options)
    : CodeTable(corpus, its_codec, nullptr) {
  parallel_for(runs(), checked_threads(options), [&](size_t run) {
    const Range rows = rows_of(run);
    const Scratch<std::uint8_t> codes(rows.size() * codec.code_size());
    const Scratch<float> alignments(rows.size() * stages.size());
    const Source* source = sources.data();
    for (size_t i = 0, at = rows.begin; i < rows.size(); ++i, ++at) {
      while (at >= source->rows.size()) at -= source++->rows.size();
      const CodeTable& from = *source->table;
      const auto row = static_cast<size_t>(source->rows[at]);
      from.copy_code(row, &codes[i * codec.code_size()]);
      // At a prefix, only the least alignment of the row's block is known. That is a safe one.
      const size_t place = from.slots_[row].place;
      float* own = &alignments[i * stages.size()];
      for (size_t stage = 0; stage < stages.size(); ++stage) {
        own[stage] = from.signs(row / kRunRows).least_alignments[stage][place / kBlockRows];
      }
      own[stages.size() - 1] = from.slots(row / kRunRows)[place].alignment;
    }
    lay_out(run, codes.data(), alignments.data());
  });
}

CodeTable::CodeTable(const Corpus& corpus, const Codec& its_codec, bool precise,
                     const Options& options)
    : CodeTable(corpus, its_codec, nullptr) {
  const unsigned threads = checked_threads(options);
  // Each thread holds the codes of a run, so many threads or wide codes take one run at a time.
  const bool by_runs = !has_reader(corpus) && runs() >= size_t{4} * threads &&
                       threads * kRunRows * codec.code_size() <= 16 << 20;
  const bool narrow = !precise && fits_float(dtype_in(corpus));
  parallel_for(runs(), by_runs ? threads : 1, [&](size_t run) {
    const unsigned inner = by_runs ? 1 : threads;
    narrow ? encode_run<float>(corpus, run, inner) : encode_run<double>(corpus, run, inner);
  });
}

template <class T>
void CodeTable::encode_run(const Corpus& corpus, size_t run, unsigned threads) {
  const Range rows = rows_of(run);
  const Scratch<std::uint8_t> codes(rows.size() * codec.code_size());
  const Scratch<float> alignments(rows.size() * stages.size());
  const auto encode = [&](const DenseView& x, size_t first, unsigned allowed) {
    codec.encode(x, &codes[(first - rows.begin) * codec.code_size()], allowed, first,
                 {stages, &alignments[(first - rows.begin) * stages.size()]});
  };
  const auto* view = std::get_if<DenseView>(&corpus.rows);
  if (view != nullptr && !corpus.subset && !corpus.steps.scale && !steps_of(corpus).normalize) {
    encode(slice(*view, rows, {0, codec.d}), rows.begin, threads);
  } else {
    const bool serial = has_reader(corpus);
    const size_t tile =
        std::max(kRowsRounded, vectors_in<T>(serial ? 8 << 20 : 192 << 10, codec.d));
    parallel_pieces(rows.size(), tile, serial ? 1 : threads, [&](Range part) {
      PreparedRows<T> prepared(corpus, part.size(), /*always_copy=*/true);
      prepared.load({rows.begin + part.begin, rows.begin + part.end});
      encode(prepared.view(part.size()), rows.begin + part.begin, serial ? threads : 1);
    });
  }
  lay_out(run, codes.data(), alignments.data());
}

void CodeTable::lay_out(size_t run, const std::uint8_t* codes, const float* alignments) {
  const Range rows = rows_of(run);
  const size_t size = codec.code_size();
  // Norms are not negative, so they order as their bits do.
  const Scratch<uint64_t> keys(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    keys[row] =
        uint64_t{std::bit_cast<uint32_t>(codec.factors(codes + row * size).norm)} << 32U | row;
  }
  std::sort(keys.data(), keys.data() + rows.size());

  const size_t blocks = signs(run).blocks;
  std::uint8_t* lines = signs_ + run * kRunBlocks * sections_ * kSectionBytes;
  std::fill_n(lines, blocks * sections_ * kSectionBytes, 0);
  Slot* slots = slots_ + rows.begin;
  Extremes& extremes = extremes_[run];
  const auto longest = std::bit_cast<float>(static_cast<uint32_t>(keys[rows.size() - 1] >> 32U));
  extremes = {longest > 0 ? longest : 1, {}, {}};
  extremes.least_base.fill(std::numeric_limits<float>::max());
  BlockValues* least_alignments = &least_alignments_[run * stages.size()];
  for (size_t stage = 0; stage < stages.size(); ++stage) least_alignments[stage].fill(1);

  for (size_t place = 0; place < rows.size(); ++place) {
    const auto row = static_cast<std::uint16_t>(keys[place]);
    const size_t block = place / kBlockRows;
    const std::uint8_t* code = codes + row * size;
    const float* own = alignments + row * stages.size();
    const Factors factors = codec.factors(code);
    slots[place].norm = factors.norm;
    slots[place].alignment = own[stages.size() - 1];
    slots[place].lean = factors.lean;
    slots[place].row = row;
    slots[row].place = static_cast<std::uint16_t>(place);
    for (size_t byte = 0, bytes = codec.plane_bytes(); byte < bytes; ++byte) {
      lines[offset_of(place, byte, blocks)] = code[byte];
    }
    std::copy_n(code + codec.plane_bytes(), rest_size(), rests_ + (rows.begin + row) * rest_size());

    const double base = least_base(factors.norm, factors.lean) / (extremes.unit * extremes.unit);
    extremes.least_base[block] = std::min(extremes.least_base[block], static_cast<float>(base));
    extremes.inverse_norm[block] =
        static_cast<float>(extremes.unit / std::max(1e-30 * extremes.unit, double{factors.norm}));
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      least_alignments[stage][block] = std::min(least_alignments[stage][block], own[stage]);
    }
  }
}

void CodeTable::copy_code(size_t row, std::uint8_t* code) const {
  const SignRun run = signs(row / kRunRows);
  const size_t place = slots_[row].place;
  for (size_t byte = 0, bytes = codec.plane_bytes(); byte < bytes; ++byte) {
    code[byte] = run.signs[offset_of(place, byte, run.blocks)];
  }
  std::uint8_t* rest = code + codec.plane_bytes();
  if (has_more()) {
    std::copy_n(rests_ + row * rest_size(), rest_size(), rest);
  } else {
    const Slot& slot = slots(row / kRunRows)[place];
    const Factors factors{slot.norm, slot.alignment, std::sqrt(static_cast<float>(codec.m)),
                          slot.lean};
    std::memcpy(rest, &factors, sizeof(factors));
  }
}

std::vector<uint64_t> CodeTable::placed(RowBits rows) const {
  if (rows.size() != ceil_div(count, 8)) refuse("the bits must be those of ", count, " rows");
  std::vector<uint64_t> words(ceil_div(count, kBlockRows));
  for (size_t first = 0; first < count; first += 64) {
    uint64_t bits = 0;
    std::memcpy(&bits, &rows[first / 8], std::min<size_t>(8, rows.size() - first / 8));
    for (bits &= ~uint64_t{0} >> (64 - std::min<size_t>(64, count - first)); bits != 0;
         bits &= bits - 1) {
      const size_t place = slots_[first + static_cast<size_t>(std::countr_zero(bits))].place;
      words[first / kRunRows * kRunBlocks + place / kBlockRows] |= uint64_t{1}
                                                                   << place % kBlockRows;
    }
  }
  return words;
}

}  // namespace jlsketch
