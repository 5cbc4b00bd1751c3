// Rules rows out by the signs of their codes.
//
// Let c be the cosine between a row's r and a query's s, u the cosine between the code's y and s,
// and a the row's alignment, the cosine between r and y. For a uniformly random rotation,
//
//     u = a c + sqrt((1 - a^2) (1 - c^2)) Z,
//
// where Z is a coordinate of a random unit vector in d - 1 dimensions (Gao and Long, 2024). The
// query's tables add an error of variance t. So, but for a small chance that sets z,
//
//     u >= a c - z sqrt((1 - a^2) (1 - c^2) / (d - 1) + t).
//
// The right side is convex in c, and rises with both a and c where c >= 0. A block's limit is its
// value at the least alignment, and at the least cosine that could bring a row within the
// threshold. A row's bound comes from the largest c that its u allows.
#include "search/sign_filter.hpp"

#include "codes/products.hpp"
#include "maps/draws.hpp"
#include "maps/map.hpp"

namespace jlsketch {
namespace {

/// One step of a penalty, as a share of the query's RMS coordinate. Fifteen steps cover all but
/// 0.5% of the penalties, and capping those only makes a row look nearer.
constexpr double kPenaltyStep = 0.72;
/// The share of the allowed loss that all the prefixes have between them.
constexpr double kPrefixShare = 0.3;
/// Finishing a block alone costs this many times what its sections cost in the scan.
constexpr double kFinishingCost = 2;

/// z^2 times the two variances above, the first without its factors in a and c.
struct Noise {
  double row;
  double table;
};

/// The largest cosine that u allows.
double largest_cosine(double u, double alignment, Noise noise) {
  if (u >= alignment) return 1;
  const double spread = noise.row * (1 - alignment * alignment);
  const double scale = alignment * alignment + spread;
  const double root = std::sqrt(std::max(0.0, scale * (spread + noise.table) - spread * u * u));
  return std::min(1.0, (alignment * u + root) / scale);
}

class SignFilter final : public Filter {
 public:
  SignFilter(const CodeTable& table, const Scorer& queries, size_t count, double recall,
             bool refines)
      : table_(table),
        last_(table.stages.size() - 1),
        step_(kPenaltyStep / std::sqrt(static_cast<double>(table.codec.d))),
        refines_(refines && table.has_more()) {
    // A row may fail at any one stage, so the stages share the loss.
    const double loss = allowed_loss(recall);
    const double whole = loss * (last_ > 0 ? 1 - kPrefixShare : 1) / (refines_ ? 2 : 1);
    whole_noise_ = noise_for(whole);
    if (last_ > 0) prefix_noise_ = noise_for(loss * kPrefixShare / static_cast<double>(last_));
    const std::vector<float> dither = draw_dither();
    for (size_t q = 0; q < count; ++q) {
      queries_.push_back(prepare(table.codec.rotate(queries.prepared(q).data()), dither));
    }
  }

  [[nodiscard]] size_t granule() const override { return kRunRows; }
  [[nodiscard]] double cycles_per_row() const override {
    return static_cast<double>(table_.stages.back()) / 128;
  }

  /// The row with the least penalty in each block of the first runs.
  void suggest(size_t query, size_t top, std::vector<Candidate>& found) override {
    for (size_t run = 0; run < table_.runs() && found.size() < 2 * top; ++run) {
      sample(queries_[query], run, &found);
    }
  }

  /// Takes the stage that would have been cheapest on the blocks of the first run.
  void plan(size_t number, double threshold) override {
    Query& query = queries_[number];
    if (last_ == 0 || threshold == query.planned_for) return;
    if (query.least_penalties.empty()) sample(query, 0, nullptr);
    query.planned_for = threshold;
    query.stage = last_;
    const size_t blocks = table_.signs(0).blocks;
    const auto all = static_cast<double>(sections(last_));
    double least_cost = all;
    for (size_t stage = 0; stage < last_; ++stage) {
      const auto prefix = static_cast<double>(sections(stage));
      if (prefix >= least_cost) break;
      BlockLimits limits;
      set_limits(query, 0, stage, threshold, limits);
      size_t open = 0;
      for (size_t b = 0; b < blocks; ++b)
        open += query.least_penalties[stage][b] <= limits[b] ? 1 : 0;
      const double share = static_cast<double>(open) / static_cast<double>(blocks);
      const double cost = prefix + share * kFinishingCost * (all - prefix);
      if (cost < least_cost) std::tie(least_cost, query.stage) = std::pair(cost, stage);
    }
  }

  void scan(Range rows, std::span<const Probe> given) const override {
    std::vector<Probe> probes(given.begin(), given.end());
    const auto stage_of = [&](const Probe& probe) { return queries_[probe.query].stage; };
    std::ranges::sort(probes, {}, stage_of);
    const Scratch<SignHit> hits(kQueriesScanned * kRunRows);
    for (size_t run = rows.begin / kRunRows; run * kRunRows < rows.end; ++run) {
      for (size_t first = 0, count = 0; first < probes.size(); first += count) {
        const size_t stage = stage_of(probes[first]);
        for (count = 1; count < kQueriesScanned && first + count < probes.size() &&
                        stage_of(probes[first + count]) == stage;) {
          ++count;
        }
        scan_run(run, stage, std::span(probes).subspan(first, count), hits.data());
      }
    }
  }

  void refine(size_t number, std::span<Candidate> candidates) const override {
    if (!refines_) return;
    const Codec& codec = table_.codec;
    const Query& query = queries_[number];
    const Scratch<std::uint8_t> codes(candidates.size() * codec.code_size());
    for (size_t i = 0; i < candidates.size(); ++i) {
      table_.copy_code(candidates[i].row, &codes[i * codec.code_size()]);
    }
    const CodeProducts products(codec, {&query.rotated, 1}, codes.data(), candidates.size());
    for (size_t i = 0; i < candidates.size(); ++i) {
      const Factors row = codec.factors(&codes[i * codec.code_size()]);
      const Slot slot{row.norm, row.alignment, row.lean, 0, 0};
      const double u = products.at(0, i) / row.length;
      const double bound = judge(query, slot, u, {whole_noise_.row, 0}).bound;
      candidates[i].bound = std::max(candidates[i].bound, bound);
    }
  }

 private:
  struct Query {
    RotatedQuery rotated;
    std::vector<std::uint8_t> tables;
    /// At each stage, <y, s / |s|> is this, less the penalty in steps.
    std::vector<double> best_products{};
    double base = 0;  // the query's own term of each score
    double least_base = 0;
    std::vector<BlockLimits> least_penalties{};  // of the first run, at each prefix
    size_t stage = 0;
    double planned_for = -kInfinity;
  };

  [[nodiscard]] size_t sections(size_t stage) const {
    return ceil_div(table_.stages[stage], kSectionSigns);
  }

  [[nodiscard]] Noise noise_for(double loss) const {
    const double z = normal_quantile(loss);
    // Each table's error is uniform within a step, and a table covers four signs.
    const auto signs = static_cast<double>(table_.stages.back());
    return {z * z / static_cast<double>(table_.codec.d - 1),
            z * z * step_ * step_ / 12 * std::ceil(signs / 4) / signs};
  }

  /// Each table is shifted by a random part of a step before rounding, which is taken off again.
  /// That makes its error uniform, and independent of the row and of the other tables.
  [[nodiscard]] std::vector<float> draw_dither() const {
    const size_t count = ceil_div(table_.stages.back(), 4);
    const Scratch<uint32_t> words(round_up(count, kSequenceChunk));
    const Stream stream = stream_of(table_.codec.seed, FamilyNumber::quantizer, 1);
    kernel_set().sequence(stream, 0, 0, count, words.data());
    std::vector<float> dither(count);
    for (size_t i = 0; i < count; ++i) dither[i] = static_cast<float>(words[i] >> 8U) * 0x1p-24F;
    return dither;
  }

  /// A sign that differs from the query's takes twice that coordinate's size off their product.
  [[nodiscard]] Query prepare(RotatedQuery rotated, std::span<const float> dither) const {
    Query query{std::move(rotated),
                std::vector<std::uint8_t>(sections(last_) * kSectionTableBytes)};
    const auto per_size = static_cast<float>(2 / step_);
    double best = 0;
    for (size_t group = 0; group < dither.size(); ++group) {
      const float* s = &query.rotated.direction[4 * group];
      std::array<float, 16> penalties{dither[group]};
      for (size_t i = 0; i < 4; ++i) penalties[0] += per_size * std::max(0.0F, -s[i]);
      for (size_t i = 0; i < 4; ++i) {
        for (size_t low = 0; low < 1U << i; ++low) {
          penalties[low | 1U << i] = penalties[low] + per_size * s[i];
        }
      }
      for (size_t signs = 0; signs < 16; ++signs) {
        query.tables[16 * group + signs] =
            static_cast<std::uint8_t>(std::min(static_cast<int>(penalties[signs]), kMostPenalty));
      }
      best += std::abs(s[0]) + std::abs(s[1]) + std::abs(s[2]) + std::abs(s[3]) +
              step_ * (dither[group] - 0.5);
      if (4 * (group + 1) >= table_.stages[query.best_products.size()]) {
        query.best_products.push_back(best);
      }
    }
    const double square = query.rotated.norm * query.rotated.norm;
    query.base = table_.products ? -query.rotated.with_centre : square;
    query.least_base = query.base - (table_.products ? 1e-14 * std::abs(query.base)
                                                     : CodeTable::kRounding * square);
    query.stage = last_;
    return query;
  }

  /// Scans a run in full, for each block's least penalty at each stage and for its best row.
  void sample(Query& query, size_t run, std::vector<Candidate>* best_rows) const {
    const SignRun signs = table_.signs(run);
    const size_t count = table_.rows_of(run).size();
    const Scratch<BlockPenalties> sums(signs.blocks);
    std::fill_n(sums.data(), signs.blocks, BlockPenalties{});
    // The places past the last row must not count as its best.
    auto& last = sums[signs.blocks - 1].of;
    std::fill(last.begin() + static_cast<ptrdiff_t>((count - 1) % kBlockRows + 1), last.end(),
              2000);
    BlockLimits least{};
    for (size_t stage = 0; stage < last_ + (best_rows != nullptr ? 1 : 0); ++stage) {
      const Range part{stage > 0 ? sections(stage - 1) : 0, sections(stage)};
      kernel_set().add_penalties(signs, part, query.tables.data(), sums.data(), least);
      if (run == 0) query.least_penalties.push_back(least);
    }
    for (size_t block = 0; best_rows != nullptr && block < signs.blocks; ++block) {
      const auto slot = std::ranges::find(sums[block].of, least[block]) - sums[block].of.begin();
      const size_t place = block * kBlockRows + static_cast<size_t>(slot);
      if (place < count) best_rows->push_back(judge(query, run, place, least[block]));
    }
  }

  void set_limits(const Query& query, size_t run, size_t stage, double threshold,
                  BlockLimits& limits) const {
    const CodeTable::Extremes& extremes = table_.extremes(run);
    const double unit = extremes.unit;
    const Noise noise = stage == last_ ? whole_noise_ : prefix_noise_;
    const double shift = (query.least_base - threshold) / (unit * unit);
    const double gain = unit / (table_.cross_factor() * std::max(query.rotated.norm, 1e-30 * unit));
    kernel_set().block_limits(
        {extremes.least_base.data(), extremes.inverse_norm.data(),
         table_.least_alignment(run, stage).data(),
         static_cast<float>(std::min(shift - 1e-6 * std::abs(shift), 1e30)),
         static_cast<float>(gain), static_cast<float>(noise.row), static_cast<float>(noise.table),
         static_cast<float>(query.best_products[stage] / step_),
         static_cast<float>(std::sqrt(static_cast<double>(table_.stages[stage])) / step_)},
        limits);
  }

  void scan_run(size_t run, size_t stage, std::span<const Probe> probes, SignHit* hits) const {
    std::array<SignQuery, kQueriesScanned> scanned;
    for (size_t i = 0; i < probes.size(); ++i) {
      const Query& query = queries_[probes[i].query];
      SignQuery& each = scanned[i];
      each.tables = query.tables.data();
      each.hits = hits + i * kRunRows;
      each.hit_count = 0;
      set_limits(query, run, last_, probes[i].threshold, each.limits);
      each.prefix_limits = each.limits;
      if (stage < last_) set_limits(query, run, stage, probes[i].threshold, each.prefix_limits);
    }
    kernel_set().scan_signs(table_.signs(run), sections(stage), sections(last_), scanned.data(),
                            probes.size());
    const size_t count = table_.rows_of(run).size();
    for (size_t i = 0; i < probes.size(); ++i) {
      for (const auto [place, penalty] : std::span(scanned[i].hits, scanned[i].hit_count)) {
        if (place >= count) continue;
        const Candidate candidate = judge(queries_[probes[i].query], run, place, penalty);
        if (candidate.bound <= probes[i].threshold) probes[i].found->push_back(candidate);
      }
    }
  }

  [[nodiscard]] Candidate judge(const Query& query, size_t run, size_t place, int penalty) const {
    const Slot& slot = table_.slots(run)[place];
    const double u = (query.best_products[last_] - step_ * penalty) * inverse_length_;
    Candidate candidate = judge(query, slot, u, whole_noise_);
    candidate.row = run * kRunRows + slot.row;
    return candidate;
  }

  [[nodiscard]] Candidate judge(const Query& query, const Slot& slot, double u, Noise noise) const {
    const double cross = table_.cross_factor() * slot.norm * query.rotated.norm;
    const double cosine = slot.alignment > 0 ? u / slot.alignment : 0;
    const double largest = largest_cosine(u, slot.alignment, noise) + CodeTable::kRounding;
    return {0, table_.base(slot.norm, slot.lean) + query.base - cross * cosine,
            table_.least_base(slot.norm, slot.lean) + query.least_base - cross * largest};
  }

  const CodeTable& table_;
  size_t last_;  // the stage of all the signs
  double step_;
  double inverse_length_ = inverse_root(table_.stages.back());
  bool refines_;
  Noise whole_noise_{};
  Noise prefix_noise_{};
  std::vector<Query> queries_;
};

}  // namespace

std::unique_ptr<Filter> sign_filter(const CodeTable& table, const Scorer& queries, size_t count,
                                    double recall, bool refines) {
  return std::make_unique<SignFilter>(table, queries, count, recall, refines);
}

}  // namespace jlsketch
