"""Moving rows to the origin, dense or sparse, so that their differences keep their digits."""

import numpy as np

from . import sparse
from .types import Matrix


def median_row(sample: Matrix) -> Matrix:
    """Each column's median, which outliers do not move. For sparse rows most of it is zero."""
    if isinstance(sample, np.ndarray):
        return np.median(sample, axis=0, keepdims=True)
    columns, counts = np.unique(sample.indices, return_counts=True)
    common = columns[2 * counts >= sample.shape[0]]
    medians = np.median(sparse.narrowed(sample, common).toarray(), axis=0)
    return sparse.csr(medians, common, np.array([0, len(common)]), (1, sample.shape[1]))


def less(block: Matrix, centre: Matrix) -> Matrix:
    if isinstance(centre, np.ndarray):
        return block - centre
    return sparse.as_csr(block) - centre[np.zeros(block.shape[0], np.intp)]
