"""The charts and panels of the memo that `tune` writes."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from . import pages, plots
from .distortion import Audit
from .limits import check
from .targets import Targets
from .trials import Trial

MONITORED_ROWS = 1000


def contents(
    choice: Trial,
    trials: Sequence[Trial],
    references: Sequence[Trial],
    targets: Targets,
    audit: Audit,
) -> dict[str, Any]:
    """What the template needs besides the result itself."""
    assert choice.map is not None
    pca = [trial for trial in references if trial.family == "pca"]
    best_pca = min(pca, key=lambda it: (bool(it.misses), it.n_components), default=None)
    batch = dataclasses.replace(audit.baseline, n_points=MONITORED_ROWS)
    return {
        "alternatives": [choice, *(it for it in references if it is best_pca or it not in pca)],
        "panels": _panels(trials),
        "curve": pages.chart(functools.partial(_draw_curve, [*trials, *pca], targets)),
        "limits": check(choice.map, audit.baseline, batch),
        "monitored_rows": MONITORED_ROWS,
    }


def fresh_seeds(used: Sequence[int]) -> list[int]:
    return list(itertools.islice((seed for seed in itertools.count() if seed not in used), 3))


def _panels(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """A histogram for each family and size. They share an axis, so the slider shows them narrow."""
    widest = max(trial.audit.quantiles[0.99] for trial in trials if trial.audit)
    reach, panels = min(max(1.5 * widest, 1e-3), 1.5), []
    ordered = sorted(trials, key=lambda trial: (trial.n_components, trial.family))
    for _, alike in itertools.groupby(ordered, lambda trial: (trial.n_components, trial.family)):
        shown = min(alike, key=lambda trial: bool(trial.misses))
        assert shown.audit is not None
        chart = pages.chart(functools.partial(shown.audit.draw_within, reach))
        panels.append({"shown": shown, "chart": chart})
    return panels


def _draw_curve(trials: Sequence[Trial], targets: Targets, ax: Any) -> None:
    if targets.recall:
        points = [(t.family, t.n_components, t.recall.recall) for t in trials if t.recall]
        plots.by_dimension(ax, points, targets.recall, "recall after reranking")
    elif targets.eps:
        points = [(t.family, t.n_components, t.distortion or 0) for t in trials]
        plots.by_dimension(ax, points, targets.eps, f"{targets.quantile:g} quantile of distortion")
