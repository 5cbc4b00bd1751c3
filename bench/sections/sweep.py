"""Seeded random cases off the beaten track, each against the best peer for the same map.

JLSKETCH_SWEEP="seed cases" draws other cases; JLSKETCH_SWEEP_LOG=1 prints each one.
"""

import os
import statistics
import sys
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from jlsketch.maps import FAMILIES

from .. import harness
from ..checks import dense, normal, same
from ..harness import Figure, Race, seconds_per_call

TITLE = "Random sweep"
HADAMARD = ("srht", "fjlt", "rotation")
LAYOUTS = ("C", "Fortran", "strided", "csr", "csc", "coo")
MOST_ENTRIES = 1.6e7  # of a sparse map's matrix that is worth trying as a dense one


@dataclass(frozen=True)
class Case:
    family: str
    dtype: str
    layout: str
    axis: int
    adjoint: bool
    n: int
    d: int
    k: int

    @property
    def sparse(self):
        return self.layout.islower() and self.layout != "strided"

    @property
    def is_apart(self):
        """A Hadamard map transforms at least 256 dense values, whatever it is given."""
        return self.family in HADAMARD and (self.sparse or self.d < 100 or self.k < 32)

    def __str__(self):
        arrow = "<-" if self.adjoint else "->"
        sizes = f"{self.n} x {self.d} {arrow} {self.k}"
        return f"{self.family} {sizes}, {self.dtype}, {self.layout}, axis {self.axis}"

    def map(self):
        sizes = (self.d,) if self.family == "rotation" else (self.d, self.k)
        return FAMILIES[self.family](*sizes, seed=1)

    def input(self):
        width = self.k if self.adjoint else self.d
        shape = (width, self.n) if self.axis == 0 else (self.n, width)
        if self.sparse:
            density = min(0.05, 60 / width)
            return sp.random_array(
                shape, density=density, format=self.layout, dtype=self.dtype, rng=0
            )
        if self.layout == "strided":
            return normal(shape[0], 2 * shape[1]).astype(self.dtype)[:, ::2]
        return normal(*shape).astype(self.dtype, order=self.layout[0])


def draw(rng):
    """Sizes are log-uniform, within what the slowest peer finishes in a second or so."""

    def size(least, most):
        return round(least * (most / least) ** rng.random())

    while True:
        family, layout = str(rng.choice(list(FAMILIES))), str(rng.choice(LAYOUTS))
        dtype = str(rng.choice(["float16", "float32", "float64"]))
        n, d, k = size(1, 1e6), size(16, 1e7), size(8, 16384)
        k = d if family == "rotation" else k
        case = Case(family, dtype, layout, int(rng.integers(2)), bool(rng.integers(2)), n, d, k)
        entries = d * {"countsketch": 8, "sparsejl": 8 * k**0.5}.get(family, k)
        affordable = n * max(d, k) <= 3e7 and entries <= 1.5e8 and n * entries <= 3e10
        if affordable and not (case.sparse and dtype == "float16"):  # SciPy has none
            return case


def peers(case, p, x):
    """Ways to apply the same matrix, built beforehand."""
    dtype = np.result_type(x.dtype, np.float32)
    matrices = {}
    if case.family in ("sparsejl", "countsketch"):
        matrices["SciPy"] = p.to_sparse(dtype).tocsc()
    if not matrices or case.d * case.k <= MOST_ENTRIES:
        matrices["NumPy"] = p.to_dense(dtype)
    for name, a in matrices.items():
        w = a if case.adjoint else a.T
        w = w.tocsr() if sp.issparse(w) else np.ascontiguousarray(w)

        def apply(w=w):
            wide = x.astype(dtype, copy=False)
            return dense(w.T @ wide if case.axis == 0 else wide @ w)

        yield name, apply


def measure(case):
    """The ratio to the best peer, and our time over that of reading and writing the data once."""
    p, x = case.map(), case.input()
    apply = p.adjoint if case.adjoint else p.transform
    ours = lambda: apply(x, axis=case.axis)  # noqa: E731
    results = [
        harness.run_race(Race("", ours, name, peer, same, repeats=2))
        for name, peer in peers(case, p, x)
    ]
    seconds, _, ratio = min(results, key=lambda result: result[2])
    y = ours()
    read = np.ones((x.data.nbytes if case.sparse else x.nbytes) // 8 + 1, np.int64)
    floor = seconds_per_call(lambda: (read.max(), np.empty_like(y).fill(1)))
    if os.environ.get("JLSKETCH_SWEEP_LOG"):
        print(
            f"{ratio:8.2f}x {harness.duration(seconds):>9} {seconds / floor:7.1f} {case}",
            file=sys.stderr,
        )
    return ratio, seconds / floor


def growth(family, grow_width):
    """How much longer ten times the input takes. Both sizes are far past the cache."""
    times = []
    for factor in (1, 10):
        n, d = (256, 150_000 * factor) if grow_width else (40_000 * factor, 1000)
        x, p = np.ones((n, d), np.float32), Case(family, "", "", 1, False, n, d, 128).map()
        times.append(
            statistics.median(seconds_per_call(lambda p=p, x=x: p.transform(x)) for _ in range(3))
        )
    return times[1] / times[0]


def rows():
    seed, count = map(int, os.environ.get("JLSKETCH_SWEEP", "0 150").split())
    rng = np.random.default_rng(seed)
    results = {case: measure(case) for case in (draw(rng) for _ in range(count))}
    apart = [case for case in results if case.is_apart]
    main = [case for case in results if case not in apart]
    for name, cases, mean, least in [
        ("", main, 4, 0.9),
        ("Hadamard maps that are small, or on sparse input: ", apart, None, None),
    ]:
        if not cases:
            continue
        ratio = statistics.geometric_mean(results[case][0] for case in cases)
        yield Figure(
            f"{name}Geometric mean ratio to the best peer, {len(cases)} cases",
            ratio,
            "x",
            at_least=mean,
        )
        for case in sorted(cases, key=results.get)[:3]:
            yield Figure(f"{name}Among the worst: {case}", results[case][0], "x", at_least=least)
    slow = sum(results[case][0] < 0.9 for case in main)
    yield Figure("Cases under 0.9x", slow, f"of {len(main)}", at_most=0)
    over_floor = statistics.median(results[case][1] for case in main)
    yield Figure("Median time over one core's reading and writing the data once", over_floor, "x")
    for name, grow_width in [("rows", False), ("features", True)]:
        growths = {family: growth(family, grow_width) for family in FAMILIES}
        worst = max(growths, key=growths.get)
        yield Figure(
            f"Time for ten times the {name}, worst family ({worst})",
            growths[worst],
            "x",
            at_most=12,
        )
