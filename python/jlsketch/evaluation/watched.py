"""What `monitor` holds new rows against: an artifact's baseline, or the rows of an index."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Rows
from ..data.labels import as_slices
from ..maps import Projection
from ..pipeline import Artifact, Baseline, Preprocessing, SearchSettings, Statistics
from ..search.index import Index, frozen
from . import drift, neighbours
from .distortion import NoPairsError, audit_rows
from .scores import Recall
from .truth import Queries

AUDITED_ROWS = 1500


@dataclass(frozen=True, eq=False)
class Watched:
    name: str
    searcher: Artifact | Index
    steps: Preprocessing
    corpus: Any  # what is searched, if it is known
    map: Projection | None
    baseline: Baseline | None
    statistics: Statistics | None
    without_statistics: str  # what it would take to have them
    top: int
    recall: float | None
    slice_recall: float | None

    def search(
        self, batch: Rows, queries: Any, slices: Any, confidence: float, seed: int
    ) -> tuple[Recall | None, str | None]:
        """The recall, if it can be measured; and what it lacks to be trusted, if anything."""
        is_count, corpus, lack = isinstance(queries, numbers.Number), self.corpus, None
        if self.slice_recall and slices is not None:  # the slices' bounds share the chance of error
            labels = as_slices(slices, len(slices), "queries")
            confidence = 1 - (1 - confidence) / (1 + len(labels.labels if labels else ()))
        if corpus is not None and is_count:
            asked = Queries.of(self.steps, batch, queries, slices, seed)
            queries, own = asked.rows.stored(), asked.slices
            slices = own and [own.labels[code] for code in own.codes]
        elif corpus is None:
            if isinstance(self.searcher, Index):
                return None, "an index without its rows needs corpus= to measure recall"
            corpus, needed = batch.matrix, self._rows_tuned_on()
            if len(batch) < needed:
                lack = (
                    f"recall among {len(batch):,} rows says little of a corpus of {needed:,}: "
                    "pass that as corpus="
                )
            if len(batch) - (queries if is_count else 0) <= self.top:
                return None, lack or f"there are too few rows to find {self.top}: pass corpus="
        settings = {"top": self.top, "slices": slices, "confidence": confidence, "seed": seed}
        return neighbours.recall(corpus, queries, self.searcher, **settings), lack

    def _rows_tuned_on(self) -> int:
        assert isinstance(self.searcher, Artifact)
        assert self.baseline
        tuned = self.searcher.search
        known = self.statistics.n_rows if self.statistics else self.baseline.n_points
        return (tuned and tuned.n_rows) or known


def watched(subject: Any, corpus: Any, seed: int) -> Watched:
    if isinstance(subject, Index):
        return _of_index(subject, corpus, seed)
    if not isinstance(subject, Artifact):
        raise TypeError(
            f"monitor takes an Artifact with a baseline, or an Index, not {type(subject).__name__}"
        )
    renewal = "artifact.with_baseline(jlsketch.audit(X, artifact))"
    if subject.baseline is None:
        raise ValueError(f"the artifact has no baseline: take one from tune, or from {renewal}")
    statistics, tuned = subject.baseline.statistics, subject.search or SearchSettings()
    if statistics is None and corpus is not None:
        corpus = (rows := subject.rows(corpus, "corpus")).matrix
        rows.require_measurable()
        statistics = drift.summarize(rows, seed)
    return Watched(
        "the artifact",
        subject,
        subject.preprocessing,
        corpus,
        subject.map,
        subject.baseline,
        statistics,
        "the baseline has no statistics of the data, as in version 1 artifacts, so a change of the "
        f"data cannot show: pass the old rows as corpus=, or renew it by {renewal}",
        tuned.top,
        tuned.recall,
        tuned.slice_recall,
    )


def _of_index(live: Index, corpus: Any, seed: int) -> Watched:
    index, contents = frozen(live)
    artifact, baseline, statistics = contents.scheme.artifact, None, None
    if corpus is None and contents.scheme.rerank:
        corpus = contents
    if corpus is not None:
        corpus = (rows := contents.steps.rows(corpus, "corpus")).matrix
        statistics = drift.summarize(rows, seed)
        if artifact:
            baseline = artifact.baseline or _audited(rows, artifact.map, seed)
    tuned = (artifact and artifact.search) or SearchSettings()
    return Watched(
        "the index",
        index,
        contents.steps,
        corpus,
        index.map,
        baseline,
        statistics,
        "the index has no rows to compare with, but for zeros or codes: pass them as corpus=",
        tuned.top,
        contents.scheme.recall or tuned.recall or index.settings()["recall"],
        tuned.slice_recall,
    )


def _audited(rows: Rows, p: Projection, seed: int) -> Baseline | None:
    chosen = np.random.default_rng(seed).choice(len(rows), min(len(rows), AUDITED_ROWS), False)
    try:
        return audit_rows(rows.on(rows.stored(np.sort(chosen))), p).baseline
    except NoPairsError:
        return None
