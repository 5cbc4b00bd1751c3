// Small tools that the whole core uses: ranges, callbacks and error messages.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace jlsketch {

static_assert(std::endian::native == std::endian::little && sizeof(std::size_t) == 8,
              "jlsketch needs a little-endian 64-bit platform");

using std::ptrdiff_t;
using std::size_t;
using std::uint32_t;
using std::uint64_t;

inline constexpr size_t kCacheLine = 64;
template <class T>
inline constexpr size_t kPerCacheLine = kCacheLine / sizeof(T);

constexpr size_t ceil_div(size_t n, size_t d) { return n / d + (n % d != 0 ? 1 : 0); }
constexpr size_t round_up(size_t n, size_t multiple) { return ceil_div(n, multiple) * multiple; }
constexpr unsigned exponent_of(size_t power_of_two) {
  return static_cast<unsigned>(std::countr_zero(power_of_two));
}

/// The integers begin .. end - 1.
struct Range {
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] size_t size() const { return end - begin; }

  /// Piece `index`, when the range is cut into pieces of `length`.
  [[nodiscard]] Range piece(size_t index, size_t length) const {
    const size_t first = begin + index * length;
    return {first, std::min(end, first + length)};
  }

  /// The same integers, counted from `origin`.
  [[nodiscard]] Range from(size_t origin) const { return {begin - origin, end - origin}; }
};

/// Calls visit(Range) on each piece of `whole`, cut at the multiples of `length`.
template <class Visit>
void for_each_aligned(Range whole, size_t length, Visit&& visit) {
  for (size_t begin = whole.begin; begin < whole.end;) {
    const size_t end = std::min(whole.end, (begin / length + 1) * length);
    visit(Range{begin, end});
    begin = end;
  }
}

/// A reference to a callable, for arguments. Unlike std::function it never allocates.
template <class... Args>
class Callback {
 public:
  template <class F>
  Callback(const F& f)
      : target_(std::addressof(f)),
        call_([](const void* target, Args... args) { (*static_cast<const F*>(target))(args...); }) {
  }

  void operator()(Args... args) const { call_(target_, args...); }

 private:
  const void* target_;
  void (*call_)(const void*, Args...);
};

/// Joins strings and integers. Streams would let the program's locale into specs.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      joined += std::to_string(part);
    } else {
      joined += part;
    }
  };
  (append(parts), ...);
  return joined;
}

/// Quotes what a user wrote, as a short line of ASCII.
inline std::string quoted(std::string_view words) {
  std::string shown(words.substr(0, 200));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text("'", shown, words.size() > shown.size() ? "...'" : "'");
}

/// Reports a caller's mistake.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw std::invalid_argument(text(parts...));
}

inline void require_between(const char* name, uint64_t value, uint64_t least, uint64_t most) {
  if (value < least || value > most) {
    refuse(name, " must be between ", least, " and ", most, ", got ", value);
  }
}

}  // namespace jlsketch
