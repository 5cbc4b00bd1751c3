"""Finds the smallest map that is shown to meet the targets, in as few trials as it can.

Each family and seed is a list of maps, from the largest down. A map counts only if it and all above
it pass. Then only a list's first false claim can lead to a wrong choice, so only the lists share
the chance of error. Trials that could not change the choice are left out.
"""

from collections.abc import Sequence

from .._support.progress import progress
from ..maps import Projection
from .trials import Testbed, Trial


def select(lists: Sequence[Sequence[Projection]], testbed: Testbed) -> tuple[list[Trial], Trial]:
    """The trials that were run, and the best or else the nearest."""
    tried: dict[Projection, Trial] = {}

    def passes(p: Projection) -> bool:
        if p not in tried:
            tried[p] = testbed.try_map(p)
        return not tried[p].misses

    def oversize(p: Projection) -> list[str]:
        return testbed.storage_misses(testbed.storage(p.n_components))

    best: Projection | None = None
    for maps in progress(lists, "families and seeds"):
        fitting = [p for p in maps if not oversize(p)]
        smaller = [p for p in fitting if best is None or p.n_components < best.n_components]
        if not smaller or not passes(smaller[0]):
            continue
        for p in progress(fitting, "sizes"):
            if not passes(p):
                if p.n_components > smaller[0].n_components:
                    luck = f"the larger k={p.n_components} failed, so this may be luck"
                    tried[smaller[0]] = tried[smaller[0]].missing(luck)
                break
            best = p if p in smaller else best

    if best is None:  # to say what it would take
        for p in filter(oversize, reversed(lists[0])):
            is_enough = passes(p)
            tried[p] = tried[p].missing(*oversize(p))
            if is_enough:
                return list(tried.values()), tried[p]
        return list(tried.values()), max(tried.values(), key=_nearness)
    if testbed.truth:
        tried[best] = testbed.with_p99(tried[best], testbed.store_of(best), testbed.request)
    return list(tried.values()), tried[best]


def _nearness(trial: Trial) -> tuple[float, float, int]:
    recall = trial.recall.lower_bound if trial.recall else 0
    return recall, -(trial.distortion or 0), trial.n_components
