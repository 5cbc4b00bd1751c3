"""`monitor`: whether a map still holds on new data."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.checks import number
from .._support.results import Result
from ..data import Rows
from ..data.rows import squared_norms
from ..maps import Projection
from ..pipeline import Artifact, SearchSettings
from . import neighbours
from .confidence import upper_bound
from .distortion import Audit, audit_rows
from .limits import Check, check
from .neighbours import Recall, Score

FALSE_ALARM = 0.01  # the chance that a recall which meets its targets is reported as too low


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Result):
    """`reasons` names each of the `checks` that failed; `ok` means that there is none."""

    ok: bool
    reasons: tuple[str, ...]
    checks: tuple[Check, ...]
    audit: Audit
    recall: Recall | None

    def __repr__(self) -> str:
        if self.ok:
            return f"<Verdict: ok, {len(self.checks)} checks passed>"
        return f"<Verdict: alarm. {'; '.join(self.reasons)}>"


def monitor(
    artifact: Artifact,
    X_new: Any,
    queries: Any = None,
    *,
    slices: Any = None,
    recall: float | None = None,
    max_pairs: int = 10**7,
    seed: int = 0,
) -> Verdict:
    """Hold new data against the artifact's baseline.

    With `queries` (and their `slices`, as for `recall`), X_new is also searched, and the alarm is
    raised if recall is shown to be under a target: `recall`, or those the artifact was tuned to.
    """
    if not isinstance(artifact, Artifact):
        raise TypeError(f"monitor takes an Artifact with a baseline, not {type(artifact).__name__}")
    if artifact.baseline is None:
        raise ValueError(
            "the artifact has no baseline: take one from tune, or from "
            "artifact.with_baseline(jlsketch.audit(X, artifact))"
        )
    settings = artifact.search or SearchSettings()
    if recall is not None:
        settings = dataclasses.replace(settings, recall=number("recall", recall, below=1))
    if queries is None and (slices is not None or recall is not None):
        raise ValueError("slices and recall apply to queries, and none were given")
    if queries is not None and settings.recall is None:
        raise ValueError("the artifact has no recall target for the queries to meet: pass recall=")

    rows = artifact.rows(X_new, "X_new")
    audit = audit_rows(rows, artifact.map, None, max_pairs, seed)
    smallest = min(audit.min_ratio, _smallest_length_ratio(rows, artifact.map))
    figures = dataclasses.replace(audit.baseline, min_ratio=smallest)
    checks, found = check(artifact.map, artifact.baseline, figures), None
    if queries is not None:
        found = neighbours.recall(
            rows.matrix, queries, artifact, top=settings.top, slices=slices, seed=seed
        )
        checks += _recall_checks(found, settings)
    reasons = tuple(str(each) for each in checks if not each.ok)
    return Verdict(not reasons, reasons, tuple(checks), audit, found)


def _smallest_length_ratio(rows: Rows, p: Projection) -> float:
    """Finds even one vector that the map sends to zero, whose pairs can look nearly normal."""
    smallest = np.inf
    for span in rows.spans(result_width=p.n_components):
        block = rows.take(span)
        before, after = squared_norms(block), squared_norms(p.transform(block))
        smallest = (after[before > 0] / before[before > 0]).min(initial=smallest)
    return float(smallest)


def _recall_checks(found: Recall, settings: SearchSettings) -> list[Check]:
    scores: list[tuple[str, Score, float | None]] = [("recall", found, settings.recall)]
    for label, score in found.by_slice.items():
        scores.append((f"recall of slice {label!r}", score, settings.slice_recall))
    alpha = FALSE_ALARM / len(scores)
    return [
        Check(f"upper bound on {name}", upper_bound(s.recall, s.n_queries, alpha), target, True)
        for name, s, target in scores
        if target is not None
    ]
