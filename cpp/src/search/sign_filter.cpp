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
#include "maps/map.hpp"

namespace jlsketch {
namespace {

/// One step of a penalty, as a share of the query's RMS coordinate. Fifteen steps cover all but
/// 0.5% of the penalties, and capping those only makes a row look nearer.
constexpr double kPenaltyStep = 0.72;
/// The share of the allowed loss that all the prefixes have between them.
constexpr double kPrefixShare = 0.3;
/// Costs beside that of a section in the first stage, which several queries share.
constexpr double kLaterSectionCost = 1.5;
constexpr double kTestCost = 0.5;

/// z^2 times the two variances above, the first without its factors in a and c.
struct Noise {
  float row;
  float table;
};

/// What the codes say of some rows, for one query.
struct Evidence {
  static constexpr size_t kMost = kMostScored;

  void add(size_t row, const Slot& slot, float cosine) {
    rows[count] = row;
    norms[count] = slot.norm;
    leans[count] = slot.lean;
    alignments[count] = slot.alignment;
    cosines[count++] = cosine;
  }

  size_t count = 0;
  std::array<size_t, kMost> rows;
  std::array<float, kMost> norms;
  std::array<float, kMost> leans;
  std::array<float, kMost> alignments;
  std::array<float, kMost> cosines;  // u
};

class SignFilter final : public Filter {
 public:
  SignFilter(const CodeTable& table, const Scorer& queries, size_t count, double recall,
             bool refines, const Allowed& allowed)
      : table_(table),
        allowed_(allowed),
        last_(table.stages.size() - 1),
        step_(kPenaltyStep / std::sqrt(static_cast<double>(table.codec.d))),
        refines_(refines && table.has_more()) {
    // A row may fail at any one stage, so the stages share the loss.
    const double loss = allowed_loss(recall);
    const double whole = loss * (last_ > 0 ? 1 - kPrefixShare : 1) / (refines_ ? 2 : 1);
    whole_noise_ = noise_for(whole);
    if (last_ > 0) prefix_noise_ = noise_for(loss * kPrefixShare / static_cast<double>(last_));
    for (size_t q = 0; q < count; ++q) {
      queries_.push_back(prepare(table.codec.rotate(queries.prepared(q).data())));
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

  /// Makes its first test at the stage that would have been cheapest on the first run.
  void plan(size_t number, double threshold) override {
    Query& query = queries_[number];
    if (last_ == 0 || threshold == query.planned_for) return;
    if (query.least_penalties.empty()) sample(query, 0, nullptr);
    query.planned_for = threshold;
    query.stage = last_;
    const SignRun run = signs_of(0);
    const SignQuery scanned = for_kernel(query, 0, threshold);
    auto least_cost = static_cast<double>(sections(last_));
    double later = 0;  // the cost of the stages after this one
    for (size_t stage = last_; stage-- > 0 && later < least_cost;) {
      BlockLimits limits;
      kernel_set().block_limits(run, scanned, stage, limits);
      size_t open = 0;
      for (size_t b = 0; b < run.blocks; ++b) {
        open += query.least_penalties[stage][b] <= limits[b] ? 1 : 0;
      }
      const double share = static_cast<double>(open) / static_cast<double>(run.blocks);
      const auto next = static_cast<double>(sections(stage + 1) - sections(stage));
      later += share * (kLaterSectionCost * next + kTestCost);
      const double cost = static_cast<double>(sections(stage)) + later;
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
        const auto scans_alike = [&](size_t i) {
          return i < probes.size() && stage_of(probes[i]) == stage &&
                 !is_sampled(queries_[probes[i].query], run);
        };
        for (count = 1;
             count < kQueriesScanned && scans_alike(first) && scans_alike(first + count);)
          ++count;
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
    Evidence evidence;
    for (size_t i = 0; i < candidates.size(); ++i) {
      const Factors row = codec.factors(&codes[i * codec.code_size()]);
      evidence.add(i, {row.norm, row.alignment, row.lean, 0, 0},
                   static_cast<float>(products.at(0, i) / row.length));
    }
    judge(query, evidence, {whole_noise_.row, 0}, [&](const Candidate& refined) {
      double& bound = candidates[refined.row].bound;
      bound = std::max(bound, refined.bound);
    });
  }

 private:
  struct Query {
    RotatedQuery rotated;
    std::vector<std::uint8_t> tables;
    std::vector<SignStage> stages{};
    double best_product = 0;  // <y, s / |s|> is this, less the penalty in steps
    double base = 0;          // the query's own term of each score
    double least_base = 0;
    std::vector<BlockLimits> least_penalties{};  // of the first run, at each prefix
    std::vector<BlockPenalties> penalties{};     // of the first run, if it has been sampled in full
    size_t stage = 0;
    double planned_for = -kInfinity;
  };

  static bool is_sampled(const Query& query, size_t run) {
    return run == 0 && !query.penalties.empty();
  }

  [[nodiscard]] size_t sections(size_t stage) const {
    return ceil_div(table_.stages[stage], kSectionSigns);
  }

  [[nodiscard]] SignRun signs_of(size_t run) const {
    SignRun signs = table_.signs(run);
    if (allowed_.placed != nullptr) signs.allowed = allowed_.placed + run * kRunBlocks;
    return signs;
  }

  [[nodiscard]] Noise noise_for(double loss) const {
    const double z = normal_quantile(loss);
    // A table covers four signs. Penalties spread over several steps, so its error is uniform.
    const auto signs = static_cast<double>(table_.stages.back());
    return {static_cast<float>(z * z / static_cast<double>(table_.codec.d - 1)),
            static_cast<float>(z * z * step_ * step_ / 12 * std::ceil(signs / 4) / signs)};
  }

  /// A sign that differs from the query's takes twice that coordinate's size off their product.
  /// Penalties are rounded to the nearest step, so a row with the query's own signs has no error.
  [[nodiscard]] Query prepare(RotatedQuery rotated) const {
    Query query{std::move(rotated),
                std::vector<std::uint8_t>(sections(last_) * kSectionTableBytes)};
    kernel_set().penalty_tables(query.rotated.direction.data(), ceil_div(table_.stages.back(), 4),
                                static_cast<float>(2 / step_), query.tables.data());
    double& best = query.best_product;
    for (size_t group = 0; 4 * group < table_.stages.back(); ++group) {
      const float* s = &query.rotated.direction[4 * group];
      best += std::abs(s[0]) + std::abs(s[1]) + std::abs(s[2]) + std::abs(s[3]);
      const size_t stage = query.stages.size();
      if (4 * (group + 1) < table_.stages[stage]) continue;
      const Noise noise = stage == last_ ? whole_noise_ : prefix_noise_;
      const double length = std::sqrt(static_cast<double>(table_.stages[stage]));
      query.stages.push_back({sections(stage), noise.row, noise.table,
                              static_cast<float>(best / step_),
                              static_cast<float>(length / step_)});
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
    const SignRun signs = signs_of(run);
    const size_t count = table_.rows_of(run).size();
    std::vector<BlockPenalties> sums(signs.blocks);
    // Places past the last row, and rows that are not allowed, must not count as a block's best.
    for (size_t block = 0; block < signs.blocks; ++block) {
      const size_t present = std::min(kBlockRows, count - block * kBlockRows);
      uint64_t wanted = ~uint64_t{0} >> (kBlockRows - present);
      if (signs.allowed != nullptr) wanted &= signs.allowed[block];
      if (~wanted == 0) continue;
      sums[block].of.fill(2000);
      for (; wanted != 0; wanted &= wanted - 1) {
        sums[block].of[BlockPenalties::index_of(static_cast<size_t>(std::countr_zero(wanted)))] = 0;
      }
    }
    BlockLimits least{};
    for (size_t stage = 0; stage < last_ + (best_rows != nullptr ? 1 : 0); ++stage) {
      const Range part{stage > 0 ? sections(stage - 1) : 0, sections(stage)};
      kernel_set().add_penalties(signs, part, query.tables.data(), sums.data(), least);
      if (run == 0) query.least_penalties.push_back(least);
    }
    if (best_rows == nullptr) return;
    std::array<SignHit, kRunBlocks> best{};
    for (size_t block = 0; block < signs.blocks; ++block) {
      const auto index = std::ranges::find(sums[block].of, least[block]) - sums[block].of.begin();
      const size_t place = block * kBlockRows + BlockPenalties::row_at(static_cast<size_t>(index));
      best[block] = {static_cast<std::uint16_t>(place), least[block]};
    }
    add_candidates(query, run, std::span(best).first(signs.blocks), kInfinity, *best_rows);
    if (run == 0) query.penalties = std::move(sums);
  }

  [[nodiscard]] SignQuery for_kernel(const Query& query, size_t run, double threshold) const {
    const double unit = table_.unit(run);
    const double shift = (query.least_base - threshold) / (unit * unit);
    const double gain = unit / (table_.cross_factor() * std::max(query.rotated.norm, 1e-30 * unit));
    return {query.tables.data(), query.stages.data(),
            static_cast<float>(std::min(shift - 1e-6 * std::abs(shift), 1e30)),
            static_cast<float>(gain)};
  }

  void scan_run(size_t run, size_t stage, std::span<const Probe> probes, SignHit* hits) const {
    std::array<SignQuery, kQueriesScanned> scanned{};
    for (size_t i = 0; i < probes.size(); ++i) {
      scanned[i] = for_kernel(queries_[probes[i].query], run, probes[i].threshold);
      scanned[i].hits = hits + i * kRunRows;
    }
    if (const Query& first = queries_[probes[0].query]; is_sampled(first, run)) {
      kernel_set().select_signs(signs_of(run), last_, first.penalties.data(), scanned[0]);
    } else {
      kernel_set().scan_signs(signs_of(run), {stage, last_ + 1}, scanned.data(), probes.size());
    }
    for (size_t i = 0; i < probes.size(); ++i) {
      add_candidates(queries_[probes[i].query], run, {scanned[i].hits, scanned[i].hit_count},
                     probes[i].threshold, *probes[i].found);
    }
  }

  /// Adds the hits whose own bound is within the threshold.
  void add_candidates(const Query& query, size_t run, std::span<const SignHit> hits,
                      double threshold, std::vector<Candidate>& found) const {
    const Range rows = table_.rows_of(run);
    const Slot* slots = table_.slots(run);
    const auto best = static_cast<float>(query.best_product * inverse_length_);
    const auto step = static_cast<float>(step_ * inverse_length_);
    for_each_aligned({0, hits.size()}, Evidence::kMost, [&](Range part) {
      Evidence evidence;
      for (const auto [place, penalty] : hits.subspan(part.begin, part.size())) {
        if (place >= rows.size()) continue;  // the last block is filled up with empty places
        if (!allowed_.has(rows.begin + slots[place].row)) continue;
        evidence.add(rows.begin + slots[place].row, slots[place],
                     best - step * static_cast<float>(penalty));
      }
      std::array<Candidate, Evidence::kMost> kept;
      size_t count = 0;
      judge(query, evidence, whole_noise_, [&](const Candidate& candidate) {
        kept[count] = candidate;
        count += candidate.bound <= threshold ? 1 : 0;
      });
      found.insert(found.end(), kept.data(), kept.data() + count);
    });
  }

  /// Calls visit(Candidate) on each row.
  template <class Visit>
  void judge(const Query& query, Evidence& evidence, Noise noise, const Visit& visit) const {
    const size_t count = evidence.count;
    for (size_t i = count; i % kPerCacheLine<float> != 0; ++i) {
      evidence.cosines[i] = evidence.alignments[i] = 0;
    }
    std::array<float, Evidence::kMost> estimates;
    std::array<float, Evidence::kMost> largest;
    kernel_set().largest_cosines(evidence.cosines.data(), evidence.alignments.data(), count,
                                 noise.row, noise.table, estimates.data(), largest.data());
    const double cross = table_.cross_factor() * query.rotated.norm;
    for (size_t i = 0; i < count; ++i) {
      const float norm = evidence.norms[i];
      const float lean = evidence.leans[i];
      visit(Candidate{evidence.rows[i],
                      table_.base(norm, lean) + query.base - cross * norm * estimates[i],
                      table_.least_base(norm, lean) + query.least_base -
                          cross * norm * (largest[i] + CodeTable::kRounding)});
    }
  }

  const CodeTable& table_;
  Allowed allowed_;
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
                                    double recall, bool refines, const Allowed& allowed) {
  return std::make_unique<SignFilter>(table, queries, count, recall, refines, allowed);
}

}  // namespace jlsketch
