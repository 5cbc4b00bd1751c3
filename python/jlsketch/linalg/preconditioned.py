"""Sketch-and-precondition with iterative refinement.

A sketch of A gives a matrix P such that A @ P is nearly orthonormal, and a first solution. Each
round then solves for a correction, by conjugate gradients, from the true residual. One round
alone loses accuracy on ill-conditioned problems; a second restores it (Epperly, Meier and
Nakatsukasa, 2024).
"""

import dataclasses
import math

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..data import Array, Rows
from ..maps import Projection
from . import triangles
from .rank import Cutoff, pseudo_inverse
from .tall import (
    EPS,
    NONZEROS,
    column_norms,
    default_sketch,
    row_blocks,
    sketch_rows,
)

_MOST_ROUNDS = 6
_MOST_ITERATIONS = 150  # a round; the smallest default sketch gains 16 digits in about 55

SKETCH_FAILED = "the sketch distorts A too much: try another seed, or pass a larger sketch"


@dataclasses.dataclass(frozen=True)
class Preconditioner:
    P: Array  # n x rank
    scales: Array  # about the norms of A's columns
    first_x: Array  # the solution of the sketched problem


def choose_sketch(A: Rows, n_targets: int, seed: int) -> Projection:
    """Balances the cost of factoring a larger sketch against the iterations that it saves."""
    m, n = A.shape
    # Rough costs in nanoseconds on two x86 cores: of factoring one more row of the sketch, and
    # of the two products of an iteration. Only their ratio matters, and the optimum is flat.
    per_sketch_row = n * (4 + n / 120)
    per_iteration = (2.5 * (A.matrix.size + m) if A.sparse else 0.4 * m * n) * (1 + n_targets / 8)
    most = min(m // 4, max(64 * n, 2**19 // n))  # beyond 4 MB, keep it small beside A
    sizes = np.geomspace(max(4 * n, 256), max(4 * n, most), 32)
    iterations = 2 * math.log(1 / EPS) / np.log(sizes / n)
    k = int(sizes[np.argmin(sizes * per_sketch_row + iterations * per_iteration)])
    # Four non-zeros are quicker, and do if two of n vital rows would hardly ever share all four.
    return default_sketch(m, k, seed, 4 if n**2 * (2 / k) ** 4 < 1e-9 else NONZEROS)


def solve(A: Rows, B: Array, p: Projection, cutoff: Cutoff) -> tuple[Array, Array, int, int]:
    """The solutions, their residual norms, A's rank and the number of iterations."""
    if A.sparse and A.in_memory:
        A = Rows(A.take(dtype=np.float64), A.name)  # once, not in every pass
    units = column_norms(B)
    units[units == 0] = 1
    B = B / units
    start = _precondition(A, sketch_rows(p, A), sketch_rows(p, Rows(B)), cutoff)
    X, residual_norms, iterations = _refine(A, B, start)
    return X * units, residual_norms * units, start.P.shape[1], iterations


def _precondition(A: Rows, SA: Array, SB: Array, cutoff: Cutoff) -> Preconditioner:
    n = SA.shape[1]
    if quick := triangles.by_cholesky(SA):
        R, coordinates = quick.R, quick.inverse.T @ (SA.T @ SB)
    else:
        joint = triangles.by_householder(np.hstack([SA, SB]))
        R, coordinates = joint[:n, :n], joint[:n, n:]
    scales = column_norms(R)

    with np.errstate(all="ignore"):
        P = quick.inverse if quick else triangles.invert(R)
        units = cutoff.units(R)
        condition_at_most = math.sqrt(n) * np.linalg.norm(
            P * (units * (scales / units).max())[:, None]
        )
    if condition_at_most * cutoff.share < 1:
        return Preconditioner(P, scales, P @ coordinates)

    inverse = pseudo_inverse(R, cutoff)
    _check_negligible(A, inverse.dropped, inverse.negligible)
    return Preconditioner(inverse.right, scales, inverse.right @ (inverse.left.T @ coordinates))


def _check_negligible(A: Rows, dropped: Array, cutoff: float) -> None:
    """Directions that vanish in the sketch must vanish in A, or the solution would miss them."""
    count = dropped.shape[1]
    probe = dropped @ np.random.default_rng(0).standard_normal((count, 1))
    image = np.vstack([block @ probe for _, block in row_blocks(A)])
    if column_norms(image)[0] > 10 * math.sqrt(count) * cutoff:
        raise np.linalg.LinAlgError(SKETCH_FAILED)


def _refine(A: Rows, B: Array, start: Preconditioner) -> tuple[Array, Array, int]:
    P, scales, X = start.P, start.scales[:, None], start.first_x
    condition = float(np.linalg.norm(scales * P))
    iterations = 0
    for done in range(_MOST_ROUNDS + 1):
        gradient, residual_norms = _gradient(A, B, X)
        gradient = P.T @ gradient
        errors = np.linalg.norm(gradient, axis=0)  # about |A (x - solution)|
        # Merely storing x and b in float64 leaves an error of this size, so it is the aim.
        goals = EPS * (np.linalg.norm(scales * X, axis=0) + 1)
        # The gradient is rounded too, which hides errors under this. After two rounds it will do.
        noise = goals + EPS * condition * residual_norms
        if done == _MOST_ROUNDS:
            noise *= math.sqrt(len(B))  # long sums of ordered data round this badly
        if np.all(errors <= 2 * (goals if done < 2 else noise)):
            return X, residual_norms, iterations
        if done < _MOST_ROUNDS:
            step, steps = _correction(A, P, gradient / goals, EPS * condition)
            X = X + P @ (step * goals)
            iterations += steps
    raise np.linalg.LinAlgError(f"no convergence in {iterations} iterations; {SKETCH_FAILED}")


def _gradient(A: Rows, B: Array, X: Array) -> tuple[Array, Array]:
    """A.T @ (B - A @ X), and the norms of those residuals, in one pass."""
    gradient, squares = np.zeros_like(X), np.zeros(X.shape[1])
    # Rounding in these sums limits the final accuracy. It is least with sqrt(m) rows a block.
    for rows, block in row_blocks(A, math.isqrt(len(B))):
        residuals = B[rows] - block @ X
        gradient += block.T @ residuals
        squares += np.einsum("ij,ij->j", residuals, residuals)
    return gradient, np.sqrt(squares)


def _correction(A: Rows, P: Array, gradient: Array, rtol: float) -> tuple[Array, int]:
    """Solves (A P).T (A P) Y = gradient to well within 1, and counts the iterations.

    All columns form one long vector. The spectrum, and so the rate, is that of a single column,
    and every pass over A serves them all.
    """
    iterations = 0

    def apply(vector: Array) -> Array:
        nonlocal iterations
        iterations += 1
        X = P @ vector.reshape(gradient.shape)
        image: Array = P.T @ sum(block.T @ (block @ X) for _, block in row_blocks(A))
        return image.ravel()

    normal = LinearOperator((gradient.size, gradient.size), matvec=apply, dtype=np.float64)
    # Whether this converged is judged by the caller, from the true residual.
    Y, _ = cg(normal, gradient.ravel(), rtol=min(rtol, 0.01), atol=0.2, maxiter=_MOST_ITERATIONS)
    return Y.reshape(gradient.shape), iterations
