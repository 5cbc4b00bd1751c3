// A damaged spec is refused, or is the canonical form of a map that works.
#include <array>
#include <stdexcept>
#include <string>

#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace jlsketch;
  testing::Choices choices(data, size);
  std::string line = choices.map().spec();
  for (std::size_t edits = choices.below(24) / 2 % 8; edits > 0; --edits) {
    const std::size_t at = choices.below(line.size() + 1);
    const std::size_t byte = choices.below(512);
    line.replace(at, choices.below(3), choices.below(4),
                 static_cast<char>(byte < 256 ? byte : '0' + byte % 10));
  }
  if (choices.below(16) == 15) line.assign(data, data + size);

  std::optional<Projection> p;
  try {
    p = Projection::from_spec(line);
  } catch (const std::invalid_argument&) {
    return 0;
  }
  testing::require(line.find(p->spec()) != std::string::npos, "not the canonical form");
  const bool whole_width = p->family() == "fjlt" || p->family() == "rotation";
  if (p->n_components() > 2000 || (whole_width && p->n_features() > 2000)) return 0;
  if (p->family() == "srht" && std::stoul(line.substr(line.rfind('=') + 1)) > 65536) return 0;
  const std::array x{1.0F};
  std::vector<float> y(p->n_components());
  p->share(p->n_features() - 1, rows(x.data(), 1, 1), rows(y.data(), 1, y.size()));
  return 0;
}
