"""Feature hashing: documents of named features to sparse vectors."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from ..data import as_list
from ..data.sparse import from_core
from ..data.types import is_column

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Document = Iterable[str | bytes | tuple[str | bytes, float | str]] | Mapping[Any, float | str]


def hash_tokens(
    docs: Iterable[Document],
    n_features: int = _core.HASHED_FEATURES,
    *,
    seed: int = _core.HASH_SEED,
    signed: bool = _core.HASH_SIGNED,
    dtype: DTypeLike = np.float32,
) -> "csr_array[Any]":
    """Hashes each document's tokens into a row of `n_features` columns, by MurmurHash3.

    At seed 0 the result equals that of scikit-learn's `FeatureHasher`, but stores no zeros.

    Parameters
    ----------
    docs
        A list or generator of documents. Each is an iterable of tokens (str or bytes) or of
        (name, value) pairs, or a dict. A string value stands for the token "name=value".
    n_features
        By default 2**20.
    seed
        From 0 to 2**32 - 1.
    signed
        Gives half of all names a minus sign, so that collisions cancel on average.
    dtype
        float32, float64, or an integer type that holds every sum exactly.

    Examples
    --------
    >>> jl.hash_tokens([["a", "b", "a"], {"c": 0.5}], signed=False).sum(axis=1).tolist()
    [3.0, 0.5]
    """
    dtype = np.dtype(dtype)
    if dtype.kind not in "iu" and dtype not in (np.float32, np.float64):
        raise TypeError(f"dtype must be float32, float64 or an integer type, got {dtype}")
    docs = as_list(docs) if is_column(docs) else docs
    indptr, indices, sums = _core.hash_tokens(docs, n_features, seed, signed, dtype == np.float32)
    with np.errstate(invalid="ignore"):
        values = sums.astype(dtype, copy=False)
    if values is not sums and (lost := sums[values != sums]).size:
        raise ValueError(f"dtype {dtype} cannot hold the value {lost[0]}")
    matrix: csr_array[Any] = from_core((indptr, indices, values), (len(indptr) - 1, n_features))
    return matrix
