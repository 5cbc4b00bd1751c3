// Reads spec lines, and the densities in them.
#include <charconv>
#include <cmath>
#include <numeric>

#include "common.hpp"
#include "jlsketch/projection.hpp"

namespace jlsketch {
namespace {

constexpr uint64_t kLargestTerm = 0xFFFFFFFF;

class SpecReader {
 public:
  explicit SpecReader(std::string_view line) : rest_(line) {}

  std::string_view word() {
    const std::string_view first = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(std::min(rest_.size(), first.size() + 1));
    return first;
  }

  uint64_t number(std::string_view name) { return parse(name, value(name)); }

  Parameter parameter(std::string_view name) {
    if (name == "density") return {name, density()};
    return {name, number(name)};
  }

 private:
  Density density() {
    const std::string_view fraction = value("density");
    const size_t slash = fraction.find('/');
    if (slash == std::string_view::npos) {
      refuse("the spec's density must be a fraction such as 1/3, got ", quoted(fraction));
    }
    return {parse("density", fraction.substr(0, slash)),
            parse("density", fraction.substr(slash + 1))};
  }

  std::string_view value(std::string_view name) {
    const std::string prefix = text(name, "=");
    const std::string_view field = word();
    if (!field.starts_with(prefix)) {
      refuse("the spec needs ", prefix, " where it ",
             field.empty() ? "has nothing" : "has " + quoted(field));
    }
    return field.substr(prefix.size());
  }

  static uint64_t parse(std::string_view name, std::string_view digits) {
    uint64_t number = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    if (error != std::errc{} || stop != end) {
      refuse("the spec's ", name, " must be a whole number below 2^64, got ", quoted(digits));
    }
    return number;
  }

  std::string_view rest_;
};

Projection read_spec(std::string_view line) {
  SpecReader reader(line);
  const std::string_view version = reader.word();
  if (!version.starts_with("jlsketch/")) {
    refuse("a spec starts with 'jlsketch/1', but this one is ", quoted(line));
  }
  if (version != "jlsketch/1") {
    refuse("the spec has the unknown format version ", quoted(version),
           "; this release reads 'jlsketch/1', and a later one may read more");
  }
  const std::string_view family = reader.word();
  const uint64_t d = reader.number("n_features");
  const uint64_t k = reader.number("n_components");
  const uint64_t seed = reader.number("seed");
  std::vector<Parameter> parameters;
  for (const std::string_view name : family_named(family).parameters) {
    parameters.push_back(reader.parameter(name));
  }
  return Projection::make(family, d, k, seed, parameters);
}

/// The first convergent of the continued fraction that rounds to `value`, or the last that fits.
Density fraction_of(double value) {
  if (!(value * kLargestTerm >= 1 && value <= 1)) {
    std::string digits(32, '\0');
    digits.resize(static_cast<size_t>(
        std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr - digits.data()));
    refuse("density must be in (0, 1], and above 2^-32, got ", digits);
  }
  // Euclid's algorithm on value * 2^63 over 2^63.
  auto smaller = static_cast<uint64_t>(std::ceil(value * 0x1p63));
  uint64_t larger = uint64_t{1} << 63U;
  std::pair<uint64_t, uint64_t> previous{1, 0};
  std::pair<uint64_t, uint64_t> current{0, 1};
  while (smaller != 0 &&
         static_cast<double>(current.first) / static_cast<double>(current.second) != value) {
    const uint64_t times = larger / smaller;
    if (times > (kLargestTerm - previous.second) / current.second) break;
    larger = std::exchange(smaller, larger % smaller);
    previous = std::exchange(current, {times * current.first + previous.first,
                                       times * current.second + previous.second});
  }
  return {current.first, current.second};
}

}  // namespace

Density::Density(uint64_t numerator, uint64_t denominator) {
  const uint64_t common = std::gcd(numerator, denominator);
  if (numerator == 0 || numerator > denominator || denominator / common > kLargestTerm) {
    refuse("density must be in (0, 1], with a denominator below 2^32, got ", numerator, "/",
           denominator);
  }
  numerator_ = static_cast<uint32_t>(numerator / common);
  denominator_ = static_cast<uint32_t>(denominator / common);
}

Density::Density(double value) : Density(fraction_of(value)) {}

Projection Projection::from_spec(std::string_view line) {
  constexpr std::string_view kBlank = " \t\r\n";
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(kBlank)));
  line = line.substr(0, line.find_last_not_of(kBlank) + 1);
  const Projection map = read_spec(line);
  if (map.spec() != line) {
    refuse("the spec ", quoted(line), " is not in its canonical form, ", quoted(map.spec()));
  }
  return map;
}

}  // namespace jlsketch
