"""`tune`: the smallest map that is shown to meet the targets."""

import dataclasses
import datetime
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from .._support.checks import integer, number, one_of
from .._support.files import FilePath
from .._support.results import Result
from ..data import Array, Rows
from ..maps import FAMILIES, make_map
from ..pipeline import Artifact, Hashing, Preprocessing, SearchSettings
from ..search.metrics import metric_named
from . import advice, memo, pages
from .distortion import Audit, audit_rows, checked_quantile, with_statistics
from .gauges import DistortionGauge, narrowest_type
from .references import references
from .repeats import distinct, first_equal
from .selection import select
from .stress import Stress, stress
from .targets import Targets
from .trials import Testbed, Trial
from .truth import GroundTruth, Queries

DIMENSIONS = (8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)
AUDITED_ROWS = 200
BASELINE_PAIRS = 4 * 10**6
HELD_OUT = 1000
MISSES_NAMED = 5


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """`best` is the artifact of the smallest map that meets the targets; else `reasons` says why.

    `advice` is what to use, which may be one of the `references`, and `recommendation` says so in a
    sentence. `choice` is the best map's trial, or else the one that came nearest; `audit` and
    `stress` are of that map. `pays` says whether it is both faster and smaller than exact search.
    `original_bytes` are kept for reranking, beside `projected_bytes`.
    """

    best: Artifact | None
    reasons: tuple[str, ...]
    advice: Literal["map", "codes", "exact"] | None
    recommendation: str
    pays: bool
    notes: tuple[str, ...]
    targets: Targets
    search: SearchSettings
    seeds: tuple[int, ...]
    choice: Trial
    trials: tuple[Trial, ...]
    references: tuple[Trial, ...]
    audit: Audit
    stress: tuple[Stress, ...]
    original_bytes: int
    projected_bytes: int
    at_rows: int | None
    date: datetime.date

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"search": dataclasses.asdict(self.search)}

    def to_html(self, path: FilePath, at_rows: int | None = None) -> None:
        """Write the memo for review, as one self-contained page. `at_rows` is as for `tune`."""
        rows = (
            (self.at_rows or self.audit.n_rows) if at_rows is None else integer("at_rows", at_rows)
        )
        growth = rows / self.audit.n_rows
        advised = advice.advised(self.choice, self.references, self.targets, growth)
        words = advice.recommendation(advised, self.targets, self.search.metric, self.search.dtype)
        parts = memo.contents(self.choice, self.trials, self.references, self.targets, self.audit)
        parts |= {"rows": rows, "growth": growth, "advised": advised, "recommendation": words}
        pages.write("tuning.html", path, tuning=self, fresh=memo.fresh_seeds(self.seeds), **parts)

    def __repr__(self) -> str:
        choice = self.choice
        if self.best is None:
            text = f"No map meets the targets. Nearest is {choice.name}: {'; '.join(self.reasons)}"
        else:
            figures = [f"{choice.storage:.1%} of the storage"]
            if choice.distortion is not None:
                figures.append(f"distortion {choice.distortion:.4f}")
            if found := choice.recall:
                figures.append(
                    f"recall@{found.top} {found.recall:.4f}, at least {found.lower_bound:.4f}"
                )
            text = f"The smallest map is {choice.name}: {'; '.join(figures)}"
        return f"<Tuning: {' '.join([self.recommendation, f'{text}.', *self.notes])}>"


def tune(
    X: Any,
    queries: Any = None,
    *,
    recall: float | None = None,
    eps: float | None = None,
    quantile: float = 0.99,
    top: int = 10,
    candidates: int | None = None,
    slices: Any = None,
    slice_recall: float | None = None,
    storage: float | None = None,
    latency: float | None = None,
    at_rows: int | None = None,
    metric: str = "euclidean",
    families: Iterable[str] | None = None,
    dimensions: Iterable[int] | None = None,
    seeds: Iterable[int] = (0, 1, 2),
    dtype: DTypeLike | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    hashing: Hashing | Mapping[str, Any] | None = None,
    scale: Any = None,
    normalize: bool = False,
) -> Tuning:
    """Find the smallest map whose confidence bounds meet every target, and what to use instead.

    X, `queries`, `slices`, `top`, `candidates`, `metric` and `seed` are as for `recall`;
    `hashing`, `scale` and `normalize` as for `Artifact`. Without `queries`, up to 1,000 rows are
    held out.

    Parameters
    ----------
    recall, slice_recall
        The least recall, overall and in each slice.
    eps, quantile
        The most distortion for that share of X's pairs. Give `eps`, `recall` or both.
    storage
        The most bytes of projections, as a share of X's own. For dense X the default is under 1.
    latency
        The most seconds for the 99th percentile of single queries, on this machine.
    at_rows
        The size of the real corpus, to which bytes and times are extrapolated.
    families, dimensions, seeds
        The maps to choose from. Among equally small ones, the earlier wins.
    dtype
        What projections are stored as; by default the narrowest type that does not blur them.
    confidence
        The least chance that no map which misses a target for recall or distortion is chosen.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((500, 8)) @ np.eye(8, 64)
    >>> jl.tune(X, 100, recall=0.9, families=["srht"], dimensions=[16, 32], seeds=[0]).best.map
    SRHT(64, 16, seed=0, rounds=2, block_size=256)
    """
    targets = Targets(
        _optional("recall", recall, below=1),
        _optional("slice_recall", slice_recall, below=1),
        _optional("storage", storage),
        _optional("latency", latency),
        number("confidence", confidence, below=1),
        _optional("eps", eps),
        checked_quantile(quantile),
    )
    _check_uses(targets, queries, slices)
    at_rows = None if at_rows is None else integer("at_rows", at_rows)
    settings = SearchSettings(metric, top, candidates, "float32", recall, slice_recall)  # type: ignore[arg-type]
    if dtype is not None:
        settings = dataclasses.replace(settings, dtype=np.dtype(dtype).name)
    steps, rows = Preprocessing.fitted(X, hashing, scale, normalize)
    names = _families(families, sparse=rows.sparse)
    seeds = _distinct("seeds", [integer("a seed", s, 0, 2**64 - 1) for s in _listed(seeds)])
    sizes = _dimensions(dimensions, rows.width)
    lists = [[make_map(name, rows.width, k, s) for k in sizes] for name in names for s in seeds]

    rows.require_measurable()
    if len(unique := distinct(first_equal(rows))) < 2:
        raise ValueError(f"tuning needs at least 2 distinct rows, and X has {len(unique)}")
    truth = None if recall is None else _truth(steps, rows, queries, settings, slices, seed)
    settings = dataclasses.replace(settings, n_rows=len(truth.corpus if truth else rows))
    if dtype is None:
        settings = dataclasses.replace(settings, dtype=_stored_type(rows, unique, truth, targets))
    audited = np.random.default_rng(seed).choice(unique, min(len(unique), AUDITED_ROWS), False)
    testbed = Testbed(
        rows,
        rows.on(rows.stored(np.sort(audited))),
        truth,
        None if eps is None else DistortionGauge(rows, unique, targets.quantile, seed),
        settings,
        targets,
        alpha=(1 - confidence) / len(lists),
        growth=(at_rows or len(rows)) / len(rows),
    )
    trials, choice = select(lists, testbed)

    assert choice.map is not None
    audit = with_statistics(audit_rows(rows, choice.map, None, BASELINE_PAIRS, seed), rows, seed)
    artifact = Artifact.of(steps, choice.map, search=settings, baseline=audit.baseline)
    others = tuple(references(testbed, [k for k in sizes if k <= choice.n_components], seed))
    advised = advice.advised(choice, others, targets, testbed.growth)
    drawbacks = tuple(advice.drawbacks(choice, others))
    return Tuning(
        best=None if choice.misses else artifact,
        reasons=_shortened(choice.misses),
        advice=advised and ("map" if advised.map else advised.family),  # type: ignore[arg-type]
        recommendation=advice.recommendation(advised, targets, metric, settings.dtype),
        pays=not drawbacks,
        notes=(*drawbacks, *advice.remarks(choice, others, targets)),
        targets=targets,
        search=settings,
        seeds=tuple(seeds),
        choice=choice,
        trials=tuple(trials),
        references=others,
        audit=audit,
        stress=tuple(stress(choice.map, audit.baseline, seed)),
        original_bytes=rows.nbytes,
        projected_bytes=round(choice.storage * rows.nbytes),
        at_rows=at_rows,
        date=datetime.date.today(),
    )


def _optional(name: str, value: Any, **limits: Any) -> float | None:
    return None if value is None else number(name, value, **limits)


def _check_uses(targets: Targets, queries: Any, slices: Any) -> None:
    if targets.recall is None:
        if targets.eps is None:
            raise ValueError("give a target: recall, eps or both")
        given = {"queries": queries, "slices": slices, "latency": targets.latency}
        if unused := [name for name, value in given.items() if value is not None]:
            raise ValueError(f"{unused[0]} has no use without a target for recall")
    if targets.slice_recall is not None and slices is None:
        raise ValueError("slice_recall needs slices, a label for each query")


def _truth(
    steps: Preprocessing, rows: Rows, queries: Any, settings: SearchSettings, slices: Any, seed: int
) -> GroundTruth:
    queries = min(HELD_OUT, -(-len(rows) // 4)) if queries is None else queries
    asked = Queries.of(steps, rows, queries, slices, seed)
    truth = GroundTruth(rows, asked, settings.top, metric_named(settings.metric))
    if len(truth.corpus) < 2 * settings.candidates:
        raise ValueError(
            f"{settings.candidates} candidates out of {len(truth.corpus)} rows find the neighbours "
            f"through any map: give at least {2 * settings.candidates} rows, or fewer candidates"
        )
    return truth


def _stored_type(rows: Rows, unique: Array, truth: GroundTruth | None, targets: Targets) -> str:
    """It is settled before any query is seen, so takes none of the chance of error."""
    if targets.eps is not None and targets.quantile == 1:  # rounding blurs the closest pair first
        return rows.dtype.name
    forms = [rows, truth.rows] if truth and truth.rows is not rows else [rows]
    return str(np.result_type(*(narrowest_type(form, unique) for form in forms)).name)


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | numbers.Number) else list(values)


def _distinct(name: str, values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError(f"{name} is empty")
    return list(dict.fromkeys(values))


def _families(families: Iterable[str] | None, *, sparse: bool) -> list[str]:
    if families is None:
        return ["sparsejl", "rademacher"] if sparse else ["srht", "gaussian"]
    known = [name for name, family in FAMILIES.items() if not family.traits.orthogonal]
    given = [name.lower() if isinstance(name, str) else name for name in _listed(families)]
    return _distinct("families", [one_of("a family", name, known) for name in given])


def _dimensions(dimensions: Iterable[int] | None, width: int) -> list[int]:
    """The sizes to try, largest first."""
    if width < 2:
        raise ValueError("X has a single feature: there is nothing to reduce")
    if dimensions is None:
        dimensions = [k for k in DIMENSIONS if k <= 0.75 * width] or range(1, width)
    sizes = [integer("a dimension", k) for k in _listed(dimensions)]
    return sorted(_distinct("dimensions", sizes), reverse=True)


def _shortened(misses: tuple[str, ...]) -> tuple[str, ...]:
    if len(misses) <= MISSES_NAMED + 1:
        return misses
    return (*misses[:MISSES_NAMED], f"and {len(misses) - MISSES_NAMED} more: see choice.misses")
