// Gaussian: independent N(0, 1/k) entries.
#include "jlsketch/projection.hpp"
#include "maps/dense_map.hpp"

namespace jlsketch {

Projection Projection::gaussian(Size n_features, Size n_components, Seed seed) {
  check_shape("gaussian", n_features, n_components);
  return {"gaussian", seed,
          std::make_unique<DenseMap<NormalCell>>(
              n_features, n_components, Distribution{stream_of(seed, FamilyNumber::gaussian)},
              inverse_root(n_components))};
}

}  // namespace jlsketch
