"""The recall of some queries: overall, by slice and by margin."""

import functools
import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.files import FilePath
from .._support.results import Result
from ..data import Array
from . import pages, plots
from .confidence import least_share, lower_bound
from .truth import GroundTruth

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SLICES_DRAWN = 30

# Each band of margins, by its upper edge.
MARGINS = {
    "tied": 0.0,
    "under 0.1%": 0.001,
    "0.1% to 0.3%": 0.003,
    "0.3% to 1%": 0.01,
    "1% to 3%": 0.03,
    "3% to 10%": 0.1,
    "over 10%": math.inf,
}


@dataclass(frozen=True, eq=False)
class Score(Result):
    """The mean recall of some distinct queries, with its bounds, and that before reranking."""

    n_queries: int
    recall: float
    lower_bound: float
    upper_bound: float
    before_rerank: float
    before_rerank_lower_bound: float


@dataclass(frozen=True, eq=False, repr=False)
class Recall(Score):
    """Recall over all queries, by slice and by margin. Each bound alone holds with `confidence`.

    A query's margin is (b - a) / (b + a), for its squared distances a and b to the last wanted
    neighbour and the next: a distortion below it cannot change the set of neighbours. An `Index`
    does its own reranking, so has no `before_rerank`, nor `candidates` unless they were given.
    """

    top: int
    candidates: int | None
    metric: str
    confidence: float
    by_slice: Mapping[Hashable, Score]
    by_margin: Mapping[str, Score]

    @property
    def weakest_slices(self) -> list[tuple[Hashable, Score]]:
        """By the evidence of a shortfall, which few queries cannot give: the upper bound."""
        return sorted(self.by_slice.items(), key=lambda item: item[1].upper_bound)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw recall by slice, or by margin if there are no slices, with Matplotlib."""
        weakest = self.weakest_slices[:SLICES_DRAWN]
        groups = [("all queries", self), *(weakest or self.by_margin.items())]
        figures = [(label, vars(score)) for label, score in groups]
        return plots.recall(
            ax or plots.new_axes(), figures, self.top, "slice" if weakest else "margin"
        )

    def to_html(self, path: FilePath) -> None:
        """Write the figures as one self-contained page."""
        Comparison({"the search": self}).to_html(path)

    def __str__(self) -> str:
        shortlist = f" from {self.candidates} candidates" if self.candidates else ""
        text = (
            f"Recall@{self.top}{shortlist}, {self.n_queries:,} queries: {self.recall:.4f}, "
            f"at least {self.lower_bound:.4f} with {100 * self.confidence:.4g}% confidence"
        )
        if self.candidates != self.top and not math.isnan(self.before_rerank):
            text += f"; {self.before_rerank:.4f} before reranking"
        for label, score in self.weakest_slices[:1]:
            text += f". Weakest slice: {label!r}, with {score.recall:.4f}"
        return f"{text}."

    def __repr__(self) -> str:
        return f"<{self}>"


class Comparison(Mapping[Hashable, Recall]):
    """The `Recall` of several searches on the same queries, by their names."""

    def __init__(self, results: Mapping[Hashable, Recall]) -> None:
        self._results = dict(results)

    def __getitem__(self, name: Hashable) -> Recall:
        return self._results[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def to_dict(self) -> dict[str, Any]:
        return {str(name): found.to_dict() for name, found in self.items()}

    def to_html(self, path: FilePath) -> None:
        """Write them side by side, overall, by slice and by margin, as one self-contained page."""
        results = list(self.values())
        slices = sorted(
            results[0].by_slice, key=lambda it: min(r.by_slice[it].upper_bound for r in results)
        )
        margins = list(results[0].by_margin)
        pages.write("recall.html", path, results=self._results, slices=slices, margins=margins)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {found}" for name, found in self.items())


def measure_recall(
    truth: GroundTruth, shortlist: Array, candidates: int | None, alpha: float, ranked: bool = True
) -> Recall:
    """`ranked` says that the shortlist is in its order before reranking."""
    # Exact reranking keeps every true neighbour on the shortlist, so it need not be run.
    after = truth.recalls(shortlist, candidates if candidates and ranked else truth.top)
    before = truth.recalls(shortlist, truth.top) if ranked else None
    least = functools.partial(_least, top=truth.top, alpha=alpha)

    def score(chosen: Array | slice) -> Score:
        own = after[chosen]
        earlier = (_mean(before[chosen]), least(before[chosen])) if before is not None else None
        bounds = least(own), 1 - least(1 - own)
        return Score(len(own), _mean(own), *bounds, *(earlier or (math.nan, math.nan)))

    by_slice, slices = {}, truth.asked.slices
    if slices:
        by_slice = {label: score(slices.codes == code) for code, label in enumerate(slices.labels)}
    bands = np.searchsorted(list(MARGINS.values()), truth.margins)
    return Recall(
        **vars(score(slice(None))),
        top=truth.top,
        candidates=candidates,
        metric=truth.metric.name,
        confidence=1 - alpha,
        by_slice=by_slice,
        by_margin={name: score(bands == b) for b, name in enumerate(MARGINS) if b in bands},
    )


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else math.nan


def _least(values: Array, top: int, alpha: float) -> float:
    """With one neighbour a query, the law is known to be binomial."""
    return least_share(values.sum(), len(values), alpha) if top == 1 else lower_bound(values, alpha)
