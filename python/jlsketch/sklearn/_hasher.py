"""scikit-learn's `FeatureHasher`, on `hash_tokens`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn import feature_extraction

from .. import _core
from ..maps.tokens import hash_tokens
from ._pickling import VersionedPickle
from ._sparse import in_configured_interface


class FeatureHasher(VersionedPickle, feature_extraction.FeatureHasher):  # type: ignore[misc]
    """Hashes named features into the same columns, with the same signs, as scikit-learn's class.

    Parameters
    ----------
    n_features
        The width of the result.
    input_type
        What a sample is: a "dict" from names to values, an iterable of (name, value) "pair"s, or
        an iterable of "string"s that each count 1.
    dtype
        float32, float64, or an integer type that holds every sum exactly.
    alternate_sign
        Gives half of all names a minus sign, so that collisions cancel on average.

    Examples
    --------
    >>> from jlsketch.sklearn import FeatureHasher
    >>> FeatureHasher(16).transform([{"dog": 1, "cat": 2}]).shape
    (1, 16)
    """

    # Spelt out, so that an argument which scikit-learn adds cannot be missing from old pickles.
    def __init__(
        self,
        n_features: int = _core.HASHED_FEATURES,
        *,
        input_type: str = "dict",
        dtype: DTypeLike = np.float64,
        alternate_sign: bool = True,
    ) -> None:
        super().__init__(
            n_features, input_type=input_type, dtype=dtype, alternate_sign=alternate_sign
        )

    def transform(self, raw_X: Iterable[Any]) -> Any:
        """One CSR row for each sample of `raw_X`, which may be a generator."""
        if self.input_type == "dict":
            documents = (sample.items() for sample in raw_X)
        else:
            documents = (_features(sample) for sample in raw_X)
        X = hash_tokens(documents, self.n_features, signed=self.alternate_sign, dtype=self.dtype)
        if X.shape[0] == 0:
            raise ValueError("Cannot vectorize empty sequence: raw_X holds no samples")
        return in_configured_interface(X)


def _features(sample: Iterable[Any]) -> Iterator[Any]:
    """An iterator, so that a dict counts as its keys, as in scikit-learn."""
    if isinstance(sample, str):
        raise ValueError(
            f"Samples can not be a single string, got {sample[:40]!r}: split it into tokens first"
        )
    return iter(sample)
