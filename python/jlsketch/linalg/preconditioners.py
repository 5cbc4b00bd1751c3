"""A matrix P such that [M; sqrt(ridge) I] @ P is nearly orthonormal."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..data import Array
from ..maps import Projection
from . import blas, triangles
from .operators import Operator
from .rank import Cutoff, pseudo_inverse
from .tall import EPS, NONZEROS, column_norms, default_sketch

MOST_ITERATIONS = 150  # a round; the smallest default sketch gains 16 digits in about 55
# If P is this good, one product with it corrects as well as conjugate gradients would.
EXACT_ENOUGH = 1e-3

SKETCH_FAILED = "the sketch distorts A too much: try another seed, or pass a larger sketch"


@dataclasses.dataclass(frozen=True)
class Preconditioner:
    P: Array  # n x rank
    scales: Array  # about the norms of M's columns
    defect: float = 1  # at most this far from orthonormal, if that is known
    first_x: Array | None = None  # the solution of the sketched problem

    @property
    def condition(self) -> float:
        return float(np.linalg.norm(self.scales[:, None] * self.P))

    def solve(self, M: Operator, ridge: float, gradient: Array) -> tuple[Array, int]:
        """Solves P.T (M.T M + ridge) P Y = gradient to well within 1, and counts the products.

        All columns form one long vector. The spectrum, and so the rate, is that of a single column,
        and every pass over M serves them all.
        """
        if self.defect < EXACT_ENOUGH:
            return gradient, 0
        iterations = 0

        def apply(vector: Array) -> Array:
            nonlocal iterations
            iterations += 1
            X = self.P @ vector.reshape(gradient.shape)
            return np.ravel(self.P.T @ (M.normal(X) + ridge * X))

        normal = LinearOperator((gradient.size, gradient.size), matvec=apply, dtype=np.float64)
        rtol = min(EPS * self.condition, 0.01)
        # Whether this converged is judged by the caller, from the true residual.
        Y, _ = cg(normal, gradient.ravel(), rtol=rtol, atol=0.2, maxiter=MOST_ITERATIONS)
        return Y.reshape(gradient.shape), iterations


def from_gram(
    M: Operator, ridge: float, cutoff: Cutoff, dtype: Any = np.float64, most_error: float = 0.01
) -> Preconditioner | None:
    """None if M is too ill-conditioned for that."""
    gram = M.gram(dtype)
    gram.flat[:: len(gram) + 1] += ridge
    if (quick := triangles.of_gram(gram, np.dtype(dtype), most_error)) is None:
        return None
    defect = quick.squared_condition * float(np.finfo(dtype).eps)
    found = Preconditioner(quick.inverse, np.sqrt(gram.diagonal()), defect)
    return found if ridge or _has_full_rank(found, cutoff) else None


def from_rows(
    M: Operator, rows: Array, targets: Array, ridge: float, cutoff: Cutoff, is_hard: bool = False
) -> Preconditioner:
    """From a few rows with about the geometry of M: a sketch, or the triangle of its QR.

    `is_hard` says that M is known to be too ill-conditioned for a Gram matrix.
    """
    (rows, targets), n = with_ridge(rows, targets, ridge), rows.shape[1]
    if quick := None if is_hard else triangles.by_cholesky(rows):
        R, P, coordinates = quick.R, quick.inverse, quick.inverse.T @ (rows.T @ targets)
    else:
        joint = triangles.by_householder(np.hstack([rows, targets]))
        R, coordinates = joint[:n, :n], joint[:n, n:]
        with np.errstate(all="ignore"), blas.serial():  # SciPy's own BLAS is still spinning
            P = triangles.invert(R)
    found = Preconditioner(P, column_norms(R))
    if _has_full_rank(found, cutoff):
        return dataclasses.replace(found, first_x=P @ coordinates)

    inverse = pseudo_inverse(R, cutoff)
    _check_negligible(M, inverse.dropped, inverse.negligible)
    first_x = inverse.right @ (inverse.left.T @ coordinates)
    return Preconditioner(inverse.right, found.scales, first_x=first_x)


def with_ridge(rows: Array, targets: Array, ridge: float) -> tuple[Array, Array]:
    if not ridge:
        return rows, targets
    n = rows.shape[1]
    padding = np.zeros((n, targets.shape[1]))
    return np.vstack([rows, math.sqrt(ridge) * np.eye(n)]), np.vstack([targets, padding])


def _has_full_rank(found: Preconditioner, cutoff: Cutoff) -> bool:
    with np.errstate(all="ignore"):
        units = cutoff.units(found.scales[None])
        scaled = found.P * (units * (found.scales / units).max())[:, None]
        return bool(math.sqrt(len(units)) * np.linalg.norm(scaled) * cutoff.share < 1)


def _check_negligible(M: Operator, dropped: Array, cutoff: float) -> None:
    """Directions that vanish in the sketch must vanish in M, or the solution would miss them."""
    count = dropped.shape[1]
    probe = dropped @ np.random.default_rng(0).standard_normal((count, 1))
    if column_norms(M.times(probe))[0] > 10 * math.sqrt(count) * cutoff:
        raise np.linalg.LinAlgError(SKETCH_FAILED)


def choose_sketch(M: Operator, n_targets: int, seed: int, is_hard: bool) -> Projection:
    """Balances the cost of factoring a larger sketch against the iterations that it saves."""
    m, n = M.shape
    # Rough costs in nanoseconds on two x86 cores: of factoring one more row of the sketch, and
    # of the two products of an iteration. Only their ratio matters, and the optimum is flat.
    per_sketch_row = n * (20 + n / 40 if is_hard else 4 + n / 120)
    per_iteration = (0.4 * m * n if M.is_dense else 1.5 * (M.entries + m)) * (1 + n_targets / 8)
    most = min(m // 4, max(64 * n, 2**19 // n))  # beyond 4 MB, keep it small beside A
    sizes = np.geomspace(max(4 * n, 256), max(4 * n, most), 32)
    iterations = 2 * math.log(1 / EPS) / np.log(sizes / n)
    k = int(sizes[np.argmin(sizes * per_sketch_row + iterations * per_iteration)])
    # Four non-zeros are quicker, and do if two of n vital rows would hardly ever share all four.
    return default_sketch(m, k, seed, 4 if n**2 * (2 / k) ** 4 < 1e-9 else NONZEROS)
