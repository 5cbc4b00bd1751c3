// Working memory that a thread keeps between calls, so that warm calls do not allocate.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <new>

#include "common.hpp"

namespace jlsketch {

/// Uninitialised bytes that start on a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size);

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(bytes_.get());
  }
  [[nodiscard]] size_t size() const { return bytes_ ? bytes_.get_deleter().size : 0; }

 private:
  struct Free {
    size_t size;
    void operator()(std::byte* bytes) const;
  };
  std::unique_ptr<std::byte, Free> bytes_;
};

Buffer borrow_buffer(size_t size);
void return_buffer(Buffer buffer) noexcept;

/// An uninitialised array that lives as long as its scope.
template <class T>
class Scratch {
 public:
  explicit Scratch(size_t count) : buffer_(borrow_buffer(bytes(count))) {}
  ~Scratch() { return_buffer(std::move(buffer_)); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] T* data() const { return buffer_.as<T>(); }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  static size_t bytes(size_t count) {
    if (count > std::numeric_limits<ptrdiff_t>::max() / sizeof(T)) throw std::bad_alloc();
    return count * sizeof(T);
  }

  Buffer buffer_;
};

}  // namespace jlsketch
