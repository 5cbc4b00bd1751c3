"""Every family on the same real data, for choosing among them."""

import numpy as np
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d

import jlsketch as jl

from ..checks import keeps_energy, same
from ..harness import Figure, Race
from .sparse import D, zipf_matrix

TITLE = "The families side by side"
FAMILIES = jl.SRHT, jl.FJLT, jl.CountSketch, jl.SparseJL, jl.Rademacher, jl.Achlioptas, jl.Gaussian


def rows():
    photos = [photo.mean(axis=2, dtype=np.float32) for photo in load_sample_images().images]
    patches = [extract_patches_2d(p, (64, 64), max_patches=1000, random_state=0) for p in photos]
    x = np.concatenate(patches).reshape(-1, 4096)
    inputs = {"2,000 photo patches": x, "2,000 sparse rows": zipf_matrix()[:2000]}

    for name, batch in {"2,000 photo patches": x, "one patch": x[0]}.items():
        for family in FAMILIES:
            p = family(4096, 512, seed=0)
            w = np.ascontiguousarray(p.to_dense(np.float32).T)
            ours, peer = lambda p=p, x=batch: p.transform(x), lambda w=w, x=batch: x @ w
            yield Race(
                f"{family.__name__}, {name}, 4096 -> 512", ours, "`X @ W`", peer, same, repeats=3
            )

    sparse = inputs["2,000 sparse rows"]
    gaussian = jl.Gaussian(D, 512, seed=0)
    for family in FAMILIES[:-1]:
        p = family(D, 512, seed=0)
        job, ours = (
            f"{family.__name__}, 2,000 sparse rows, 2^20 -> 512",
            lambda p=p: p.transform(sparse),
        )
        yield Race(
            job,
            ours,
            "our Gaussian",
            lambda: gaussian.transform(sparse),
            keeps_energy(sparse, (sparse.shape[0], 512)),
            repeats=3,
        )

    for name, data in inputs.items():
        for family in FAMILIES:
            audits = [jl.audit(data, family(data.shape[1], 512, seed=seed)) for seed in range(3)]
            rms = np.mean([audit.rms_distortion for audit in audits])
            worst = np.mean([audit.max_distortion for audit in audits])
            yield Figure(
                f"{family.__name__}, {name}: worst pair of all, mean of 3 seeds",
                worst,
                f"(RMS {rms:.3f})",
            )
