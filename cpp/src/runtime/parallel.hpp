// Threads, and the cancelling of long calls.
#pragma once

#include <chrono>
#include <functional>

#include "common.hpp"
#include "jlsketch/runtime.hpp"

namespace jlsketch {

inline unsigned checked_threads(const Options& options) {
  if (options.threads == 0) refuse("threads must be 1 or more, got 0");
  return options.threads;
}

/// How many of `allowed` threads pay for themselves on about `cycles` of work.
inline unsigned threads_worth(double cycles, unsigned allowed) {
  constexpr double kCyclesPerThread = 25e3;
  return static_cast<unsigned>(std::clamp<double>(cycles / kCyclesPerThread, 1, allowed));
}

/// Runs task(0) .. task(count - 1) on the calling thread and up to threads - 1 others. The first
/// exception skips the remaining tasks and is rethrown here.
void parallel_for(size_t count, unsigned threads, Callback<size_t> task);

/// Runs task(Range) on the pieces of 0 .. total - 1.
template <class Task>
void parallel_pieces(size_t total, size_t length, unsigned threads, const Task& task) {
  parallel_for(ceil_div(total, length), threads,
               [&](size_t index) { task(Range{0, total}.piece(index, length)); });
}

/// Throws if the current call was interrupted or has failed on another thread. It runs between
/// tasks; a task that can be long calls it too.
void checkpoint();

/// Makes this thread's checkpoints call `interrupt`, if there is one, for the length of a scope.
class Interruptible {
 public:
  explicit Interruptible(const std::function<void()>* interrupt);
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

  void poll();

 private:
  const std::function<void()>* interrupt_;
  Interruptible* outer_;
  std::chrono::steady_clock::time_point due_{};
};

}  // namespace jlsketch
