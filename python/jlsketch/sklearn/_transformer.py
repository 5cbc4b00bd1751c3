"""What the transformers that fit a map, `projection_`, have in common."""

from typing import Any

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..maps import Projection
from ._pickling import VersionedPickle

_MADE_ON_REQUEST = {"components_", "inverse_components_", "random_weights_"}


class MapTransformer(
    VersionedPickle,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    projection_: Projection

    def __dir__(self) -> list[str]:
        """Omits the matrices: a notebook's display reads every listed name, and would make them."""
        names = set(object.__dir__(self)) - _MADE_ON_REQUEST
        return [name for name in names if hasattr(self, name)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "projection_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
