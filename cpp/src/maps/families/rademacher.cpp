// Rademacher: independent entries of +-1/sqrt(k).
#include "jlsketch/projection.hpp"
#include "maps/dense_map.hpp"

namespace jlsketch {

Projection Projection::rademacher(Size n_features, Size n_components, Seed seed) {
  check_shape(n_features, n_components);
  return {"rademacher", seed,
          std::make_unique<DenseMap<SignCell>>(n_features, n_components,
                                               Law{stream_of(seed, Family::rademacher)},
                                               inverse_root(n_components))};
}

}  // namespace jlsketch
