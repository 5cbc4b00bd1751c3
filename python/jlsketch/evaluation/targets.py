"""What `tune` is asked for, and how a measurement can miss it."""

from collections.abc import Iterator
from dataclasses import dataclass

from .._support.results import Result
from .confidence import samples_needed
from .scores import Recall, Score


@dataclass(frozen=True, eq=False)
class Targets(Result):
    """`storage` is a share of X's bytes, `latency` the seconds of one query's p99, and `eps` the
    most for the `quantile` of the pairs' distortions.
    """

    recall: float | None
    slice_recall: float | None
    storage: float | None
    latency: float | None
    confidence: float
    eps: float | None = None
    quantile: float = 0.99

    def recall_misses(self, found: Recall) -> Iterator[str]:
        for name, score, target in self._for_recall(found):
            needed = samples_needed(target, 1 - found.confidence)
            if score.n_queries < needed:
                yield (
                    f"too few queries to show a {name} of {target:g}: there are "
                    f"{score.n_queries} distinct ones, and it takes at least {needed}"
                )
            elif score.lower_bound < target:
                hint = " (more queries may close the gap)" if score.recall > target else ""
                yield (
                    f"{name} is {score.recall:.4f}, with a lower bound of "
                    f"{score.lower_bound:.4f}, under {target:g}{hint}"
                )

    def _for_recall(self, found: Recall) -> Iterator[tuple[str, Score, float]]:
        if self.recall is not None:
            yield "recall", found, self.recall
        if self.slice_recall is not None:
            for label, score in found.weakest_slices:
                yield f"recall of slice {label!r}", score, self.slice_recall

    def distortion_misses(self, measured: float, bound: float) -> Iterator[str]:
        if self.eps is not None and bound > self.eps:
            figure = "worst distortion" if self.quantile == 1 else f"{self.quantile:g} quantile"
            limit = "" if bound == measured else f", with an upper bound of {bound:.4f}"
            yield f"the {figure} is {measured:.4f}{limit}, over {self.eps:g}"

    def storage_misses(self, storage: float, must_shrink: bool) -> Iterator[str]:
        if self.storage is not None and storage > self.storage:
            yield f"storage is {storage:.1%} of X, over {self.storage:.1%}"
        elif self.storage is None and must_shrink and storage >= 1:
            yield f"storage is {storage:.1%} of X, so nothing is saved"

    def latency_misses(self, seconds: float) -> Iterator[str]:
        if self.latency is not None and seconds > self.latency:
            yield f"p99 latency may be {1e3 * seconds:.3g} ms, over {1e3 * self.latency:.3g} ms"
