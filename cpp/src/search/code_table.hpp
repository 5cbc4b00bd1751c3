// An index's codes, laid out for scanning.
//
// Consecutive rows form runs. Within a run they are sorted by norm and cut into blocks, so that one
// limit serves all the rows of a block. A row's place is its position in that order.
#pragma once

#include "codes/codec.hpp"
#include "jlsketch/search.hpp"

namespace jlsketch {

inline constexpr size_t kRunRows = kRunBlocks * kBlockRows;

/// What the scan needs of a row that it cannot rule out.
struct Slot {
  float norm;
  float alignment;  ///< Of the signs that are scanned.
  float lean;
  std::uint16_t row;    ///< The run's row at this place.
  std::uint16_t place;  ///< The place of the run's row with this number.
};
static_assert(sizeof(Slot) == 16, "as SignRun::details says");

class CodeTable {
 public:
  CodeTable(const Corpus& corpus, const Codec& its_codec, bool precise, const Options& options);
  /// Copies the codes of these rows of other tables, which have the same codec.
  struct Source {
    const CodeTable* table;
    std::span<const std::int64_t> rows;
  };
  CodeTable(const Corpus& corpus, const Codec& its_codec, std::span<const Source> sources,
            const Options& options);
  /// On the bytes() of another, which it does not own.
  CodeTable(const Corpus& corpus, const Codec& its_codec, std::span<const std::byte> saved);

  [[nodiscard]] size_t runs() const { return ceil_div(count, kRunRows); }
  [[nodiscard]] Range rows_of(size_t run) const { return Range{0, count}.piece(run, kRunRows); }
  [[nodiscard]] SignRun signs(size_t run) const {
    return {signs_ + run * kRunBlocks * sections_ * kSectionBytes,
            ceil_div(rows_of(run).size(), kBlockRows),
            &extremes_[run].least_base,
            &extremes_[run].inverse_norm,
            &least_alignments_[run * stages.size()],
            slots(run)};
  }
  [[nodiscard]] const Slot* slots(size_t run) const { return slots_ + run * kRunRows; }

  /// A score is base(row) + a term of the query - `cross_factor` <r, s>.
  [[nodiscard]] double base(float norm, float lean) const {
    return products ? -lean * codec.centre_norm : double{norm} * norm;
  }
  /// The same, less what rounding may have added.
  [[nodiscard]] double least_base(float norm, float lean) const {
    return base(norm, lean) - kRounding * norm * (products ? codec.centre_norm + norm : norm);
  }
  [[nodiscard]] double cross_factor() const { return products ? 1 : 2; }

  /// The length of a run's longest row, which is the unit of its blocks' extremes.
  [[nodiscard]] double unit(size_t run) const { return extremes_[run].unit; }

  /// Whether a row's code says more than the signs that are scanned.
  [[nodiscard]] bool has_more() const { return codec.bits > 1 || stages.back() < codec.m; }
  /// Puts a row's code together again.
  void copy_code(size_t row, std::uint8_t* code) const;

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::vector<uint64_t> placed(RowBits rows) const;

  /// Bounds the relative error of the float arithmetic behind factors and exact scores.
  static constexpr double kRounding = 1e-5;

  const Codec& codec;
  const size_t count;
  const bool products;
  /// The numbers of signs after which a scan may stop: some prefixes, and then all that it reads.
  const std::vector<size_t> stages;

 private:
  struct Extremes {
    double unit;
    BlockValues least_base;
    BlockValues inverse_norm;
  };

  static_assert(sizeof(Extremes) == 520, "as docs/format.md says");

  /// Lays its arrays out in `saved` or, if that is null, in memory of its own.
  CodeTable(const Corpus& corpus, const Codec& its_codec, const std::byte* saved);

  template <class T>
  void encode_run(const Corpus& corpus, size_t run, unsigned threads);
  void lay_out(size_t run, const std::uint8_t* codes, const float* alignments);
  [[nodiscard]] size_t rest_size() const {
    return has_more() ? codec.code_size() - codec.plane_bytes() : 0;
  }

  size_t sections_;
  Buffer memory_;
  std::span<const std::byte> bytes_;
  std::uint8_t* signs_ = nullptr;
  Slot* slots_ = nullptr;
  std::uint8_t* rests_ = nullptr;  // each row's code without its signs
  Extremes* extremes_ = nullptr;
  BlockValues* least_alignments_ = nullptr;
};

}  // namespace jlsketch
