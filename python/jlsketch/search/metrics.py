"""What "near" means. Each metric is found from squared distances between prepared rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._support.checks import one_of
from ..data import Array, Matrix, Rows
from ..data.rows import squared_norms


@dataclass(frozen=True)
class Metric:
    name: ClassVar[str]

    def prepare(self, rows: Rows) -> Rows:
        """The rows in the form that this metric compares."""
        return rows

    def offsets(self, block: Matrix) -> Array:
        """What each prepared row adds to its squared distances."""
        return np.zeros(block.shape[0])

    def values(self, squares: Array) -> Array:
        """The distances that users see."""
        return np.asarray(np.sqrt(squares))


class Euclidean(Metric):
    name = "euclidean"


class Cosine(Metric):
    """1 - cosine, which is half the squared distance between unit rows."""

    name = "cosine"

    def prepare(self, rows: Rows) -> Rows:
        return rows.normalized()

    def offsets(self, block: Matrix) -> Array:
        # A zero row has no direction, and counts as at right angles to everything.
        return np.where(squared_norms(block) == 0, 1.0, 0.0)

    def values(self, squares: Array) -> Array:
        return squares / 2


EUCLIDEAN = Euclidean()
METRICS = {metric.name: metric for metric in (EUCLIDEAN, Cosine())}


def metric_named(name: str) -> Metric:
    return METRICS[one_of("metric", name, METRICS)]
