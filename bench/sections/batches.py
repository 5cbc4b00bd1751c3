"""The dense maps at every batch size, against a prebuilt matrix."""

import jlsketch as jl

from ..harness import Figure, run_race
from .dense import against_product

TITLE = "Dense maps by batch size"
BATCHES = (1, 2, 3, 5, 8, 15, 16, 33, 100, 1000)


def rows():
    for d, k in [(4096, 32), (768, 128), (4096, 512), (2048, 4096)]:
        for family in (jl.Gaussian, jl.Rademacher, jl.Achlioptas):
            races = {n: against_product(family, n, d, k, repeats=3) for n in BATCHES}
            ratios = {n: run_race(race)[2] for n, race in races.items()}
            worst = min(ratios, key=ratios.get)
            job = f"{family.__name__}, {d} -> {k}: worst ratio to `X @ W`, at n = {worst}"
            yield Figure(job, ratios[worst], "x", at_least=0.9)
