"""Least squares to full accuracy from a preconditioner, by iterative refinement.

Each round solves for a correction from the true residual. One round alone loses accuracy on
ill-conditioned problems; a second restores it (Epperly, Meier and Nakatsukasa, 2024).
"""

import math
from typing import NamedTuple

import numpy as np

from ..data import Array
from . import blas
from .matrix import MARGIN, DataMatrix
from .preconditioners import EXACT_ENOUGH, SKETCH_FAILED, Preconditioner
from .tall import EPS, column_norms

MOST_ROUNDS = 8


class Found(NamedTuple):
    X: Array
    residual_norms: Array
    rank: int | None
    iterations: int = 0


@blas.serial()
def solve_tall(M: DataMatrix, B: Array, ridge: float, start: Preconditioner) -> Found:
    P, scales, X, sizes = start.P, start.scales[:, None], start.first_x, column_norms(B)
    if X is None:
        X = P @ (P.T @ M.times_transposed(B))
    condition, iterations = start.condition, 0
    for done in range(MOST_ROUNDS + 1):
        _, gradient, squares = M.sweep(-X, B, back=True)
        gradient, norms = P.T @ (gradient - ridge * X), np.sqrt(squares)
        errors = np.linalg.norm(gradient, axis=0)  # about |M (x - solution)|
        # Merely storing x and b in float64 leaves an error of this size, so it is the aim.
        goals = EPS * (np.linalg.norm(scales * X, axis=0) + np.where(sizes > 0, sizes, 1))
        # The gradient is rounded too, which hides errors under this. After two rounds it will do.
        noise = goals + EPS * condition * norms
        if done == MOST_ROUNDS:
            noise *= math.sqrt(len(B))  # long sums of ordered data round this badly
        is_done = np.all(errors <= 2 * (goals if done < 2 else noise))
        if start.defect < EXACT_ENOUGH:
            # The step is free, and no pass is needed to see that a small one did its work.
            X, iterations = X + P @ gradient, iterations + 1
            is_done |= np.all(MARGIN * start.defect * errors <= goals) & np.all(
                errors <= 1e-9 * norms
            )
        elif not is_done and done < MOST_ROUNDS:
            step, products = start.solve(M, ridge, gradient / goals)
            X, iterations = X + P @ (step * goals), iterations + products
        if is_done:
            return Found(X, norms, P.shape[1], iterations)
    raise _not_converged(iterations)


@blas.serial()
def solve_wide(M: DataMatrix, B: Array, ridge: float, start: Preconditioner) -> Found:
    """x = M.T y, where (M M.T + ridge) y = b. `start` is for M.T."""
    P, condition, iterations = start.P, start.condition, 0
    X, Y, residuals = np.zeros((M.shape[1], B.shape[1])), np.zeros(B.shape), B
    for done in range(MOST_ROUNDS + 1):
        gradient = P.T @ (residuals - ridge * Y)
        errors = column_norms(gradient)  # about |x - solution|
        sizes = np.hypot(column_norms(X), math.sqrt(ridge) * column_norms(Y)) + errors
        goals = EPS * np.where(sizes > 0, sizes, 1)
        noise = condition * goals + EPS * column_norms(np.abs(P.T) @ np.abs(B))
        if done == MOST_ROUNDS:
            noise *= math.sqrt(len(X))
        if np.all(errors <= 2 * (goals if done < 2 else noise)):
            return Found(X, column_norms(residuals), P.shape[1], iterations)
        if done < MOST_ROUNDS:
            step, products = start.solve(M.T, ridge, gradient / goals)
            change, iterations = P @ (step * goals), iterations + max(1, products)
            X, Y = X + M.times_transposed(change), Y + change
            residuals = B - M.times(X)
    raise _not_converged(iterations)


def _not_converged(iterations: int) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(f"no convergence in {iterations} iterations; {SKETCH_FAILED}")
