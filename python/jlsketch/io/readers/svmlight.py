"""Reads svmlight, whose files say neither how wide they are nor whether indices start at 0 or 1."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from .columns import refuse_column_options
from .reading import Reading
from .vectors import MatrixVectors, Vectors, opened

# A saved map remembers the first index by naming its features "0", "1", ... or "1", "2", ...
MOST_NAMED = 2**21
_PIECE_BYTES = 2**18


def read(path: Path, reading: Reading, notes: list[str]) -> Vectors:
    refuse_column_options(reading)
    X, label, qid = _load(path)
    lowest, highest = (int(X.indices.min()), int(X.indices.max())) if X.nnz else (1, 0)
    first = _first_index(reading, lowest, highest)
    width = reading.width or highest + 1 - first
    if lowest < first or highest >= first + width:
        raise ValueError(
            f"index {lowest if lowest < first else highest} is outside the features {first} to "
            f"{first + width - 1}; make the map with --first-index and --width to cover it"
        )
    if len(qid) not in (0, len(label)):
        raise ValueError(f"only {len(qid)} of {len(label)} rows have a qid")
    matrix: Any = sp.csr_array((X.data, X.indices - first, X.indptr), shape=(len(label), width))
    labels = {"label": label} | ({"qid": qid} if len(qid) else {})
    names = list(map(str, range(first, first + width))) if width <= MOST_NAMED else None
    return MatrixVectors(path, matrix, labels, names)


def _load(path: Path) -> tuple[Any, Any, Any]:
    # In pieces, because scikit-learn takes time quadratic in the number of rows with a qid.
    pieces = []
    with opened(path, "rb") as file:
        while lines := file.readlines(_PIECE_BYTES):
            text = io.BytesIO(b"".join(lines))
            pieces.append(load_svmlight_file(text, zero_based=True, query_id=True))
    matrices, labels, qids = zip(*pieces, strict=True)
    width = max(matrix.shape[1] for matrix in matrices)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], width)
    return sp.vstack(matrices, "csr"), np.concatenate(labels), np.concatenate(qids)


def _first_index(reading: Reading, lowest: int, highest: int) -> int:
    if reading.first_index is not None:
        return reading.first_index
    if reading.names and reading.names[0] in ("0", "1"):
        return int(reading.names[0])
    if lowest == 0:
        return 0
    if reading.width is None or highest >= reading.width:
        return 1
    raise ValueError(
        f"indices {lowest} to {highest} fit {reading.width} features counted from 0 or from 1: "
        "give --first-index"
    )
