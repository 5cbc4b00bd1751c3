// Damaged codes, and a damaged table of a saved index, are refused or read within their bounds.
#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "fuzz.hpp"

namespace jlsketch::testing {
namespace {

constexpr std::size_t kQueries = 2;

/// Overwrites a few runs of bytes. Runs of 0xFF make NaNs and the largest numbers.
void damage(std::span<std::byte> bytes, Choices& choices) {
  for (std::size_t edits = choices.below(24); edits > 0; --edits) {
    const std::size_t at = choices.below(bytes.size());
    const std::size_t length = std::min(bytes.size() - at, std::size_t{1} << choices.below(9));
    const std::size_t value = std::min<std::size_t>(choices.below(384), 0xFF);
    std::fill_n(bytes.data() + at, length, static_cast<std::byte>(value));
  }
}

void read_codes(const DenseView& x, const DenseView& queries, CodeSettings settings,
                Choices& choices) {
  const Quantizer quantizer(x.width(), 0, settings);
  std::vector<std::uint8_t> codes(x.count() * quantizer.code_size());
  quantizer.encode(x, codes);
  damage(std::as_writable_bytes(std::span(codes)), choices);
  std::vector<float> decoded(x.count() * x.width());
  std::vector<float> values(kQueries * x.count());
  std::vector<float> errors(values.size());
  try {
    quantizer.estimate(queries, codes, Quantity::squared_distance,
                       rows(values.data(), kQueries, x.count()),
                       rows(errors.data(), kQueries, x.count()));
    quantizer.decode(codes, rows(decoded.data(), x.count(), x.width()));
  } catch (const std::invalid_argument&) {
    return;
  }
}

void search_table(const Corpus& corpus, const DenseView& queries, CodeSettings code,
                  Choices& choices) {
  IndexSettings settings{.bits = code.bits, .n_components = code.n_components};
  const Index built(corpus, settings);
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> memory((built.nbytes() + 63) / 64);
  const auto table = std::as_writable_bytes(std::span(memory)).first(built.nbytes());
  std::memcpy(table.data(), built.table().data(), table.size());
  const std::vector<std::uint8_t> allowed((built.size() + 7) / 8, 0x55);
  const std::array<std::int64_t, 1> last{static_cast<std::int64_t>(built.size() - 1)};
  const Request request{.top = 1 + choices.below(5)};
  damage(table, choices);
  settings.center = built.center();
  const auto check = [&](const Neighbours& found) {
    for (const std::int64_t row : found.rows) {
      require(row >= 0 && row <= last[0], "a row that the index does not have");
    }
  };
  try {
    const Index opened(corpus, settings, table);
    check(opened.search(queries, request));
    check(opened.shortlist(queries, request));
    const auto placed = opened.placed(allowed);
    check(search_parts(std::array{Part{opened, allowed, built.size() / 2, placed}}, queries));
    const Index copied(std::array{Selection{opened, last}},
                       {.rows = corpus.rows, .metric = corpus.metric, .subset = last});
    check(copied.search(queries, request));
  } catch (const std::invalid_argument&) {
    return;
  }
}

}  // namespace
}  // namespace jlsketch::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace jlsketch;
  using namespace testing;
  static const std::vector<float> kValues = noise<float>(std::size_t{200} * 150);
  Choices choices(data, size);
  const std::size_t count = kQueries + choices.below(198);
  const std::size_t width = 1 + choices.below(150);
  CodeSettings settings{.bits = 1U << choices.below(4)};
  if (choices.below(4) == 0) settings.n_components = 1 + choices.below(width);
  const DenseView x = rows(kValues.data(), count, width);
  const DenseView queries = rows(kValues.data() + 1, kQueries, width);
  if (choices.below(4) == 0) {
    read_codes(x, queries, settings, choices);
  } else {
    search_table({x, static_cast<Metric>(choices.below(3))}, queries, settings, choices);
  }
  return 0;
}
