// The table of families, and the making of a map from its family's name.
#include "jlsketch/families.hpp"

#include <array>

#include "jlsketch/projection.hpp"
#include "maps/map.hpp"

namespace jlsketch {
namespace {

constexpr std::array<std::string_view, 1> kDensity{"density"};
constexpr std::array<std::string_view, 1> kNonzeros{"nonzeros"};
constexpr std::array<std::string_view, 2> kRoundsAndBlocks{"rounds", "block_size"};

constexpr std::array kFamilies{
    Family{.name = "gaussian"},
    Family{.name = "rademacher"},
    Family{.name = "achlioptas", .parameters = kDensity, .sparse = true},
    Family{.name = "sparsejl", .parameters = kNonzeros, .sparse = true},
    Family{.name = "countsketch", .sparse = true},
    Family{.name = "srht", .parameters = kRoundsAndBlocks, .most_components = kWidestMix / 4},
    Family{.name = "fjlt",
           .parameters = kDensity,
           .most_features = kWidestMix,
           .mixes_all_features = true},
    Family{.name = "rotation",
           .most_features = kWidestMix,
           .most_components = kWidestMix,
           .orthogonal = true,
           .mixes_all_features = true},
};

template <class Value>
std::optional<Value> given(std::span<const Parameter> parameters, std::string_view name) {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  if (found == parameters.end()) return std::nullopt;
  if (const Value* value = std::get_if<Value>(&found->value)) return *value;
  refuse(name, " must be ", std::is_same_v<Value, Density> ? "a Density" : "a whole number");
}

}  // namespace

std::span<const Family> families() { return kFamilies; }

const Family& family_named(std::string_view name) {
  const auto found = std::ranges::find(families(), name, &Family::name);
  if (found != families().end()) return *found;
  std::string known;
  for (const Family& family : kFamilies) known += text(known.empty() ? "" : ", ", family.name);
  refuse("unknown family ", quoted(name), ": the family must be one of ", known);
}

void check_shape(std::string_view family, uint64_t n_features, uint64_t n_components) {
  const Family& limits = family_named(family);
  require_between("n_features", n_features, 1, limits.most_features);
  require_between("n_components", n_components, 1, limits.most_components);
  if (limits.orthogonal && n_components != n_features) {
    refuse("a ", family, " keeps all ", n_features, " features, so n_components cannot be ",
           n_components);
  }
}

Projection Projection::make(std::string_view family, Size n_features, Size n_components, Seed seed,
                            std::span<const Parameter> parameters) {
  check_shape(family, n_features, n_components);
  const auto names = family_named(family).parameters;
  for (const Parameter& parameter : parameters) {
    if (std::ranges::find(names, parameter.name) == names.end()) {
      refuse("the family ", family, " has no parameter ", quoted(parameter.name));
    }
  }
  const Size d = n_features;
  const Size k = n_components;
  if (family == "gaussian") return gaussian(d, k, seed);
  if (family == "rademacher") return rademacher(d, k, seed);
  if (family == "achlioptas") return achlioptas(d, k, seed, given<Density>(parameters, "density"));
  if (family == "sparsejl") return sparse_jl(d, k, seed, given<Size>(parameters, "nonzeros"));
  if (family == "countsketch") return count_sketch(d, k, seed);
  if (family == "srht") {
    return srht(d, k, seed,
                {given<Size>(parameters, "rounds"), given<Size>(parameters, "block_size")});
  }
  if (family == "fjlt") return fjlt(d, k, seed, given<Density>(parameters, "density"));
  return rotation(d, seed);
}

}  // namespace jlsketch
