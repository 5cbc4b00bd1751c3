// Rademacher: independent entries of +-1/sqrt(k).
#include "jlsketch/projection.hpp"
#include "maps/dense_map.hpp"

namespace jlsketch {

Projection Projection::rademacher(Size n_features, Size n_components, Seed seed) {
  check_shape("rademacher", n_features, n_components);
  return {"rademacher", seed,
          std::make_unique<DenseMap<SignCell>>(
              n_features, n_components, Distribution{stream_of(seed, FamilyNumber::rademacher)},
              inverse_root(n_components))};
}

}  // namespace jlsketch
