"""Digests of format 1. Needs only NumPy, so it also checks wheels: `python tests/frozen.py`.

A line of the fixture is a spec, then the CRC-32 of the float32 and the float64 matrix, and, where
the format pins them, of the two results for `probe`. "fwht N" lines have only the results.
"""

import zlib
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "fixtures" / "format1"
PINNED = [line.split("\t") for line in (FOLDER / "digests.tsv").read_text().splitlines()]


def probe(width, dtype):
    scrambled = np.arange(19 * width, dtype=np.uint32) * np.uint32(2654435761)
    return (scrambled.view(np.int32) / 3).astype(dtype).reshape(19, width)


def digest(array):
    return f"{zlib.crc32(array.tobytes()):08x}"


def digests(name, matrix, transform, width):
    """`matrix(dtype)` and `transform(x)` come from the implementation under test."""
    arrays = [] if name.startswith("fwht") else [matrix("f4") + 0, matrix("f8") + 0]
    if not any(family in name for family in ("gaussian", "rademacher", "achlioptas", "fjlt")):
        arrays += [transform(probe(width, dtype)) for dtype in ("f4", "f8")]
    return [digest(array) for array in arrays]


def digests_of_jlsketch(name, threads=None):
    import jlsketch as jl

    if name.startswith("fwht"):
        return digests(name, None, lambda x: jl.fwht(x, threads=threads), int(name.split()[1]))
    p = jl.from_spec(name)
    return digests(name, p.to_dense, lambda x: p.transform(x, threads=threads), p.n_features)


if __name__ == "__main__":
    import jlsketch

    for name, *expected in PINNED:
        assert digests_of_jlsketch(name) == expected, name
    print(f"{len(PINNED)} pinned maps agree on {jlsketch.info()}")
