// One pool serves every call. A caller posts its loop and starts on it at once, and workers join
// in as they wake, so no call ever waits for a free worker. Idle workers sleep, then exit.
#include "runtime/parallel.hpp"

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace jlsketch {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kPollEvery = 50ms;
constexpr auto kSpinFor = 100us;  // about what it costs to sleep and be woken
constexpr auto kExitAfter = 1s;
constexpr unsigned kMostWorkers = 1024;

struct Cancelled : std::exception {};

class Loop;
thread_local const Loop* current_loop = nullptr;
thread_local Interruptible* current_interrupt = nullptr;

template <class Condition>
bool spin_until(const Condition& condition) {
  const auto end = Clock::now() + kSpinFor;
  while (!condition()) {
    if (Clock::now() > end) return false;
    std::this_thread::yield();
  }
  return true;
}

class Loop {
 public:
  Loop(size_t count, unsigned threads, Callback<size_t> task)
      : vacancies(threads - 1), count_(count), threads_(threads), task_(task) {}

  void work() {
    const Loop* outer = std::exchange(current_loop, this);
    guard([&] {
      for (Range tasks = claim(); tasks.size() > 0; tasks = claim()) {
        for (size_t index = tasks.begin; index < tasks.end; ++index) {
          checkpoint();
          task_(index);
        }
      }
    });
    current_loop = outer;
  }

  /// Keeps the first exception that any thread meets.
  template <class Action>
  void guard(const Action& action) {
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  [[nodiscard]] bool failed() const { return failed_.load(std::memory_order_relaxed); }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

  unsigned vacancies;  // guarded by the pool's mutex
  std::atomic<unsigned> helpers = 0;

 private:
  // Long runs first keep threads off each other's pages; short runs last even out the finish.
  Range claim() {
    size_t begin = next_.load();
    size_t end = 0;
    do {
      end = begin + ceil_div(count_ - begin, 2 * threads_);
    } while (!next_.compare_exchange_weak(begin, end));
    return {begin, end};
  }

  size_t count_;
  size_t threads_;
  Callback<size_t> task_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

class Pool {
 public:
  /// Never destroyed, since workers may outlive static destructors. A forked child has none of
  /// the workers and perhaps a locked mutex, so it abandons the pool and starts its own.
  static Pool& instance() {
    static Pool* pool = [] {
#ifndef _WIN32
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
      return new Pool;
    }();
    return *pool;
  }

  void run(Loop& loop) {
    post(loop);
    loop.work();
    withdraw(loop);
    const auto alone = [&] { return loop.helpers == 0; };
    if (spin_until(alone)) return;
    std::unique_lock lock(mutex_);
    while (!finished_.wait_for(lock, kPollEvery, alone)) {
      lock.unlock();
      if (!loop.failed()) loop.guard(checkpoint);
      lock.lock();
    }
  }

 private:
  void post(Loop& loop) {
    const std::scoped_lock lock(mutex_);
    open_.push_back(&loop);
    for (unsigned i = 0; i < std::min(loop.vacancies, workers_); ++i) posted_.notify_one();
    for (; workers_ < loop.vacancies; ++workers_) {
      try {
        std::thread([this] { serve(); }).detach();
      } catch (const std::exception&) {
        break;  // no more threads to be had: those that exist do the work
      }
    }
    any_open_ = true;
  }

  void withdraw(Loop& loop) {
    const std::scoped_lock lock(mutex_);
    close(loop);
  }

  void close(Loop& loop) {
    std::erase(open_, &loop);
    any_open_ = !open_.empty();
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (posted_.wait_for(lock, kExitAfter, [&] { return !open_.empty(); })) {
      Loop& loop = *open_.front();
      ++loop.helpers;
      if (--loop.vacancies == 0) close(loop);
      lock.unlock();
      loop.work();
      --loop.helpers;  // the loop may be gone after this
      lock.lock();
      finished_.notify_all();
      lock.unlock();
      if (!spin_until([&] { return any_open_ && lock.try_lock(); })) lock.lock();
    }
    --workers_;
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::vector<Loop*> open_;
  std::atomic<bool> any_open_ = false;
  unsigned workers_ = 0;
};

}  // namespace

void parallel_for(size_t count, unsigned threads, Callback<size_t> task) {
  if (threads <= 1 || count <= 1) {
    for (size_t index = 0; index < count; ++index) {
      if (index > 0) checkpoint();
      task(index);
    }
    return;
  }
  Loop loop(count, static_cast<unsigned>(std::min<size_t>({count, threads, kMostWorkers})), task);
  Pool::instance().run(loop);
  loop.rethrow();
}

void checkpoint() {
  if (current_loop != nullptr && current_loop->failed()) throw Cancelled{};
  if (current_interrupt != nullptr) current_interrupt->poll();
}

Interruptible::Interruptible(const std::function<void()>* interrupt)
    : interrupt_(interrupt), outer_(std::exchange(current_interrupt, this)) {}

Interruptible::~Interruptible() { current_interrupt = outer_; }

void Interruptible::poll() {
  if (interrupt_ == nullptr || !*interrupt_) return;
  const auto now = Clock::now();
  if (now < due_) return;
  // The first checkpoint only starts the clock, which short calls then never read.
  if (std::exchange(due_, now + kPollEvery) != Clock::time_point{}) (*interrupt_)();
}

}  // namespace jlsketch
