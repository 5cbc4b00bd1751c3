"""The map of vectors whose features lie in several arrays, side by side."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..data import Array
from .projection import Projection

# A band is the work of one thread. Its width is fixed, so the threads never change the rounding.
_BAND = 2**18


def transform_pieces(p: Projection, arrays: Sequence[Array], threads: int) -> Array:
    """`p.transform(np.concatenate(arrays, -1), check_finite=False)`, within rounding."""
    block = int(p.params.get("block_size", 1))
    bands = list(_bands(arrays, max(_BAND, block)))

    def add_up(threads: int, band: tuple[int, list[Array]]) -> Array:
        start, total = band[0], None
        for piece in _recut(band[1], block, 2 * p.n_components):
            share = p.transform(piece, start=start, threads=threads, check_finite=False)
            total = share if total is None else np.add(total, share, out=total)
            start += piece.shape[-1]
        assert total is not None
        return total

    with np.errstate(all="ignore"):
        if threads == 1 or len(bands) < 4 * threads:
            return functools.reduce(np.add, (add_up(threads, band) for band in bands))
        quiet = functools.partial(np.seterr, all="ignore")
        with ThreadPoolExecutor(threads, initializer=quiet) as pool:
            return functools.reduce(np.add, pool.map(functools.partial(add_up, 1), bands))


def _bands(arrays: Sequence[Array], width: int) -> Iterator[tuple[int, list[Array]]]:
    """For each range of `width` features: the first, and the views that hold them."""
    views: list[Array] = []
    start, room = 0, width
    for array in arrays:
        while array.shape[-1] >= room:
            yield start, [*views, array[..., :room]]
            array, start, room, views = array[..., room:], start + width, width, []
        if array.shape[-1]:
            views.append(array)
            room -= array.shape[-1]
    if views:
        yield start, views


def _recut(arrays: Sequence[Array], block: int, shortest: int) -> Iterator[Array]:
    """The same features in pieces whose shares are cheap, copying only short runs of them.

    A share costs a pass over the result, and a whole transform of each SRHT block that it touches.
    """
    waiting: list[Array] = []
    start = 0
    for array in arrays:
        width = array.shape[-1]
        head, tail = min(-start % block, width), max(0, width - (start + width) % block)
        start += width
        if tail - head >= shortest:
            if waiting or head:
                yield np.concatenate([*waiting, array[..., :head]], -1)
            yield array[..., head:tail]
            waiting, array = [], array[..., tail:]
        if array.shape[-1]:
            waiting.append(array)
    if waiting:
        yield np.concatenate(waiting, -1)
