"""`recall`: how many of the true nearest neighbours a search through the map finds."""

import dataclasses
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.checks import integer, number
from .._support.results import Result
from ..data import Array
from ..maps import Projection
from ..pipeline import Artifact, SearchSettings, as_artifact
from ..search.requests import default_candidates
from ..search.stores.base import Store
from ..search.stores.floats import FloatStore
from . import plots
from .confidence import lower_bound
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
    """Mean recall of some queries after and before reranking, each with its lower bound."""

    n_queries: int
    recall: float
    lower_bound: float
    before_rerank: float
    before_rerank_lower_bound: float


@dataclass(frozen=True, eq=False, repr=False)
class Recall(Score):
    """Recall over all queries, by slice and by margin. Each bound alone holds with `confidence`.

    A query's margin is (b - a) / (b + a), for its squared distances a and b to the last wanted
    neighbour and the next: a distortion below it cannot change the set of neighbours.
    """

    top: int
    candidates: int
    metric: str
    confidence: float
    by_slice: Mapping[Hashable, Score]
    by_margin: Mapping[str, Score]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw recall by slice, or by margin if there are no slices, with Matplotlib."""
        weakest = sorted(self.by_slice.items(), key=lambda item: item[1].lower_bound)[:SLICES_DRAWN]
        groups = [("all queries", self), *(weakest or self.by_margin.items())]
        figures = [(label, vars(score)) for label, score in groups]
        return plots.recall(
            ax or plots.new_axes(), figures, self.top, "slice" if weakest else "margin"
        )

    def __repr__(self) -> str:
        text = (
            f"Recall@{self.top} from {self.candidates} candidates, {self.n_queries:,} queries: "
            f"{self.recall:.4f}, at least {self.lower_bound:.4f} with "
            f"{100 * self.confidence:.4g}% confidence; {self.before_rerank:.4f} before reranking."
        )
        if self.by_slice:
            label, score = min(self.by_slice.items(), key=lambda item: item[1].lower_bound)
            text += f" Lowest bound of a slice: {score.lower_bound:.4f}, for {label!r}."
        return f"<{text}>"


def recall(
    X: Any,
    queries: Any,
    p: Projection | Artifact,
    *,
    top: int = 10,
    candidates: int | None = None,
    slices: Any = None,
    metric: str | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Recall:
    """The recall of `Index(X, p).search(queries, top, candidates)` against exact search.

    `candidates` defaults to what the artifact was tuned with, else to 10 x top.
    `queries` is a set of vectors, with a label in `slices` for each; or a number of rows to hold
    out of X, chosen by `seed`, with a label for each row of X. A query equal to a row of X is not
    its own neighbour, and a row as near as a true neighbour counts as one. `metric` defaults to
    the artifact's, else to "euclidean".
    """
    alpha = 1 - number("confidence", confidence, below=1)
    artifact = as_artifact(p, X)
    tuned, top = artifact.search or SearchSettings(), integer("top", top)
    settings = dataclasses.replace(
        tuned,
        metric=tuned.metric if metric is None else metric,
        top=top,
        candidates=default_candidates(artifact.search, top) if candidates is None else candidates,
    )
    truth = GroundTruth(artifact.preprocessing, artifact.rows(X), queries, settings, slices, seed)
    store = FloatStore.project(truth.corpus, artifact.map, tuned.dtype if artifact.search else None)
    return measure_recall(truth, store, settings, alpha)


def measure_recall(
    truth: GroundTruth, store: Store, settings: SearchSettings, alpha: float
) -> Recall:
    # Exact reranking keeps every true neighbour on the shortlist, so it need not be run.
    shortlist = store.shortlist(truth.queries, min(settings.candidates + 1, len(truth.corpus)))
    after = truth.recalls(shortlist, settings.candidates)
    before = truth.recalls(shortlist, settings.top)

    def score(chosen: Array | slice) -> Score:
        count = len(after[chosen])
        means = [float(part[chosen].mean()) if count else math.nan for part in (after, before)]
        bounds = [lower_bound(mean, count, alpha) for mean in means]
        return Score(count, means[0], bounds[0], means[1], bounds[1])

    by_slice, slices = {}, truth.slices
    if slices:
        by_slice = {label: score(slices.codes == code) for code, label in enumerate(slices.labels)}
    bands = np.searchsorted(list(MARGINS.values()), truth.margins)
    return Recall(
        **vars(score(slice(None))),
        top=settings.top,
        candidates=settings.candidates,
        metric=settings.metric,
        confidence=1 - alpha,
        by_slice=by_slice,
        by_margin={name: score(bands == b) for b, name in enumerate(MARGINS) if b in bands},
    )
