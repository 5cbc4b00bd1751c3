"""The rows that an index holds, by their ids or in their order."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data import Array, Matrix
from ..data.sources import Source
from ..data.sparse import stack_rows
from ..data.types import RowChoice
from .filters import passing
from .ids import Ids
from .labels import checked_where
from .snapshot import Snapshot


def gathered(now: Snapshot, located: Iterable[tuple[int, Array, Array]]) -> Matrix:
    """`located` has a segment's place, places in the result, and their rows in that segment."""
    places, blocks = [], []
    for place, which, rows in located:
        places.append(which)
        blocks.append(now.scheme.cast(now.held[place].segment.store.corpus.originals(rows)))
    if not blocks:
        return np.empty(
            (0, steps.n_features if (steps := now.scheme.steps) else 0), now.scheme.dtype
        )
    stacked = stack_rows(blocks) if now.scheme.sparse else np.concatenate(blocks)
    return stacked[np.argsort(np.concatenate(places))]


class Contents(Source):
    """The rows that have not been removed, in the order that they were added."""

    def __init__(self, now: Snapshot) -> None:
        if not now.rows or now.scheme.steps is None or now.scheme.dtype is None:
            raise ValueError("the index is empty")
        self.scheme, self.steps, self._now = now.scheme, now.scheme.steps, now
        self.shape, self.dtype = (now.rows, self.steps.n_features), now.scheme.dtype
        self.sparse = now.scheme.sparse
        self._live = [held.live_rows() for held in now.held]
        self._starts = np.cumsum([0, *map(len, self._live)])

    @property
    def size(self) -> int:
        return sum(held.rows * held.segment.store.corpus.rows.row_size for held in self._now.held)

    def __getitem__(self, rows: RowChoice) -> Matrix:
        chosen = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        owners, located = self._starts.searchsorted(chosen, "right") - 1, []
        for place in np.unique(owners).tolist():
            self._now.held[place].segment.require_unchanged()
            which = np.flatnonzero(owners == place)
            located.append((place, which, self._live[place][chosen[which] - self._starts[place]]))
        return gathered(self._now, located)

    def ids(self) -> Ids:
        pairs = zip(self._now.held, self._live, strict=True)
        return Ids.joined([held.segment.ids.select(live) for held, live in pairs])

    def passing(self, where: Any, among: Any) -> Array:
        """The places of the rows that a search with these filters may find."""
        now, passes = self._now, np.ones(self.shape[0], bool)
        if where is not None and (condition := checked_where(where, now.label_names)):
            pairs = zip(now.held, self._live, strict=True)
            passes = np.concatenate(
                [passing(held.segment, condition)[live] for held, live in pairs]
            )
        places = np.flatnonzero(passes)
        if among is None:
            return places
        return np.intersect1d(places, self.ids().find(now.own_ids(among, "among"))[1])
