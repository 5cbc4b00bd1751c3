"""`pairs`: all rows that lie near each other."""

from typing import Any

import numpy as np

from .. import _core
from .._support.progress import progress
from ..data import Array, blocks
from .metrics import metric_named
from .requests import Found, checked_recall, range_request, too_many
from .scheme import Scheme

# The queries of one step, and so of the progress bar.
PAIRS_STEP = 8192


def pairs(
    X: Any,
    radius: float,
    *,
    metric: str = "euclidean",
    recall: float = _core.DEFAULT_RECALL,
    seed: int = 0,
    max_pairs: int = _core.MOST_RESULTS,
    threads: int | None = None,
) -> tuple[Array, Array, Array]:
    """Rows i < j that are at most `radius` apart, and their exact distances, in order of (i, j).

    Each such pair is found with a chance of at least `recall`. For cosine, a radius of 0.1 means a
    cosine of 0.9 or more; for inner products it is the least product. More than `max_pairs` pairs
    are refused: m identical rows alone make m (m - 1) / 2.

    Examples
    --------
    >>> jl.pairs([[0.0, 0.0], [9.0, 9.0], [0.0, 0.5]], radius=1)
    (array([0]), array([2]), array([0.5]))
    """
    scheme, rows = Scheme(metric_named(metric), seed=seed).rows(X)
    if not len(rows):
        raise ValueError("X has no rows to search")
    request = range_request(scheme.metric, radius, checked_recall(recall), max_pairs, threads)
    store, request, parts = scheme.store(rows, threads), request._replace(pairs_from=0), []
    step = min(PAIRS_STEP, blocks.rows_in_block(rows.row_size, blocks.LARGE))
    try:
        for span in progress(blocks.spans(0, len(rows), step), "pairs"):
            parts.append(store.search(rows.select(span), request))
            request = request.after(span.stop - span.start, parts[-1])
    except _core.TooManyResults:
        raise too_many(max_pairs) from None
    found = Found.joined(parts)
    first = found.owners()
    order = np.lexsort((found.rows, first))
    return first, found.rows[order], found.values[order].astype(rows.dtype, copy=False)
