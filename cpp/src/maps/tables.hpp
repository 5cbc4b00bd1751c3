// What a map keeps between calls. A table only saves time: results are the same without it.
#pragma once

#include <atomic>

#include "common.hpp"

namespace jlsketch {

/// The bytes that one map may still spend on tables.
class Budget {
 public:
  static constexpr size_t kDefault = 64'000'000;

  explicit Budget(size_t bytes = kDefault) : left_(bytes) {}

  bool spend(double bytes) {
    for (size_t left = left_; bytes <= static_cast<double>(left);) {
      if (left_.compare_exchange_weak(left, left - static_cast<size_t>(bytes))) return true;
    }
    return false;
  }
  void refund(double bytes) { left_ += static_cast<size_t>(bytes); }

 private:
  std::atomic<size_t> left_;
};

/// A value that its first user builds. Others do without it meanwhile rather than wait, so there
/// is no lock to contend for, or to inherit locked through a fork.
template <class Value>
class Table {
 public:
  [[nodiscard]] const Value* find() const { return ready_ ? &value_ : nullptr; }

  /// Null if the table does not fit the budget, or another thread is building it.
  template <class Build>
  const Value* find_or_build(Budget& budget, double bytes, const Build& build) {
    if (claimed_ || claimed_.exchange(true) || !budget.spend(bytes)) return find();
    try {
      value_ = build();
    } catch (...) {
      budget.refund(bytes);
      claimed_ = false;
      throw;
    }
    ready_ = true;
    return &value_;
  }

 private:
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> ready_ = false;
  Value value_;
};

}  // namespace jlsketch
