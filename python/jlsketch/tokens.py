"""Feature hashing: documents of named features to sparse vectors."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._apply import as_csr

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Document = Iterable[str | bytes | tuple[str | bytes, float | str]] | Mapping[Any, float | str]


def hash_tokens(
    docs: Iterable[Document],
    n_features: int = 2**20,
    *,
    seed: int = 0,
    signed: bool = True,
    dtype: DTypeLike = np.float32,
) -> "csr_array[Any]":
    """Hashes each document's tokens into a row of `n_features` columns, by MurmurHash3.

    At seed 0 the result equals that of scikit-learn's `FeatureHasher`, but stores no zeros.

    Parameters
    ----------
    docs
        A list or generator of documents. Each is an iterable of tokens (str or bytes) or of
        (name, value) pairs, or a dict. A string value stands for the token "name=value".
    seed
        From 0 to 2**32 - 1.
    signed
        Gives half of all names a minus sign, so that collisions cancel on average.
    dtype
        float32, float64, or an integer type that holds every sum exactly.
    """
    dtype = np.dtype(dtype)
    if dtype.kind not in "iu" and dtype not in (np.float32, np.float64):
        raise TypeError(f"dtype must be float32, float64 or an integer type, got {dtype}")
    indptr, indices, sums = _core.hash_tokens(docs, n_features, seed, signed, dtype == np.float32)
    with np.errstate(invalid="ignore"):
        values = sums.astype(dtype, copy=False)
    if values is not sums and (lost := sums[values != sums]).size:
        raise ValueError(f"dtype {dtype} cannot hold the value {lost[0]}")
    return as_csr((indptr, indices, values), (len(indptr) - 1, n_features))
