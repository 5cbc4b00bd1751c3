"""`monitor`: whether the data, and a map or an index on it, still are as they were."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._support.checks import number
from .._support.files import FilePath
from .._support.results import Result
from ..data import Rows
from ..data.rows import squared_norms
from ..maps import Projection
from ..pipeline import Baseline
from . import drift, limits, pages
from .distortion import Audit, NoPairsError, audit_rows
from .limits import Check
from .pairs import unrounded_ratios
from .scores import Recall
from .watched import Watched, watched

# The chance that a recall which meets its targets is reported as too low.
FALSE_ALARM = 0.005
FEWEST_QUERIES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Result):
    """For an alarm, `reasons` names the `checks` that failed. If the evidence is inconclusive, they
    say what is lacking. The verdict is true, and `ok`, only if the `status` is "ok".
    """

    status: Literal["ok", "alarm", "inconclusive"]
    ok: bool
    reasons: tuple[str, ...]
    checks: tuple[Check, ...]
    n_rows: int
    audit: Audit | None
    recall: Recall | None

    def __bool__(self) -> bool:
        return self.ok

    def to_html(self, path: FilePath) -> None:
        """Write the verdict and its evidence as one self-contained page."""
        pages.write("monitor.html", path, verdict=self)

    def __repr__(self) -> str:
        if self.ok:
            return f"<Verdict: ok, {len(self.checks)} checks passed>"
        return f"<Verdict: {self.status}. {'; '.join(self.reasons)}>"


def monitor(
    artifact: Any,
    X_new: Any,
    queries: Any = None,
    *,
    corpus: Any = None,
    slices: Any = None,
    recall: float | None = None,
    max_pairs: int = 10**7,
    seed: int = 0,
) -> Verdict:
    """Hold new rows against an artifact's baseline, or against the rows of an `Index`.

    With `queries` (and their `slices`, as for `recall`), the alarm is also raised if recall is
    shown to be under a target: `recall`, or else that of the artifact or index. An index searches
    itself. An artifact searches `corpus` or, without one, X_new, which can show recall to hold only
    if it is as large as the corpus that was tuned on. A number of `queries` takes them from X_new.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((500, 8)) @ np.eye(8, 64)
    >>> index = jl.Index(X[:250])
    >>> jl.monitor(index, X[250:]).status, jl.monitor(index, 10 * X[250:]).status
    ('ok', 'alarm')
    """
    if queries is None and (slices is not None or recall is not None):
        raise ValueError("slices and recall apply to queries, and none were given")
    subject = watched(artifact, corpus, seed)
    target = subject.recall if recall is None else number("recall", recall, below=1)
    if queries is not None and target is None:
        raise ValueError(
            f"{subject.name} has no recall target for the queries to meet: pass recall="
        )
    rows = subject.steps.rows(X_new, "X_new")
    if not len(rows):
        raise ValueError("X_new has no rows")
    rows.require_measurable()

    checks: list[Check] = []
    lacks, audit, found = [], None, None
    if subject.map and subject.baseline:
        audit, checks = _watch_map(subject.map, subject.baseline, rows, max_pairs, seed)
    if subject.statistics:
        checks += drift.checks(subject.statistics, drift.Sample.of(rows, seed))
        lacks.append(drift.lacking(subject.statistics, len(rows)))
    else:
        lacks.append(subject.without_statistics)
    if queries is not None and target is not None:
        found, lack = subject.search(rows, queries, slices, 1 - FALSE_ALARM, seed)
        lacks.append(lack)
        if found:
            checks += _recall_checks(found, target, subject)
            lacks.append(_recall_lacks(found, target))

    evidence = tuple(checks), len(rows), audit, found
    if failed := tuple(str(each) for each in checks if not each.ok):
        return Verdict("alarm", False, failed, *evidence)
    if lacking := tuple(lack for lack in lacks if lack):
        return Verdict("inconclusive", False, lacking, *evidence)
    return Verdict("ok", True, (), *evidence)


def _watch_map(
    p: Projection, baseline: Baseline, rows: Rows, max_pairs: int, seed: int
) -> tuple[Audit | None, list[Check]]:
    try:
        audit = audit_rows(rows, p, None, max_pairs, seed)
    except NoPairsError:
        is_odd = len(rows) >= drift.FEWEST_ROWS and not baseline.statistics
        return None, [Check("distinct rows", 1, 2, True, "all rows are equal")] if is_odd else []
    # Rounding can merge or stretch a few near-duplicates, which is no fault of the map.
    i, j = np.array([pair[:2] for pair in audit.most_shrunk if np.isfinite(pair.ratio)]).T
    smallest = min(unrounded_ratios(rows, p, i, j).min(), _smallest_length_ratio(rows, p))
    rms = audit.rms_within(1 + audit.quantiles[0.99]) if audit.notes else audit.rms_distortion
    figures = dataclasses.replace(audit.baseline, min_ratio=smallest, rms_distortion=rms)
    return audit, limits.check(p, baseline, figures)


def _smallest_length_ratio(rows: Rows, p: Projection) -> float:
    """Finds even one vector that the map sends to zero, whose pairs can look nearly normal."""
    smallest = np.inf
    for span in rows.spans(result_width=p.n_components):
        block = rows.take(span)
        before, after = squared_norms(block), squared_norms(p.transform(block))
        smallest = (after[before > 0] / before[before > 0]).min(initial=smallest)
    return float(smallest)


def _recall_checks(found: Recall, target: float, subject: Watched) -> Iterator[Check]:
    meaning = f"searches find only {found.recall:.1%} of the true neighbours"
    yield Check("upper bound on recall", found.upper_bound, target, True, meaning)
    if subject.slice_recall is not None:
        for label, score in found.weakest_slices:
            name = f"upper bound on recall of slice {label!r}"
            yield Check(name, score.upper_bound, subject.slice_recall, True)


def _recall_lacks(found: Recall, target: float) -> str | None:
    if found.n_queries < FEWEST_QUERIES:
        return f"recall takes at least {FEWEST_QUERIES} distinct queries, not {found.n_queries}"
    if found.recall < target:
        return (
            f"recall is {found.recall:.4f}, under {target:g}, but it takes more than "
            f"{found.n_queries:,} queries to tell that from chance"
        )
    return None
