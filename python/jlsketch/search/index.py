"""Search in the projected space, then rerank against the originals."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.checks import integer
from ..data import Array, Rows, as_rows
from ..data.rows import squared_norms
from ..maps import Projection
from ..pipeline import Artifact, SearchSettings, as_artifact, project, project_as
from .distances import listed_distances
from .exact import ascending, query_blocks
from .metrics import Metric, metric_named
from .stores.base import Store
from .stores.faiss import FaissStore
from .stores.floats import FloatStore


@dataclass(frozen=True, eq=False)
class Searcher:
    """The two stages, for any store: `tune` also runs them on PCA and on no reduction."""

    originals: Rows
    store: Store
    metric: Metric

    def shortlist(self, queries: Rows, count: int) -> Array:
        """Each query's nearest rows after reduction, nearest first."""
        found = np.empty((len(queries), min(count, len(self.originals))), np.int64)
        for span in query_blocks(queries, self.originals):
            found[span] = self.store.shortlist(queries.select(span), found.shape[1])
        return found

    def search(self, queries: Rows, top: int, candidates: int) -> tuple[Array, Array]:
        dtype = np.result_type(self.originals.dtype, queries.dtype)
        rows, squares = np.empty((len(queries), top), np.int64), np.empty((len(queries), top))
        for span in query_blocks(queries, self.originals):
            batch = queries.select(span)
            listed = np.sort(self.shortlist(batch, candidates))  # disks like rising offsets
            block = self.originals.like(batch.take(dtype=dtype))
            exact = listed_distances(self.originals, block, listed, self.metric, dtype)
            exact[listed < 0] = np.inf
            rows[span], squares[span] = (part[:, :top] for part in ascending(listed, exact))
        return rows, self.metric.values(squares).astype(dtype)


def float_store(projected: Array, p: Projection, metric: Metric) -> FloatStore:
    return FloatStore(Rows(projected, "projected"), functools.partial(project, p=p), metric)


def resolve(
    artifact: Artifact, metric: str | None, top: int = 10, candidates: int | None = None
) -> SearchSettings:
    """The settings given, with the gaps filled from those the artifact was tuned with."""
    tuned = artifact.search or SearchSettings()
    top = integer("top", top)
    if candidates is None and artifact.search is None:
        candidates = 10 * top
    elif candidates is None:  # for a longer list, as many candidates a neighbour as were tuned
        candidates = max(tuned.candidates, top * tuned.candidates // tuned.top)
    metric = tuned.metric if metric is None else metric
    return dataclasses.replace(tuned, metric=metric, top=top, candidates=candidates)


def stored_type(artifact: Artifact) -> str | None:
    """The type that the artifact's projections were tuned to be kept in, if any."""
    return artifact.search.dtype if artifact.search else None


class Index:
    """Nearest-neighbour search over the rows of X, through a map or an `Artifact`.

    X may be dense, sparse, a DataFrame or a memmap. It is not copied, so must not change, and a
    search reads only its candidates' rows.

    metric: "euclidean" or "cosine"; by default the artifact's, else Euclidean.
    projected: the saved `projected` of an earlier index, in any float type, perhaps a memmap.
    faiss_index: does the projected search. An empty one is trained and filled; one that already
        holds the projections is used as it is.
    """

    def __init__(
        self,
        X: Any,
        p: Projection | Artifact,
        *,
        metric: str | None = None,
        projected: Any = None,
        faiss_index: Any = None,
    ) -> None:
        self._artifact = artifact = as_artifact(p, X)
        self.metric = resolve(artifact, metric).metric
        self.map, chosen = artifact.map, metric_named(self.metric)
        originals = chosen.prepare(artifact.rows(X))
        if not len(originals):
            raise ValueError("X has no rows to search")

        faiss = None
        if faiss_index is not None:
            faiss = FaissStore(faiss_index, len(originals), self.map, chosen)
        self.projected: Array | None = None
        if projected is not None:
            self.projected = as_rows(projected, "projected").stored()
            _check_projections(self.projected, originals, self.map, chosen)
        elif faiss is None or not faiss_index.ntotal:
            self.projected = project_as(originals, self.map, stored_type(artifact))

        if faiss is not None and not faiss_index.ntotal:
            faiss.fill(chosen.prepare(Rows(self.projected, "projected")))
        store = faiss or float_store(np.asarray(self.projected), self.map, chosen)
        self._searcher = Searcher(originals, store, chosen)

    def search(
        self, queries: Any, top: int = 10, candidates: int | None = None
    ) -> tuple[Array, Array]:
        """The nearest rows and their exact distances, ascending, each of shape (queries, top).

        One vector gives two vectors. `candidates`, the number of rows reranked, defaults to what
        the artifact was tuned with, else to 10 x top. Where a FAISS index finds too few, the row
        is -1 and the distance infinite.
        """
        settings = resolve(self._artifact, self.metric, top, candidates)
        if settings.top > len(self):
            raise ValueError(f"top is {settings.top}, but the index has only {len(self)} rows")
        batch = self._searcher.metric.prepare(self._artifact.rows(queries, "queries"))
        rows, distances = self._searcher.search(batch, settings.top, settings.candidates)
        return (rows[0], distances[0]) if batch.is_vector else (rows, distances)

    def __len__(self) -> int:
        return len(self._searcher.originals)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} rows, {self.metric}, {self.map.spec!r}>"


def _check_projections(projected: Array, originals: Rows, p: Projection, metric: Metric) -> None:
    """Projects a few rows again: projections of another map would give silent nonsense."""
    if not isinstance(projected, np.ndarray) or projected.dtype.kind in "biu":
        raise TypeError(f"projected must be a dense array of floats, not of {projected.dtype}")
    if projected.shape != (shape := (len(originals), p.n_components)):
        raise ValueError(f"projected has shape {projected.shape}; X and the map give {shape}")
    sample = np.linspace(0, len(originals) - 1, 16, dtype=np.intp)
    fresh = metric.prepare(Rows(project(originals.select(sample), p))).take(dtype=np.float64)
    saved = metric.prepare(Rows(projected, "projected")).take(sample, np.float64)
    # Loose enough for 16-bit floats, and for rows that the map nearly cancels.
    allowed = 1e-4 * squared_norms(fresh) + 1e-8 * squared_norms(fresh).mean()
    if (wrong := squared_norms(saved - fresh) > allowed).any():
        raise ValueError(
            f"row {sample[np.argmax(wrong)]} of projected is not that row of X under {p.spec!r}: "
            "it comes from another map, other data or another row order"
        )
