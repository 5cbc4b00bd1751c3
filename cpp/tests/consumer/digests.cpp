// Reads specs and digests that Python wrote (see tests/frozen.py), and reproduces them.
#include <cstdint>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <jlsketch/jlsketch.hpp>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr std::size_t kVectors = 19;

template <class T>
std::string digest(const std::vector<T>& values) {
  std::uint32_t crc = ~0U;
  for (const std::byte byte : std::as_bytes(std::span(values))) {
    crc ^= std::to_integer<std::uint32_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ (0xEDB88320 & (0U - (crc & 1U)));
  }
  std::ostringstream field;
  field << '\t' << std::hex << std::setfill('0') << std::setw(8) << ~crc;
  return field.str();
}

template <class T>
std::vector<T> probe(std::size_t width) {
  std::vector<T> x(kVectors * width);
  for (std::uint32_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<T>(static_cast<std::int32_t>(i * 2654435761U) / 3.0);
  }
  return x;
}

template <class T>
std::string matrix_digest(const jlsketch::Projection& p) {
  std::vector<T> matrix(p.n_components() * p.n_features());
  p.to_dense(matrix, {.threads = 2});
  for (T& entry : matrix) entry += 0;  // zeros of either sign count as +0
  return digest(matrix);
}

template <class T>
std::string result_digest(const jlsketch::Projection& p) {
  std::vector<T> y(kVectors * p.n_components());
  p.transform(probe<T>(p.n_features()), y, {.threads = 7});
  return digest(y);
}

template <class T>
std::string fwht_digest(std::size_t n) {
  std::vector<T> x = probe<T>(n);
  jlsketch::fwht(jlsketch::rows(x.data(), kVectors, n), jlsketch::rows(x.data(), kVectors, n));
  return digest(x);
}

std::string code_digests(const std::string& settings) {
  std::size_t d = 0;
  std::size_t m = 0;
  unsigned bits = 0;
  std::uint64_t seed = 0;
  std::istringstream(settings) >> d >> m >> bits >> seed;
  const std::vector<double> x = probe<double>(d);
  std::string digests;
  for (const std::size_t centre_size : {std::size_t{0}, d}) {
    const jlsketch::Quantizer q(d, seed, {bits, m}, std::span(x).first(centre_size));
    std::vector<std::uint8_t> codes(kVectors * q.code_size());
    q.encode(jlsketch::rows(x.data(), kVectors, d), codes);
    digests += digest(codes);
  }
  return digests;
}

std::string line_for(const std::string& name) {
  if (name.starts_with("codes ")) return name + code_digests(name.substr(6));
  if (name.starts_with("fwht ")) {
    const std::size_t n = std::stoul(name.substr(5));
    return name + fwht_digest<float>(n) + fwht_digest<double>(n);
  }
  const auto p = jlsketch::Projection::from_spec(name);
  std::string line = name + matrix_digest<float>(p) + matrix_digest<double>(p);
  for (const char* family : {"srht", "rotation", "sparsejl", "countsketch"}) {
    if (p.family() == family) return line + result_digest<float>(p) + result_digest<double>(p);
  }
  return line;
}

}  // namespace

int main(int argc, char** argv) try {
  std::ifstream file(argc == 2 ? argv[1] : "");
  int agreed = 0;
  for (std::string expected; std::getline(file, expected); ++agreed) {
    const std::string found = line_for(expected.substr(0, expected.find('\t')));
    if (found == expected) continue;
    std::cerr << "expected " << expected << "\nbut got  " << found << '\n';
    return 1;
  }
  std::cout << agreed << " pinned digests agree on " << jlsketch::info().isa << '\n';
  return agreed > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
