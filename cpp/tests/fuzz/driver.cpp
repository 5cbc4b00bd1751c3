// Stands in for libFuzzer, with a fixed set of random inputs.
#include "fuzz.hpp"

int main() {
  std::mt19937 engine(1);  // NOLINT(*-msc*, *-random-generator-seed): the same inputs every time
  for (int run = 0; run < 1500; ++run) {
    std::vector<std::uint8_t> bytes(engine() % 200);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(engine());
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
