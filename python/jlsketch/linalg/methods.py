"""Takes the cheapest method that solves a least-squares problem to full accuracy."""

import functools
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..data import Array
from ..maps import Projection
from . import direct, preconditioners, refinement
from .matrix import DataMatrix, TransposedData
from .preconditioners import Preconditioner
from .rank import Cutoff
from .refinement import Found

Method = Literal["cholesky", "precondition", "solve", "lapack", "lsmr"]

# Up to this m n min(m, n), LAPACK takes no longer than setting up anything else.
SMALL = 200_000
# The side of the largest square matrix that is made for a sparse problem, freely or if need be.
SQUARE_FREELY, SQUARE_IF_NEEDED = 512, 4096
# From these many columns on, a Gram matrix costs more than a sketch and its iterations.
MOST_FOR_GRAM, MOST_FOR_SPARSE_GRAM = 2000, 128
# Sparse rows with up to this many pairs for each entry count as dense ones do.
PAIRS_AN_ENTRY = 30
# From this many on, it is worth asking a sample whether the Gram matrix will do.
PROBED_FROM = 96
# From this many on, a Gram matrix in float32 saves more than the iterations that it then needs.
# The bound on its defect sums over all directions, and so overstates it about n / 10 times.
FLOAT32_FROM, FLOAT32_DEFECT, EPS_RATIO = 640, 10, 2.0**-29
DENSE_IF_NEEDED = 2**27  # 1 GB


class Outcome(NamedTuple):
    found: Found
    method: Method
    sketch: Projection | None = None


@dataclass(frozen=True)
class Problem:
    M: DataMatrix
    B: Array
    ridge: float
    cutoff: Cutoff
    seed: int

    def solve(self, sketch: Projection | None) -> Outcome:
        (m, n), short = self.M.shape, min(self.M.shape)
        if sketch is not None:
            return self._by_sketch(sketch)
        if m * n * short <= SMALL and (m >= n or not self.ridge):
            return self._by_lapack()
        if not self.M.is_dense and short > SQUARE_FREELY and (outcome := self._sparsely()):
            return outcome
        return self._tall() if m >= n else self._wide()

    def _sparsely(self) -> Outcome | None:
        """Unless a square matrix of the short side is in proportion, or is the last resort."""
        M, short = self.M, min(self.M.shape)
        fits = short <= SQUARE_IF_NEEDED
        if fits and (short**2 <= 8 * M.entries or self._is_worth_sketching(M)):
            return None
        M.rows.require_finite()
        for balanced in ([False] if fits else [False, True]) if self.cutoff.scaled else []:
            if found := direct.by_lsmr(M, self.B, self.ridge, balanced):
                return Outcome(found, "lsmr")
        if fits:
            return None
        cause = "too ill-conditioned for LSMR: add a ridge"
        raise np.linalg.LinAlgError(
            f"A, of {M.shape[0]:,} rows and {M.shape[1]:,} columns with entries, is too large to "
            f"factor, and {cause if self.cutoff.scaled else 'LSMR takes no rcond: leave that out'}"
        )

    def _tall(self) -> Outcome:
        M = self.M
        if M.rows.in_memory:  # otherwise one pass is worth more arithmetic
            if start := self._from_gram(M):
                return Outcome(refinement.solve_tall(M, self.B, self.ridge, start), "cholesky")
            if self._is_worth_sketching(M):
                return self._by_sketch(self._sketch_for(M), self._tries_gram(M))
        return Outcome(direct.by_qr(M, self.B, self.ridge, self.cutoff), "lapack")

    def _by_sketch(self, p: Projection, is_hard: bool = False) -> Outcome:
        M, B = self.M, self.B
        SM, SB = M.sketch(p), p.transform(B, axis=0)
        start = preconditioners.from_rows(M, SM, SB, self.ridge, self.cutoff, is_hard)
        return Outcome(refinement.solve_tall(M, B, self.ridge, start), "precondition", p)

    def _wide(self) -> Outcome:
        M, N, p = self.M, self.M.T, None
        method: Method = "cholesky"
        if not (start := self._from_gram(N)):
            M.rows.require_finite()
            p = self._sketch_for(N) if self._is_worth_sketching(N) else None
            rows, method = (N.sketch(p), "precondition") if p else (N.triangle(), "lapack")
            start = preconditioners.from_rows(N, rows, rows[:, :0], self.ridge, self.cutoff)
        # Rows can look dependent only because one column is in huge units, which LAPACK's way sees.
        is_doubtful = start.P.shape[1] < M.shape[0] - (M.mean is not None) and not self.ridge
        if is_doubtful and M.is_dense and M.entries <= DENSE_IF_NEEDED:
            return self._by_lapack()
        found = refinement.solve_wide(M, self.B, self.ridge, start)
        return Outcome(found._replace(rank=M.shape[1]) if self.ridge else found, method, p)

    def _by_lapack(self) -> Outcome:
        with np.errstate(all="ignore"):
            whole = np.vstack([block.copy() for _, block in self.M.dense_blocks()])
        if not np.isfinite(whole).all():
            self.M.rows.require_finite()
            raise ValueError("A is too large for float64 once it is weighted: scale it down")
        return Outcome(direct.by_lapack(whole, self.B, self.ridge, self.cutoff), "lapack")

    def _tries_gram(self, M: DataMatrix | TransposedData) -> bool:
        is_quick = M.is_dense or M.pairs <= PAIRS_AN_ENTRY * M.entries
        most = MOST_FOR_GRAM if is_quick else MOST_FOR_SPARSE_GRAM
        return M.shape[1] <= most or not self._is_worth_sketching(M)

    def _from_gram(self, M: DataMatrix | TransposedData) -> Preconditioner | None:
        n, make = (
            M.shape[1],
            functools.partial(preconditioners.from_gram, ridge=self.ridge, cutoff=self.cutoff),
        )
        if not self._tries_gram(M):
            return None
        is_probed = M.is_dense and n >= PROBED_FROM and self._is_worth_sketching(M)
        if not (is_probed and isinstance(M, DataMatrix)):
            return make(M)
        if (probe := make(M.sample(3 * n // 2), most_error=1)) is None:
            return None
        fits_float32 = n >= FLOAT32_FROM and probe.defect < FLOAT32_DEFECT * EPS_RATIO
        return (
            make(M, dtype=np.float32, most_error=FLOAT32_DEFECT) if fits_float32 else None
        ) or make(M)

    def _is_worth_sketching(self, M: DataMatrix | TransposedData) -> bool:
        m, n = M.shape
        # Iterations cost in proportion to the right-hand sides, which QR gets almost for free.
        has_few_targets = not M.is_dense or self.B.shape[1] <= max(4, n // 4)
        return m >= max(8 * n, 2048) and has_few_targets

    def _sketch_for(self, M: DataMatrix | TransposedData) -> Projection:
        return preconditioners.choose_sketch(M, self.B.shape[1], self.seed, self._tries_gram(M))
