"""The default SRHT against a prebuilt matrix and a hand-made SRHT."""

import fht_cpu
import numpy as np

import jlsketch as jl

from ..checks import keeps_energy, normal, same
from ..harness import Figure, Race, extra_megabytes

TITLE = "SRHT"


def one_round_in_numpy(d, k):
    width = 1 << (d - 1).bit_length()
    rng = np.random.default_rng(0)
    signs = rng.choice(np.float32([-1, 1]), d) / np.float32(np.sqrt(k))
    samples = np.sort(rng.choice(width, k, replace=False))

    def transform(x):
        padded = (np.empty if width == d else np.zeros)((*x.shape[:-1], width), np.float32)
        np.multiply(x, signs, out=padded[..., :d])
        return fht_cpu.fht(padded).take(samples, axis=-1)

    return transform


def batch_rows(n, d, k, target):
    x, p = normal(n, d), jl.SRHT(d, k, seed=0)
    w, by_hand = np.ascontiguousarray(p.to_dense(np.float32).T), one_round_in_numpy(d, k)
    job, ours = f"SRHT, {n} x {d} -> {k}", lambda: p.transform(x)
    yield Race(job, ours, "`X @ W`", lambda: x @ w, same, target)
    yield Race(job, ours, "NumPy + fht-cpu", lambda: by_hand(x), keeps_energy(x, (n, k)), 3.5)


def rows():
    shapes = [(8192, 4096, 512, 20), (16384, 1536, 256, 6), (32768, 768, 128, 3.5)]
    for shape in shapes:
        yield from batch_rows(*shape)

    x, p = normal(1, 4096), jl.SRHT(4096, 512, seed=0)
    by_hand = one_round_in_numpy(4096, 512)
    job, ours = "SRHT, one vector, 4096 -> 512", lambda: p.transform(x)
    w, check = np.ascontiguousarray(p.to_dense(np.float32).T), keeps_energy(x, (1, 512))
    yield Race(job, ours, "`x @ W`", lambda: x @ w, same)
    yield Race(job, ours, "NumPy + fht-cpu", lambda: by_hand(x), check)

    for name, array in [
        ("float32", "np.ones((n, d), 'f4')"),
        ("float16", "np.ones((n, d), 'f2')"),
        ("strided", "np.ones((n, 2 * d), 'f4')[:, ::2]"),
        ("Fortran order", "np.ones((n, d), 'f4', 'F')"),
    ]:
        most = max(
            extra_megabytes(
                f"n, d = {n}, {d}; x = {array}", f"result = jl.SRHT(d, {k}, seed=0).transform(x)"
            )
            for n, d, k, _ in shapes
        )
        yield Figure(f"Extra memory, {name}, most of the three batches", most, "MB", at_most=16)
