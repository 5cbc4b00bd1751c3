#include <doctest/doctest.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "runtime/cpus.hpp"
#include "runtime/isa.hpp"
#include "runtime/parallel.hpp"
#include "support.hpp"

namespace jlsketch::testing {
namespace {

namespace fs = std::filesystem;

unsigned cpus_with(const std::vector<std::pair<std::string, std::string>>& files) {
  const fs::path root = fs::temp_directory_path() / text("jlsketch-", std::random_device{}());
  for (const auto& [name, content] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  const unsigned cpus = usable_cpus(root.string());
  fs::remove_all(root);
  return cpus;
}

TEST_CASE("cgroup quotas limit the threads") {
  const unsigned affinity = cpus_with({});
  const auto in_container = [](const char* quota) {
    return cpus_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", quota}});
  };
  CHECK(in_container("200000 100000") == std::min(2U, affinity));
  CHECK(in_container("150000 100000") == std::min(2U, affinity));
  CHECK(in_container("50000 100000") == 1);
  CHECK(in_container("max 100000") == affinity);
  CHECK(in_container("100000 0") == affinity);
  CHECK(cpus_with({{"proc/self/cgroup", "0::/pod/app"},
                   {"sys/fs/cgroup/pod/cpu.max", "100000 100000"},
                   {"sys/fs/cgroup/pod/app/cpu.max", "max 100000"}}) == 1);
  CHECK(cpus_with({{"proc/self/cgroup", "5:memory:/a\n4:cpu,cpuacct:/docker/a"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}) == 1);
  CHECK(cpus_with({{"proc/self/cgroup", "4:cpuacct,cpu:/docker/a"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}) == 1);
}

TEST_CASE("Philox gives Random123's published answer") {
  Columns columns;
  columns.count = 1;
  columns.low[0] = 0x243f6a88;
  columns.high[0] = 0x85a308d3;
  WordGroup drawn{};
  kernel_set().words({0x299f31d0a4093822, 0x03707344}, columns, 0x13198a2e, drawn);
  const std::array<uint32_t, 4> expected{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1};
  for (size_t i = 0; i < 4; ++i) CHECK(drawn.word[i][0] == expected[i]);
}

TEST_CASE("every task runs once, and an exception reaches the caller") {
  for (const unsigned threads : {1U, 2U, 7U}) {
    std::vector<int> runs(1000);
    parallel_for(runs.size(), threads, [&](size_t i) { ++runs[i]; });
    CHECK(runs == std::vector(1000, 1));
    const auto failing = [](size_t i) {
      if (i == 700) refuse("task ", i);
    };
    CHECK_THROWS_WITH(parallel_for(1000, threads, failing), "task 700");
  }
}

TEST_CASE("many threads share cold maps and the pool") {
  constexpr size_t kRows = 200;
  const auto x = noise<float>(kRows * 1100);
  for (const Projection& p : every_map(1100, 100)) {
    std::vector<std::vector<float>> results(4, std::vector<float>(kRows * p.n_components()));
    std::vector<std::thread> callers;
    callers.reserve(results.size());
    for (auto& y : results) callers.emplace_back([&] { p.transform(x, y, {.threads = 3}); });
    for (std::thread& caller : callers) caller.join();
    std::vector<float> serial(results[0].size());
    p.transform(x, serial);
    for (const auto& y : results) CHECK(y == serial);
  }
}

TEST_CASE("the interrupt abandons a call that would never end") {
  constexpr size_t kEndless = size_t{1} << 50U;
  const float one = 1;
  std::vector<float> y(size_t{64} * 64);
  const Options options{.threads = 2, .interrupt = [] { throw std::runtime_error("stop"); }};
  for (const Projection& p :
       {Projection::gaussian(kEndless, 64, 0), Projection::srht(kEndless, 64, 0),
        Projection::sparse_jl(kEndless, 64, 0)}) {
    CHECK_THROWS_WITH(
        p.transform(strided(&one, 64, kEndless, 0, 0), rows(y.data(), 64, 64), options), "stop");
  }
}

}  // namespace
}  // namespace jlsketch::testing
