"""`audit_subspace`: how much a map distorts a whole column space."""

import dataclasses
import math
from typing import Any

import numpy as np

from .._support.results import Result
from ..data import Rows
from ..maps import Projection
from . import tall
from .matrix import DataMatrix


@dataclasses.dataclass(frozen=True, eq=False)
class SubspaceAudit(Result):
    """The extremes of `|p y|^2 / |y|^2` over every y in a column space of dimension `rank`."""

    max_distortion: float
    min_ratio: float
    max_ratio: float
    rank: int

    @property
    def condition_number(self) -> float:
        """That of A once it is preconditioned by this sketch."""
        return math.sqrt(self.max_ratio / self.min_ratio) if self.min_ratio else math.inf


def audit_subspace(A: Any, p: Projection) -> SubspaceAudit:
    """The worst distortion by `p` of any vector A @ x, for dense or sparse A.

    Nothing is sampled, so the result certifies this map for this A, up to rounding.

    Examples
    --------
    >>> jl.audit_subspace(np.eye(100, 3), jl.Rotation(100, seed=7)).max_distortion < 1e-9
    True
    """
    A, _ = tall.without_empty_columns(tall.as_matrix(A))
    tall.check_map(p, A)
    sketch = DataMatrix(A, np.dtype(np.float64)).sketch(p)
    if A.sparse and A.in_memory:  # empty rows add nothing
        A = Rows(A.stored(np.flatnonzero(np.diff(A.stored().indptr))))
    R = DataMatrix(A, np.dtype(np.float64)).triangle()

    # Columns in very different units span the same space as any others.
    scales = tall.column_norms(R)
    scales[scales == 0] = 1
    _, s, Vt = np.linalg.svd(R / scales, full_matrices=False)
    rank = int(np.count_nonzero(s > tall.default_rcond(A) * s[0]))
    if rank == 0:
        raise ValueError("A is all zeros, so it has no column space to audit")

    ratios = np.linalg.svdvals((sketch / scales) @ (Vt[:rank].T / s[:rank])) ** 2
    low, high = float(ratios[-1]) if len(ratios) == rank else 0.0, float(ratios[0])
    return SubspaceAudit(max(1 - low, high - 1), low, high, rank)
