#pragma once

#include <bit>
#include <jlsketch/jlsketch.hpp>
#include <random>
#include <vector>

namespace jlsketch::testing {

/// One map for each family and each way of drawing it.
inline std::vector<Projection> every_map(std::uint64_t d, std::uint64_t k) {
  return {Projection::gaussian(d, k, 1),
          Projection::rademacher(d, k, 1),
          Projection::achlioptas(d, k, 1),
          Projection::achlioptas(d, k, 1, 0.02),
          Projection::sparse_jl(d, k, 1),
          Projection::count_sketch(d, k, 1),
          Projection::srht(d, k, 1),
          Projection::srht(d, k, 1, {.rounds = 3, .block_size = std::bit_ceil(k + 1)}),
          Projection::fjlt(d, k, 1),
          Projection::rotation(d, 1)};
}

template <class T>
std::vector<T> noise(std::size_t count) {
  std::minstd_rand engine(static_cast<std::uint32_t>(count));
  std::uniform_real_distribution<T> uniform(-1, 1);
  std::vector<T> values(count);
  for (T& value : values) value = uniform(engine);
  return values;
}

}  // namespace jlsketch::testing
