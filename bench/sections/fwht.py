"""`fwht` against fht-cpu."""

import warnings

import fht_cpu
import numpy as np

import jlsketch as jl

from ..checks import normal, same
from ..harness import Mean, Race

TITLE = "Walsh-Hadamard transform"
SHAPES = [(2**e,) for e in range(6, 25, 2)] + [(256, 64), (64, 1024), (65536, 256), (4096, 4096)]


def race(shape, dtype, in_place, axis=-1, **options):
    x = normal(*shape, dtype=dtype)
    size = f"2^{shape[0].bit_length() - 1}" if len(shape) == 1 else f"{shape[0]} x {shape[1]}"
    job = f"{size}{', axis 0' * (axis == 0)}, {x.dtype}, {'in place' if in_place else 'new array'}"
    if not in_place:
        ours, peer = lambda: jl.fwht(x, axis=axis), lambda: fht_cpu.fht(x, axis, inplace=False)
        return Race(job, ours, "fht-cpu", peer, same, repeats=3, **options)
    # Repeated calls overflow these to NaN, which costs SIMD arithmetic nothing.
    mine, theirs = x.copy(), x.copy()
    ours, peer = lambda: jl.fwht(mine, axis=axis, out=mine), lambda: fht_cpu.fht(theirs, axis)
    return Race(job, ours, "fht-cpu", peer, same, repeats=3, **options)


def rows():
    warnings.filterwarnings("ignore", "Array is not F-contiguous")
    for shape in SHAPES:
        for dtype in (np.float32, np.float64):
            for in_place in (True, False):
                yield race(shape, dtype, in_place, target=1.3, mean="all lengths and batches")
    yield Mean("all lengths and batches", 2)
    for in_place in (True, False):
        yield race((4096, 4096), np.float32, in_place, axis=0, target=20)
