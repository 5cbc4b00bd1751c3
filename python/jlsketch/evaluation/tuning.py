"""`tune`: the smallest map that is shown to meet the targets."""

import dataclasses
import functools
import numbers
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._support.checks import integer, number, one_of
from .._support.files import FilePath
from .._support.progress import progress
from .._support.results import Result
from ..maps import FAMILIES, Projection, make_map
from ..pipeline import Artifact, Hashing, Preprocessing, SearchSettings
from ..search.stores.base import ExactStore
from ..search.stores.floats import FloatStore
from . import memo, pages
from .distortion import Audit, audit_rows
from .neighbours import measure_recall
from .references import PCA, PCAStore, exact_search
from .stress import Stress, stress
from .trials import Targets, Testbed, Trial
from .truth import GroundTruth

DIMENSIONS = (8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)
AUDITED_ROWS = 200
BASELINE_PAIRS = 10**7
MISSES_NAMED = 5


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """`best` is the chosen artifact; if it is None, `reasons` says why.

    `choice` is its trial, or else the one that came nearest; `audit` and `stress` are of that
    map. `pays` says whether it is both faster and smaller than exact search, and `notes` how it
    compares with the `references`. `original_bytes` are kept for reranking, beside
    `projected_bytes`.
    """

    best: Artifact | None
    reasons: tuple[str, ...]
    pays: bool
    notes: tuple[str, ...]
    targets: Targets
    search: SearchSettings
    choice: Trial
    trials: tuple[Trial, ...]
    references: tuple[Trial, ...]
    audit: Audit
    stress: tuple[Stress, ...]
    original_bytes: int
    projected_bytes: int

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"search": dataclasses.asdict(self.search)}

    def to_html(self, path: FilePath) -> None:
        """Write the memo for review, as one self-contained page."""
        _, *pca = self.references
        parts = memo.contents(
            self.choice, self.trials, pca, self.targets.recall, self.audit.baseline
        )
        pages.write("tuning.html", path, tuning=self, **parts)

    def __repr__(self) -> str:
        if self.best is None:
            verdict = f"no map meets the targets. Nearest is {self.choice.name}: "
            verdict += "; ".join(self.reasons)
        else:
            found = self.choice.recall
            verdict = (
                f"{self.choice.name}. Recall@{found.top} is {found.recall:.4f}, at least "
                f"{found.lower_bound:.4f}, in {self.choice.storage:.1%} of the storage"
            )
        return f"<Tuning: {' '.join([verdict + '.', *self.notes])}>"


def tune(
    X: Any,
    queries: Any,
    *,
    recall: float,
    top: int = 10,
    candidates: int | None = None,
    slices: Any = None,
    slice_recall: float | None = None,
    storage: float | None = None,
    latency: float | None = None,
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
    """Find the smallest map whose confidence bounds meet every target.

    X, `queries`, `slices`, `top`, `candidates`, `metric` and `seed` are as for `recall`;
    `hashing`, `scale` and `normalize` as for `Artifact`.

    recall, slice_recall: the least recall, overall and in each slice.
    storage: the most bytes of projections, stored as `dtype`, as a share of X's own.
    latency: the most seconds for the 99th percentile of single queries, on this machine.
    families, dimensions, seeds: the maps to try. Among equally small ones, the earlier wins.
    confidence: the least chance that no map which misses a recall target is chosen.
    """
    targets = Targets(
        number("recall", recall, below=1),
        None if slice_recall is None else number("slice_recall", slice_recall, below=1),
        None if storage is None else number("storage", storage),
        None if latency is None else number("latency", latency),
        number("confidence", confidence, below=1),
    )
    if slice_recall is not None and slices is None:
        raise ValueError("slice_recall needs slices, a label for each query")
    steps, rows = Preprocessing.fitted(X, hashing, scale, normalize)
    stored_as = np.dtype(rows.dtype if dtype is None else dtype).name
    settings = SearchSettings(metric, top, candidates, stored_as, recall, slice_recall)  # type: ignore[arg-type]
    names = _families(families, sparse=rows.sparse)
    seeds = _distinct("seeds", [integer("a seed", s, 0, 2**64 - 1) for s in _listed(seeds)])
    sizes = _dimensions(dimensions, rows.width)

    # Each family and seed is a list of maps, tested from the largest down to the first failure.
    # Only a list's first false claim can lead to a wrong choice, so only lists share the error.
    alpha = (1 - confidence) / (len(names) * len(seeds))
    testbed = Testbed(GroundTruth(steps, rows, queries, settings, slices, seed), settings, alpha)
    if dimensions is None:  # one size past the storage limit shows what more would buy
        fitting = sum(not targets.storage_misses(testbed.storage(k)) for k in sizes)
        sizes = sizes[-fitting - 1 :]
    maps = [make_map(name, rows.width, k, s) for name in names for s in seeds for k in sizes]
    measured = [_try_map(testbed, p, seed) for p in progress(maps, "maps")]
    lists = [measured[first : first + len(sizes)] for first in range(0, len(maps), len(sizes))]
    trials = [trial for each in lists for trial in _judged(each, targets)]
    trials, choice = _choose(trials, testbed, targets)

    assert choice.map is not None
    audit = audit_rows(rows, choice.map, None, BASELINE_PAIRS, seed)
    artifact = Artifact.of(steps, choice.map, search=settings, baseline=audit.baseline)
    exact = _try_exact(testbed)
    pca = _try_pca(testbed, targets, [k for k in sizes if k <= choice.n_components], seed)
    drawbacks = list(_drawbacks(choice, exact))
    return Tuning(
        best=None if choice.misses else artifact,
        reasons=_shortened(choice.misses),
        pays=not drawbacks,
        notes=(*drawbacks, *_pca_advice(choice, pca)),
        targets=targets,
        search=settings,
        choice=choice,
        trials=tuple(trials),
        references=(exact, *pca),
        audit=audit,
        stress=tuple(stress(choice.map, audit.baseline, seed)),
        original_bytes=testbed.bytes,
        projected_bytes=round(choice.storage * testbed.bytes),
    )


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


def _store(testbed: Testbed, p: Projection) -> FloatStore:
    return FloatStore.project(testbed.truth.corpus, p, testbed.settings.dtype)


def _try_map(testbed: Testbed, p: Projection, seed: int) -> Trial:
    trial = testbed.run(p.family, p.n_components, lambda: _store(testbed, p))
    return dataclasses.replace(trial, map=p, audit=_sample_audit(testbed, p, seed))


def _sample_audit(testbed: Testbed, p: Projection, seed: int) -> Audit:
    rows = testbed.truth.rows
    sample = np.random.default_rng(seed).choice(len(rows), min(len(rows), AUDITED_ROWS), False)
    return audit_rows(rows.select(np.sort(sample)), p)


def _judged(trials: Iterable[Trial], targets: Targets) -> Iterator[Trial]:
    """One list, largest first, with its misses filled in."""
    failed_at = None
    for trial in trials:
        misses = targets.recall_misses(trial.recall)
        if misses and failed_at is None:
            failed_at = trial.n_components
        if failed_at is not None and not misses:
            misses = [f"recall was not shown for the larger k={failed_at}, so this may be luck"]
        misses += targets.storage_misses(trial.storage)
        yield dataclasses.replace(trial, recall_shown=failed_at is None, misses=tuple(misses))


def _choose(trials: list[Trial], testbed: Testbed, targets: Targets) -> tuple[list[Trial], Trial]:
    """The trials with the contenders' latencies, and the best trial or else the nearest."""
    timed: dict[Trial, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.n_components):
        # A family's other seeds and larger sizes are no faster than the one already timed.
        if trial.misses or trial.map is None or any(t.family == trial.family for t in timed):
            continue
        p99, bound = testbed.p99(_store(testbed, trial.map), 1 - targets.confidence)
        timed[trial] = dataclasses.replace(trial, p99_seconds=p99, p99_upper_bound=bound)
        if targets.latency is None or bound <= targets.latency:
            return [timed.get(each, each) for each in trials], timed[trial]
        miss = f"p99 latency may be {1e3 * bound:.3g} ms, over {1e3 * targets.latency:.3g} ms"
        timed[trial] = dataclasses.replace(timed[trial], misses=(miss,))

    trials = [timed.get(each, each) for each in trials]
    if shown := [trial for trial in trials if trial.recall_shown]:
        return trials, min(shown, key=lambda trial: (trial.n_components, not trial.misses))
    return trials, max(trials, key=lambda trial: (trial.recall.lower_bound, trial.n_components))


def _try_exact(testbed: Testbed) -> Trial:
    truth, top = testbed.truth, testbed.settings.top
    settings = dataclasses.replace(testbed.settings, candidates=top)
    found = measure_recall(truth, ExactStore(truth.corpus), settings, testbed.alpha)
    # Timed on all rows, which can be read in place even when some are held out as queries.
    times = testbed.times(exact_search(truth.rows, truth.metric), top)
    return Trial("exact", truth.rows.width, found, 1.0, 0.0, *times, recall_shown=True)


def _try_pca(testbed: Testbed, targets: Targets, sizes: Sequence[int], seed: int) -> list[Trial]:
    start = time.perf_counter()
    pca = PCA(testbed.truth.corpus.rows, sizes[0], seed)
    fit_seconds = time.perf_counter() - start
    build = functools.partial(PCAStore, testbed.truth.corpus, pca, dtype=testbed.settings.dtype)
    trials = []
    for trial in _judged(
        (testbed.run("pca", k, functools.partial(build, k)) for k in sizes), targets
    ):
        trials.append(dataclasses.replace(trial, build_seconds=fit_seconds + trial.build_seconds))
        if not trial.recall_shown:
            break
    return trials


def _drawbacks(choice: Trial, exact: Trial) -> Iterator[str]:
    if choice.batch_seconds >= exact.batch_seconds:
        yield (
            f"Projecting does not pay in time: in a batch, exact search takes "
            f"{1e3 * exact.batch_seconds:.3g} ms a query against {1e3 * choice.batch_seconds:.3g}; "
            f"alone, {1e3 * exact.single_seconds:.3g} ms against {1e3 * choice.single_seconds:.3g}."
        )
    if choice.storage >= 1:
        yield f"Projecting does not pay in space: it takes {choice.storage:.3g} times X's bytes."


def _pca_advice(choice: Trial, pca: list[Trial]) -> Iterator[str]:
    enough = [trial.n_components for trial in pca if not trial.misses]
    if enough and (min(enough) < choice.n_components or not choice.recall_shown):
        yield (
            f"PCA meets the recall and storage targets at k={min(enough)}: it is the better tool "
            "if you can fit it, store it and refit it when the data changes."
        )


def _shortened(misses: tuple[str, ...]) -> tuple[str, ...]:
    if len(misses) <= MISSES_NAMED + 1:
        return misses
    return (*misses[:MISSES_NAMED], f"and {len(misses) - MISSES_NAMED} more: see choice.misses")
