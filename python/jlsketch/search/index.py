"""Search in the projected space, then rerank against the originals."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import integer
from .._rows import Array, Rows, as_matrix, squared_norms
from ..artifacts import Artifact, SearchSettings, as_artifact
from ..maps import Projection
from .distances import listed_distances, stored_like
from .faiss_scan import FaissScan
from .scan import Scan, ascending, query_blocks


@dataclass(frozen=True, eq=False)
class Searcher:
    """The two stages, for any reduction: `tune` also runs them on PCA and on no reduction."""

    originals: Rows
    reduce: Callable[[Rows], Any]
    scan: Scan | FaissScan
    cosine: bool

    def shortlist(self, queries: Rows, count: int) -> Array:
        """Each query's nearest rows after reduction, nearest first."""
        found = np.empty((len(queries), min(count, len(self.originals))), np.int64)
        for span in queries.spans(2**23, most=1024):
            reduced = self.reduce(queries.select(np.arange(span.start, span.stop)))
            found[span] = self.scan.nearest(reduced, found.shape[1])
        return found

    def search(self, queries: Rows, top: int, candidates: int) -> tuple[Array, Array]:
        dtype = np.result_type(self.originals.dtype, queries.dtype)
        rows, squares = np.empty((len(queries), top), np.int64), np.empty((len(queries), top))
        for span in query_blocks(queries, self.originals):
            batch = queries.select(np.arange(span.start, span.stop))
            listed = np.sort(self.shortlist(batch, candidates))  # disks like rising offsets
            block = stored_like(self.originals, batch.take(dtype=dtype))
            exact = listed_distances(self.originals, block, listed, cosine=self.cosine, dtype=dtype)
            exact[listed < 0] = np.inf
            rows[span], squares[span] = (part[:, :top] for part in ascending(listed, exact))
        return rows, (squares / 2 if self.cosine else np.sqrt(squares)).astype(dtype)


def searcher(originals: Rows, p: Projection, scan: Scan | FaissScan, *, cosine: bool) -> Searcher:
    return Searcher(originals, functools.partial(_reduce, p, cosine), scan, cosine)


def _reduce(p: Projection, cosine: bool, queries: Rows) -> Any:
    return Rows(queries.project(p), normalize=cosine).take()


def scan_of(projected: Array, *, cosine: bool) -> Scan:
    return Scan(Rows(projected, normalize=cosine, name="projected"), cosine=cosine)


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


def for_metric(artifact: Artifact, metric: str) -> Artifact:
    """The artifact whose rows are the ones that the metric compares."""
    return dataclasses.replace(artifact, normalize=True) if metric == "cosine" else artifact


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
        artifact = as_artifact(p, X)
        self.metric = resolve(artifact, metric).metric
        self._artifact = for_metric(artifact, self.metric)
        self.map = artifact.map
        cosine = self.metric == "cosine"
        originals = self._artifact.rows(X)
        if not len(originals):
            raise ValueError("X has no rows to search")

        faiss_scan = None
        if faiss_index is not None:
            faiss_scan = FaissScan(
                faiss_index, len(originals), self.map.n_components, cosine=cosine
            )
        self.projected: Array | None = None
        if projected is not None:
            self.projected = as_matrix(projected, "projected")
            _check_projections(self.projected, originals, self.map, cosine=cosine)
        elif faiss_scan is None or not faiss_index.ntotal:
            self.projected = originals.project(self.map, stored_type(artifact))

        if faiss_scan is not None and not faiss_index.ntotal:
            faiss_scan.fill(Rows(self.projected, normalize=cosine, name="projected"))
        scan = faiss_scan or scan_of(np.asarray(self.projected), cosine=cosine)
        self._searcher = searcher(originals, self.map, scan, cosine=cosine)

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
        batch = self._artifact.rows(queries, "queries")
        rows, distances = self._searcher.search(batch, settings.top, settings.candidates)
        return (rows[0], distances[0]) if self._artifact.is_vector(queries) else (rows, distances)

    def __len__(self) -> int:
        return len(self._searcher.originals)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} rows, {self.metric}, {self.map.spec!r}>"


def _check_projections(projected: Array, originals: Rows, p: Projection, *, cosine: bool) -> None:
    """Projects a few rows again: projections of another map would give silent nonsense."""
    if not isinstance(projected, np.ndarray) or projected.dtype.kind in "biu":
        raise TypeError(f"projected must be a dense array of floats, not of {projected.dtype}")
    if projected.shape != (shape := (len(originals), p.n_components)):
        raise ValueError(f"projected has shape {projected.shape}; X and the map give {shape}")
    sample = np.linspace(0, len(originals) - 1, 16, dtype=np.intp)
    fresh = Rows(originals.select(sample).project(p), normalize=cosine).take(dtype=np.float64)
    saved = Rows(projected, normalize=cosine, name="projected").take(sample, np.float64)
    # Loose enough for 16-bit floats, and for rows that the map nearly cancels.
    allowed = 1e-4 * squared_norms(fresh) + 1e-8 * squared_norms(fresh).mean()
    if (wrong := squared_norms(saved - fresh) > allowed).any():
        raise ValueError(
            f"row {sample[np.argmax(wrong)]} of projected is not that row of X under {p.spec!r}: "
            "it comes from another map, other data or another row order"
        )
