"""`recall`: how many of the true nearest neighbours a search finds."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .._support.checks import integer, number
from ..data import Array, Rows
from ..pipeline import Preprocessing
from ..search.ids import Ids
from ..search.metrics import EUCLIDEAN, metric_named
from .scores import Comparison, Recall
from .searches import OwnIndex, Search, search_of
from .truth import GroundTruth, Queries


def recall(
    X: Any,
    queries: Any,
    p: Any,
    *,
    top: int = 10,
    candidates: int | None = None,
    slices: Any = None,
    metric: str | None = None,
    where: Any = None,
    among: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Any:
    """The `Recall` of a search of X, against exact search.

    Parameters
    ----------
    X
        The corpus. For an `Index`, None stands for its own rows.
    queries
        Vectors, with a label in `slices` for each; or a number of rows to take from X, chosen by
        `seed`, with a label for each row of X. Repeats count once. A query equal to a row of X is
        not its own neighbour, and a row as near as a true neighbour counts as one.
    p
        A map or an `Artifact`; an `Index`; a FAISS index of X; or the row numbers that were found,
        a line for each query. A dict of these, by name, gives a `Comparison`.
    candidates
        The rows that are reranked exactly. For a map the default is what it was tuned with, or
        10 x top; an `Index` decides for itself; other searches are judged on their first `top`.
    metric
        By default the search's own, else "euclidean".
    where, among
        Filters, as for `Index.search`. Without an `Index`, `among` lists rows of X.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((500, 8)) @ np.eye(8, 64)
    >>> jl.recall(X, 100, jl.Index(X)).recall > 0.99
    True
    """
    alpha, top = 1 - number("confidence", confidence, below=1), integer("top", top)
    if candidates is not None:
        candidates = integer(f"candidates for top={top}", candidates, top)
    named = p if isinstance(p, Mapping) else {None: p}
    if not named:
        raise ValueError("there is no search to judge")
    searches = {name: search_of(each, X, where, among) for name, each in named.items()}
    index = next((it for it in searches.values() if isinstance(it, OwnIndex)), None)
    if X is None:
        if index is None or not index.contents.scheme.rerank:
            raise ValueError("X is needed: only an Index that reranks has rows of its own")
        X = index.contents

    steps, rows = _shared_rows(searches, X)
    rows.require_measurable()
    if metric is None:
        own = (search.metric for search in ([index] if index else searches.values()))
        metric = next(filter(None, own), EUCLIDEAN.name)
    truth = GroundTruth(
        rows,
        Queries.of(steps, rows, queries, slices, seed),
        top,
        metric_named(metric),
        index.allowed(rows) if index else _listed_rows(rows, where, among),
        hold_out=not any(search.is_built for search in searches.values()),
    )
    found: dict[Hashable, Recall] = {
        name: search.judge(truth, candidates, alpha) for name, search in searches.items()
    }
    return Comparison(found) if isinstance(p, Mapping) else found[None]


def _shared_rows(searches: Mapping[Any, Search], X: Any) -> tuple[Preprocessing, Rows]:
    """All are judged by the same distances, so they must prepare the rows alike."""
    own = {name: search.steps for name, search in searches.items() if search.steps}
    if not own:
        return Preprocessing.fitted(X)
    (first, steps), *others = own.items()
    for name, other in others:
        is_alike = (other.hashing, other.normalize) == (steps.hashing, steps.normalize)
        if not (is_alike and np.array_equal(other.scale, steps.scale)):  # type: ignore[arg-type]
            raise ValueError(f"{first!r} and {name!r} hash, scale or normalise rows differently")
    return steps, steps.rows(X)


def _listed_rows(rows: Rows, where: Any, among: Any) -> Array | None:
    if where is not None:
        raise ValueError("where needs an Index with labels: list the rows of X in among instead")
    if among is None:
        return None
    if (listed := Ids.of(among, "among")).texts is not None:
        raise TypeError("without an Index, among must hold row numbers of X")
    return np.unique(Ids(range(len(rows))).find(listed)[1])
