"""What to use: the chosen map, an index of codes, or exact search."""

import math
from collections.abc import Iterator, Sequence

from .references import recall_for_codes
from .targets import Targets
from .trials import Trial

# Exact search is quick on few rows for having no fixed costs, which says nothing of many more.
MOST_GROWTH_FOR_EXACT = 2


def advised(
    choice: Trial, references: Sequence[Trial], targets: Targets, growth: float
) -> Trial | None:
    """The smallest that meets the targets, unless another is twice as fast, or exact as fast."""
    usable = {
        trial.family: trial
        for trial in (choice, *references)
        if not (trial.misses or any(targets.latency_misses((trial.p99_upper_bound or 0) * growth)))
    }
    if targets.eps is not None:  # only a map gives vectors with such distances
        return usable.get(choice.family)
    exact = usable.get("exact")
    options = [usable[name] for name in (choice.family, "codes") if name in usable]
    if not (options := [trial for trial in options if trial.storage < 1 or not exact]):
        return exact
    smallest, fastest = min(options, key=lambda it: it.storage), min(options, key=_seconds)
    leader = fastest if 2 * _seconds(fastest) < _seconds(smallest) else smallest
    is_enough = exact and growth <= MOST_GROWTH_FOR_EXACT and _seconds(exact) <= _seconds(leader)
    return exact if is_enough else leader


def _seconds(trial: Trial) -> float:
    """Batches and single queries count alike."""
    return math.sqrt(trial.batch_seconds * trial.single_seconds)


def recommendation(trial: Trial | None, targets: Targets, metric: str, dtype: str) -> str:
    if trial is None:
        return "Nothing that was tried meets every target."
    if trial.map:
        return f"Use the map {trial.name}, stored as {dtype}: {trial.storage:.1%} of X's bytes."
    wanted = 1 if trial.family == "exact" else recall_for_codes(targets)
    call = f'jl.Index(X, metric="{metric}", recall={wanted:g})'
    if trial.family == "exact":
        return f"Use exact search, {call}: reducing these rows does not pay."
    return f"Use an index of codes, {call}: {trial.storage:.1%} of X's bytes, and nothing to tune."


def drawbacks(choice: Trial, references: Sequence[Trial]) -> Iterator[str]:
    exact = next((trial for trial in references if trial.family == "exact"), None)
    if exact and choice.batch_seconds >= exact.batch_seconds:
        yield (
            f"Projecting does not pay in time: in a batch, exact search takes "
            f"{1e3 * exact.batch_seconds:.3g} ms a query against {1e3 * choice.batch_seconds:.3g}; "
            f"alone, {1e3 * exact.single_seconds:.3g} ms against {1e3 * choice.single_seconds:.3g}."
        )
    if choice.storage >= 1:
        yield f"Projecting does not pay in space: it takes {choice.storage:.3g} times X's bytes."


def remarks(choice: Trial, references: Sequence[Trial], targets: Targets) -> Iterator[str]:
    if choice.recall and targets.recall and targets.slice_recall is None:
        for label, score in choice.recall.weakest_slices[:1]:
            if score.upper_bound < targets.recall:
                yield (
                    f"The map falls short on the slice {label!r}, with a recall of "
                    f"{score.recall:.1%} on {score.n_queries:,} queries. Set slice_recall."
                )
    enough = [it.n_components for it in references if it.family == "pca" and not it.misses]
    if enough and (min(enough) < choice.n_components or choice.misses):
        yield (
            f"PCA meets the recall and storage targets at k={min(enough)}: it beats a random map "
            "if you can fit it, store it and refit it when the data changes."
        )
