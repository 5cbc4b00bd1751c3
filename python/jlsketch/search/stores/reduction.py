"""A map, with what keeps the digits of its results in the type that they are stored in."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...data import Array, Matrix, Rows, blocks
from ...data.centres import less, median_row
from ...data.rows import squared_norms
from ...maps import Projection
from ...pipeline import project

SAMPLED_ROWS = 64
# float16 loses digits below 2**-14. Typical values under this leave smaller ones too little room.
SMALLEST_IN_FLOAT16 = 2**-8


@dataclass(frozen=True, eq=False)
class Reduction:
    """Gives p(x - centre) / unit, which changes all distances alike."""

    map: Projection
    centre: Matrix | None = None  # one row in float64, dense or sparse as the rows are
    unit: float = 1

    @classmethod
    def fitted(cls, rows: Rows, p: Projection, dtype: DTypeLike) -> "Reduction":
        """Plain projections, unless rows so far from the origin or so small would be blurred."""
        count = min(len(rows), SAMPLED_ROWS, blocks.rows_in_block(rows.row_size, blocks.LARGE))
        chosen = np.linspace(0, len(rows) - 1, count, dtype=np.intp)
        rows.select(chosen).require_measurable()
        sample = rows.take(chosen, np.float64)
        centre = median_row(sample)
        lengths = np.sqrt(squared_norms(sample))
        spreads = np.sqrt(squared_norms(less(sample, centre)))
        # At this ratio, the offset takes a third of the digits.
        coarsest = max(np.finfo(dtype).eps, np.finfo(rows.dtype).eps)
        far = np.median(lengths) > np.median(spreads) * float(coarsest) ** (-1 / 3)
        size = np.median(spreads if far else lengths) / np.sqrt(p.n_components)
        small = np.dtype(dtype) == np.float16 and 0 < size < SMALLEST_IN_FLOAT16
        return cls(p, centre if far else None, 2.0 ** np.round(np.log2(size)) if small else 1)

    @property
    def is_plain(self) -> bool:
        return self.centre is None and self.unit == 1

    def without_centre(self) -> "Reduction":
        return dataclasses.replace(self, centre=None)

    def __call__(
        self, rows: Rows, dtype: DTypeLike | None = None, threads: int | None = None
    ) -> Array:
        """The reduced rows, rounded to `dtype`."""
        stored: np.dtype[Any] = np.dtype(dtype or rows.dtype)
        if self.is_plain and stored == rows.dtype:
            return project(rows, self.map, threads)
        Y = np.empty((len(rows), self.map.n_components), stored)
        dense_width = rows.width if isinstance(self.centre, np.ndarray) else 1
        for span in rows.spans(blocks.LARGE // 4, max(self.map.n_components, dense_width)):
            part = rows.select(span)
            if self.centre is not None:
                part.require_finite()
                part = Rows(less(part.take(dtype=np.float64), self.centre), rows.name)
            try:
                with np.errstate(over="raise"):
                    Y[span] = project(part, self.map, threads) / self.unit
            except FloatingPointError as error:
                raise ValueError(f"the projections of {rows.name} overflow {Y.dtype}") from error
        return Y
