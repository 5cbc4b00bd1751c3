"""The charts and panels of the memo that `tune` writes."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ..pipeline import Baseline
from . import pages, plots
from .limits import check
from .trials import Trial

MONITORED_ROWS = 1000


def contents(
    choice: Trial, trials: Sequence[Trial], pca: Sequence[Trial], target: float, baseline: Baseline
) -> dict[str, Any]:
    """What the template needs besides the result itself."""
    sizes = sorted({trial.n_components for trial in trials})
    families = list(dict.fromkeys(trial.family for trial in trials))
    assert choice.map is not None
    # All histograms share an axis, so that the slider shows them narrowing.
    widest = max(trial.audit.quantiles[0.99] for trial in trials if trial.audit)
    reach = min(max(1.5 * widest, 1e-3), 1.5)
    panels = []
    for key in itertools.product(families, sizes):
        alike = [trial for trial in trials if (trial.family, trial.n_components) == key]
        shown = next(trial for trial in alike if trial.map and trial.map.seed == choice.map.seed)
        assert shown.audit is not None
        chart = pages.chart(functools.partial(shown.audit.draw_within, reach))
        panels.append({"trials": alike, "shown": shown, "chart": chart})
    points = [(t.family, t.n_components, t.recall.recall) for t in (*trials, *pca)]
    curve = pages.chart(lambda ax: plots.recall_by_dimension(ax, points, target, choice.recall.top))
    batch = dataclasses.replace(baseline, n_points=MONITORED_ROWS)
    return {
        "sizes": sizes,
        "families": families,
        "panels": panels,
        "curve": curve,
        "limits": check(choice.map, baseline, batch),
        "monitored_rows": MONITORED_ROWS,
    }
