"""Digests of format 1. Needs only NumPy, so it also checks wheels: `python tests/frozen.py`.

A line of the fixture is a spec, then the CRC-32 of the float32 and the float64 matrix, and, where
the format pins them, of the two results for `probe`. "fwht N" lines have only the results.
"codes D M BITS SEED" lines have the codes of `probe`, about the origin and about its first row.
"""

import datetime
import zlib
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "fixtures" / "format1"
PINNED = [line.split("\t") for line in (FOLDER / "digests.tsv").read_text().splitlines()]


def probe(width, dtype):
    scrambled = np.arange(19 * width, dtype=np.uint32) * np.uint32(2654435761)
    return (scrambled.view(np.int32) / 3).astype(dtype).reshape(19, width)


def rows():
    """The rows of the saved indexes and of the version 2 artifact."""
    return np.random.RandomState(0).randint(-99, 100, (200, 130)).astype(np.int8)


def index(name):
    import jlsketch as jl

    X, labels = rows(), {"third": np.arange(200) % 3}
    settings = {
        "codes": {"metric": "cosine", "ids": [f"é{i}" for i in range(200)], "seed": 7},
        "estimates": {"metric": "inner_product", "ids": 900 - np.arange(200), "rerank": False},
        "floats": {"p": jl.SRHT(130, 16, seed=7)},
    }[name]
    built = jl.Index(X, labels=labels, **settings)
    built.remove(built.search(X[5], 2)[0])
    new_id = {"codes": "new", "estimates": -1, "floats": None}[name]
    built.add(X[5] // 2, new_id, {"day": datetime.date(2027, 1, 4)})
    return built


def digest(array):
    return f"{zlib.crc32(array.tobytes()):08x}"


def digests(name, matrix, transform, width):
    """`matrix(dtype)` and `transform(x)` come from the implementation under test."""
    arrays = [] if name.startswith("fwht") else [matrix("f4") + 0, matrix("f8") + 0]
    if not any(family in name for family in ("gaussian", "rademacher", "achlioptas", "fjlt")):
        arrays += [transform(probe(width, dtype)) for dtype in ("f4", "f8")]
    return [digest(array) for array in arrays]


def digests_of_codes(name, encode):
    """`encode(x, seed, bits, m, centre)` comes from the implementation under test."""
    d, m, bits, seed = map(int, name.split()[1:])
    x = probe(d, "f8")
    return [digest(encode(x, seed, bits, m, centre)) for centre in (None, x[0])]


def digests_of_jlsketch(name, threads=None):
    import jlsketch as jl

    def encode(x, seed, bits, m, centre):
        q = jl.Quantizer(x.shape[1], seed=seed, bits=bits, n_components=m, center=centre)
        return q.encode(x, threads=threads)

    if name.startswith("codes"):
        return digests_of_codes(name, encode)
    if name.startswith("fwht"):
        return digests(name, None, lambda x: jl.fwht(x, threads=threads), int(name.split()[1]))
    p = jl.from_spec(name)
    return digests(name, p.to_dense, lambda x: p.transform(x, threads=threads), p.n_features)


if __name__ == "__main__":
    import jlsketch

    for name, *expected in PINNED:
        assert digests_of_jlsketch(name) == expected, name
    print(f"{len(PINNED)} pinned digests agree on {jlsketch.info()}")
