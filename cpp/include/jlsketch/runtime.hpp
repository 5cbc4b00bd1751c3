// What the library runs on, and the options that every call takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "jlsketch/export.hpp"

namespace jlsketch {

struct Options {
  /// The most threads that the call may use, the caller's included. Small jobs stay serial.
  unsigned threads = 1;
  /// Makes a map throw if a vector holds NaN or infinity, or if its result overflows.
  bool check_finite = true;
  /// What error messages call the first vector, for callers that work through data in pieces.
  std::size_t first_vector = 0;
  /// Called on the caller's thread about every 50 ms; it throws to abandon the call. In-place
  /// calls never call it, since stopping would leave the data half transformed.
  std::function<void()> interrupt = nullptr;
};

/// What check_finite throws.
class JLSKETCH_API NotFinite : public std::invalid_argument {
 public:
  enum class Cause : std::uint8_t { nan, infinity, overflow };

  NotFinite(const std::string& message, Cause its_cause, std::size_t its_vector,
            std::uint64_t its_position = 0)
      : std::invalid_argument(message),
        cause(its_cause),
        vector(its_vector),
        position(its_position) {}

  Cause cause;
  std::size_t vector;
  std::uint64_t position;  ///< In that vector of the input, unless its result overflowed.
};

struct Info {
  std::string_view version;
  std::string_view isa;                          ///< In use: the best one, or JLSKETCH_ISA.
  std::vector<std::string_view> available_isas;  ///< What this CPU runs, slowest first.
  unsigned threads;                              ///< default_threads()
};

JLSKETCH_API Info info();

/// A good value for Options::threads: JLSKETCH_NUM_THREADS, else OMP_NUM_THREADS, else the smaller
/// of the affinity mask and the cgroup quota. It is worked out once.
JLSKETCH_API unsigned default_threads();
JLSKETCH_API void set_default_threads(unsigned threads);

}  // namespace jlsketch
