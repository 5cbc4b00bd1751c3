"""The leading right singular vectors of an operator, from block Krylov spaces of M.T @ M."""

from typing import NamedTuple

import numpy as np

from ..data import Array
from . import triangles
from .matrix import WIDEST_SWEPT, of_array
from .operators import Operator

# The blocks that the basis holds beyond the wanted vectors until a restart; fewer if it is long.
SPARE_BLOCKS, SPARE_LONG_BLOCKS, LONG = 12, 6, 2**15
MOST_STEPS = 300
MOST_ROUNDS, STEPS_A_ROUND = 60, 4
# Singular values within this many roundings of the largest are as good as they can be.
ROUNDINGS = 4


class Directions(NamedTuple):
    squares: Array  # of the singular values, falling
    V: Array


def not_converged(passes: int, error: float, tolerance: float) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(
        f"the singular values did not converge in {passes} iterations: their error is about "
        f"{error:.1e}, and the tolerance {tolerance:g}"
    )


def by_lanczos(
    M: Operator, rank: int, width: int, tolerance: float, most_steps: int, rng: np.random.Generator
) -> Directions:
    """Block Lanczos with full orthogonalisation and thick restarts (Wu and Simon, 2000).

    It keeps nothing as long as a column of M. Its squares are good only to the rounding of the
    largest. It returns `width` more of them than vectors, where it has those.
    """
    n = M.shape[1]
    spare = width * (SPARE_BLOCKS if n < LONG else SPARE_LONG_BLOCKS)
    capacity = min(n, rank + max(3 * rank, spare))
    basis, projected = np.empty((n, capacity), M.dtype), np.zeros((capacity, capacity))
    block = _new_directions(basis[:, :0], basis[:, :0], min(n, width), rng)
    size = coupled = 0  # in exact arithmetic, a product is orthogonal to the basis before `coupled`
    progress, error = _Progress(rank), 1.0
    for _ in range(most_steps):
        new = slice(size, size := size + block.shape[1])
        basis[:, new] = block
        product, shares = _without(basis[:, coupled:size], M.normal(block))
        projected[coupled:size, new], coupled = shares, new.start
        if size >= rank:
            squares, mixes = np.linalg.eigh(projected[:size, :size], UPLO="U")
            squares, mixes = squares[::-1], mixes[:, ::-1]
            last = mixes[new, :rank]
            residuals = np.sqrt(np.abs(np.sum(last * (gram_of(product) @ last), axis=0)))
            error = progress.error(squares[:rank], residuals, float(np.finfo(M.dtype).eps))
            if error <= tolerance or size == n:
                return Directions(
                    squares[: rank + width], of_array(basis[:, :size]).times(mixes[:, :rank])
                )
        block = _new_directions(product, basis[:, :size], min(width, n - size), rng)
        if size + block.shape[1] > capacity:
            kept = (rank + capacity) // 2 - width
            basis[:, :kept] = of_array(basis[:, :size]).times(mixes[:, :kept])
            size, coupled, projected[:] = kept, 0, 0
            projected[:kept, :kept] = np.diag(squares[:kept])
    raise not_converged(most_steps, error, tolerance)


class _Progress:
    """Estimates the largest relative error of the singular values, from their course so far."""

    def __init__(self, rank: int) -> None:
        self._squares, self._gain = np.zeros(rank), np.inf

    def error(self, squares: Array, residuals: Array, eps: float) -> float:
        noise = ROUNDINGS * eps * squares[0]
        sizes = 2 * np.maximum(squares, max(noise, np.finfo(float).tiny))
        gain = float(((squares - self._squares - noise) / sizes).max(initial=0))
        # What is left if the gains shrink geometrically. They may slow down, hence the margin.
        rate = min(0.9, gain / self._gain) if self._gain else 0.9
        left = gain * max(1, 2 * rate / (1 - rate))
        self._squares, self._gain = squares, gain
        return min(left, float(((residuals - noise) / sizes).max()))


def may_hide_repeats(squares: Array, rank: int, width: int) -> bool:
    """A block finds at most `width` copies of one value, so that many before a gap are suspect."""
    firsts, lasts, nexts = (squares[at:][: max(0, rank - width)] for at in (0, width - 1, width))
    return bool((firsts - lasts < lasts - nexts).any())


def by_restarts(
    M: Operator, start: Array, rank: int, tolerance: float, rng: np.random.Generator
) -> Array:
    """For singular values whose squares are lost beside the largest."""
    values, error = np.zeros(rank), 1.0
    for _ in range(MOST_ROUNDS):
        earlier, (values, start) = values, refined(M, start, STEPS_A_ROUND, rng)
        values, noise = values[:rank], ROUNDINGS * np.finfo(M.dtype).eps * values[0]
        gains = np.abs(values - earlier) - np.sqrt(M.shape[1]) * noise
        error = 40 * float((gains / np.maximum(values, np.finfo(float).tiny)).max(initial=0))
        if error <= tolerance:
            return start[:, :rank]
    raise not_converged(MOST_ROUNDS * STEPS_A_ROUND, error, tolerance)


def refined(M: Operator, start: Array, steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The best singular values and vectors within the Krylov space (Musco and Musco, 2015).

    They come from the space's image under M, so nothing is squared.
    """
    (n, width), block = start.shape, np.linalg.qr(start)[0]
    basis = block
    for _ in range(steps):
        if room := n - basis.shape[1]:
            product, _ = _without(basis, M.normal(block))
            block = _new_directions(product, basis, min(width, room), rng)
            basis = np.hstack([basis, block])
    image = M.times(basis)
    quick = triangles.by_cholesky(image)
    _, values, mixes = np.linalg.svd(quick.R if quick else triangles.by_householder(image))
    return values[:width], basis @ mixes[:width].T.astype(M.dtype)


def completed(Q: Array, count: int, rng: np.random.Generator) -> Array:
    """Orthonormal columns, with more added until there are `count`."""
    missing = count - Q.shape[1]
    return np.hstack([Q, _new_directions(Q[:, :0], Q, missing, rng)]) if missing else Q


def gram_of(block: Array) -> Array:
    is_narrow = block.shape[1] <= WIDEST_SWEPT
    gram = of_array(block).times_transposed(block) if is_narrow else block.T @ block
    return gram.astype(np.float64)


def _without(basis: Array, block: Array) -> tuple[Array, Array]:
    """What is left of `block` beside these orthonormal columns, and its shares of them."""
    if not basis.size:
        return block, np.empty((0, block.shape[1]))
    shares = of_array(basis).times_transposed(block)
    return of_array(basis).sweep(-shares, block, keep=True).Y, shares


def _new_directions(block: Array, basis: Array, count: int, rng: np.random.Generator) -> Array:
    """Orthonormal columns that span what `block` adds to `basis`, and then random ones."""
    if block.size:
        quick = triangles.of_gram(gram_of(block), block.dtype)
        block = of_array(block).times(quick.inverse) if quick else np.linalg.qr(block)[0]
        block, _ = _without(basis, block)
        # A direction that this projection shrinks was rounding noise inside the old span.
        squares, directions = np.linalg.eigh(gram_of(block))
        kept = np.flatnonzero(squares > 0.5)[::-1][:count]
        block = of_array(block).times(directions[:, kept] / np.sqrt(squares[kept]))
    if (missing := count - block.shape[1]) == 0:
        return block
    known = np.hstack([basis, block]) if block.size else basis
    fresh, _ = _without(known, rng.random((len(block), missing), block.dtype) - 0.5)
    fresh = _new_directions(fresh, known, missing, rng)
    return np.hstack([block, fresh]) if block.size else fresh
