// Prints the median seconds of one call on float rows. Files hold raw rows of WIDTH.
//   timer SPEC|"fwht N" ROWS THREADS
//   timer encode WIDTH THREADS FILE BITS
//   timer search WIDTH THREADS FILE FILE_OF_QUERIES
#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <jlsketch/jlsketch.hpp>
#include <string>
#include <tuple>
#include <vector>

namespace {

template <class Call>
double seconds_per_call(const Call& call) {
  using Clock = std::chrono::steady_clock;
  call();
  std::vector<double> samples;
  const auto deadline = Clock::now() + std::chrono::milliseconds(100);
  for (int loops = 1; samples.size() < 3 || Clock::now() < deadline;) {
    const auto start = Clock::now();
    for (int i = 0; i < loops; ++i) call();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (seconds < 2e-4) {
      loops *= 4;
    } else {
      samples.push_back(seconds / loops);
    }
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

std::vector<float> wave(std::size_t count) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i % 1000));
  return values;
}

std::vector<float> read_floats(const std::string& path) {
  std::vector<float> values(std::filesystem::file_size(path) / sizeof(float));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()),
            static_cast<std::streamsize>(values.size() * sizeof(float)));
  return values;
}

double time_codes(const std::vector<std::string>& arguments, const jlsketch::Options& options) {
  const std::size_t width = std::stoul(arguments.at(2));
  const std::vector<float> x = read_floats(arguments.at(4));
  const jlsketch::DenseView rows = jlsketch::rows(x.data(), x.size() / width, width);
  if (arguments.at(1) == "encode") {
    const jlsketch::Quantizer quantizer(width, 0,
                                        {static_cast<unsigned>(std::stoul(arguments.at(5)))});
    std::vector<std::uint8_t> codes(rows.count() * quantizer.code_size());
    return seconds_per_call([&] { quantizer.encode(rows, codes, options); });
  }
  const std::vector<float> q = read_floats(arguments.at(5));
  const jlsketch::Index index({rows}, {}, options);
  return seconds_per_call([&] {
    std::ignore = index.search(jlsketch::rows(q.data(), q.size() / width, width), {}, options);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::string& job = arguments.at(1);
  const std::size_t n = std::stoul(arguments.at(2));
  const jlsketch::Options options{.threads = static_cast<unsigned>(std::stoul(arguments.at(3)))};
  if (job == "encode" || job == "search") {
    std::cout << time_codes(arguments, options);
  } else if (job.starts_with("fwht ")) {
    const std::size_t width = std::stoul(job.substr(5));
    const std::vector<float> x = wave(n * width);
    std::vector<float> y(x.size());
    std::cout << seconds_per_call([&] {
      jlsketch::fwht(jlsketch::rows(x.data(), n, width), jlsketch::rows(y.data(), n, width), {},
                     options);
    });
  } else {
    const auto p = jlsketch::Projection::from_spec(job);
    const std::vector<float> x = wave(n * p.n_features());
    std::vector<float> y(n * p.n_components());
    std::cout << seconds_per_call([&] { p.transform(x, y, options); });
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
