"""What "near" means."""

from dataclasses import dataclass

from .._support.checks import one_of
from ..data import Array, Rows


@dataclass(frozen=True)
class Metric:
    name: str

    def prepare(self, rows: Rows) -> Rows:
        """The rows in the form that this metric compares."""
        return rows.normalized() if self == COSINE else rows

    def scores(self, values: Array) -> Array:
        """A search's values as the prepared rows' squared distances, or minus their products."""
        if self == INNER_PRODUCT:
            return -values
        return 2 * values if self == COSINE else values**2


EUCLIDEAN, COSINE, INNER_PRODUCT = map(Metric, ("euclidean", "cosine", "inner_product"))
METRICS = {metric.name: metric for metric in (EUCLIDEAN, COSINE, INNER_PRODUCT)}


def metric_named(name: str) -> Metric:
    return METRICS[one_of("metric", name, METRICS)]
