"""`Quantizer.encode` and `pairs`, and the memory that building an index takes."""

import functools

import numpy as np
import turbovec
from rabitqlib import quant

import jlsketch as jl

from .. import datasets
from ..harness import Figure, Race, extra_megabytes

TITLE = "Encoding, and near pairs"


def by_rabitqlib(centred, bits, rotator, work):
    """Complete codes, with their factors. It is spared the centring, which it leaves to NumPy."""
    rotated = rotator.rotate(centred, out=work)
    levels = quant.quantize(rotated, nbits=bits, fast_quantization=True)
    return quant.pack_codes(levels, nbits=bits), quant.code_factors(
        rotated, levels, nbits=bits, metric="l2"
    )


def by_turbovec(X, bits):
    index = turbovec.TurboQuantIndex(dim=X.shape[1], bit_width=bits)
    index.add(X)
    return index


def encoding(name, count):
    X = datasets.load(name)[:count].copy()
    d, center = X.shape[1], X.mean(axis=0)
    rotator = quant.Rotator(d, seed=0)
    work = np.empty((count, rotator.padded_dim), np.float32)
    for bits, target in [(1, 3), (4, 2)]:
        quantizer = jl.Quantizer(d, seed=0, bits=bits, center=center)

        def check(codes, theirs, quantizer=quantizer):
            error = np.linalg.norm(quantizer.decode(codes[:99]) - X[:99])
            assert error < 0.62 / quantizer.bits * np.linalg.norm(X[:99] - center)
            assert len(theirs[0] if isinstance(theirs, tuple) else theirs) == count

        peers = {"rabitqlib": functools.partial(by_rabitqlib, X - center, bits, rotator, work)}
        if bits > 1:
            peers["turbovec"] = functools.partial(by_turbovec, X, bits)
        for peer_name, peer in peers.items():
            job = f"`encode` {count:,} x {d}, bits={bits}"
            yield Race(job, functools.partial(quantizer.encode, X), peer_name, peer, check, target)


def half_gram(X, least):
    found = []
    for first in range(0, len(X), 1024):
        products = X[first : first + 1024] @ X[first:].T
        i, j = np.divmod(np.flatnonzero(products >= least), products.shape[1])
        found.append(first + np.stack([i, j])[:, i < j])
    return np.concatenate(found, axis=1)


def rows():
    yield from encoding("mbert", 32768)
    yield from encoding("glosses", 65536)
    load = f"X = np.load({str(datasets.FOLDER / 'tokens.npy')!r}); jl.Index(X[:9])"
    megabytes = extra_megabytes(load, "result = jl.Index(X)")
    yield Figure(
        "Building an index of tokens: memory beyond its codes", megabytes, "MB", at_most=64
    )

    X = datasets.load("glosses")[:60_000]

    def check(ours, exact):
        found, true = (set(zip(*pair[:2], strict=True)) for pair in (ours, exact))
        assert len(found & true) >= 0.99 * max(len(true), len(found))

    yield Race(
        "`pairs` of 60,000 glosses at cosine 0.9",
        lambda: jl.pairs(X, 0.1, metric="cosine"),
        "half a Gram matrix in NumPy",
        lambda: half_gram(X, 0.9),
        check,
        target=10,
        repeats=2,
    )
