// How many CPUs this process may really use.
#pragma once

#include <string>

namespace jlsketch {

/// The smaller of the affinity mask and the tightest cgroup quota, rounded up. `root` stands
/// before the paths in /proc and /sys.
unsigned usable_cpus(const std::string& root = "");

}  // namespace jlsketch
