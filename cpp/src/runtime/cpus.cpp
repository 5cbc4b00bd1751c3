#include "runtime/cpus.hpp"

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <string_view>
#include <thread>
#include <vector>

#include "common.hpp"
#include "jlsketch/runtime.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace jlsketch {
namespace {

constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

std::atomic<unsigned> chosen_threads = 0;

/// Zero unless all of `digits` is a whole number.
unsigned count_in(std::string_view digits) {
  unsigned count = 0;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, count).ptr == end ? count : 0;
}

unsigned affinity_count() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) {
    return static_cast<unsigned>(CPU_COUNT(&mask));
  }
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

size_t quota_in(const std::string& folder) {
  std::string quota;
  std::string period;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {  // else cgroup v1
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  // No limit is written "max" or "-1".
  if (count_in(quota) == 0 || count_in(period) == 0) return kNoLimit;
  return ceil_div(count_in(quota), count_in(period));
}

/// The folders that may hold a hierarchy. In cgroup v1, the kernel may list its controllers in
/// another order than the mount's name has.
std::vector<std::string> mounts_of(const std::string& controllers) {
  if (controllers.empty()) return {""};
  return {controllers, "cpu,cpuacct", "cpuacct,cpu", "cpu"};
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): read once
  return value == nullptr ? "" : value;
}

unsigned threads_from_environment() {
  if (const auto ours = environment("JLSKETCH_NUM_THREADS"); !ours.empty()) {
    if (count_in(ours) == 0) refuse("JLSKETCH_NUM_THREADS must be 1 or more, got '", ours, "'");
    return count_in(ours);
  }
  const auto levels = environment("OMP_NUM_THREADS");  // one count a nesting level
  const unsigned openmp = count_in(levels.substr(0, levels.find(',')));
  return openmp > 0 ? openmp : usable_cpus();
}

}  // namespace

unsigned usable_cpus(const std::string& root) {
  size_t cpus = affinity_count();
  std::ifstream groups(root + "/proc/self/cgroup");
  // Lines are "id:controllers:path"; cgroup v2 names no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && text(",", controllers, ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    // Any ancestor may set the limit, and a container sees its own group as the mount's root.
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      for (const std::string& mount : mounts_of(controllers)) {
        cpus = std::min(cpus, quota_in(text(root, "/sys/fs/cgroup/", mount, path)));
      }
    }
  }
  return static_cast<unsigned>(cpus);
}

unsigned default_threads() {
  if (chosen_threads == 0) chosen_threads = threads_from_environment();
  return chosen_threads;
}

void set_default_threads(unsigned threads) {
  if (threads == 0) refuse("threads must be 1 or more, got 0");
  chosen_threads = threads;
}

}  // namespace jlsketch
