"""An index that is updated, filtered, saved and loaded, on the million token vectors."""

import itertools
import statistics
import tempfile
import time

import numpy as np
import turbovec

import jlsketch as jl

from .. import datasets
from ..harness import Finished, Race, finish
from ..searchers import QUERIES, SINGLY, TOP

TITLE = "An index in service"

SMALL, REPLACED = 10_000, 0.2


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def searches(index, queries, singly, **filters):
    if singly:
        return lambda: np.stack(
            [index.search(q, threads=1, **filters)[1] for q in queries[:SINGLY]]
        )
    return lambda: index.search(queries, threads=1, **filters)[1]


def races(job, index, filters, peer_name, peer, queries, target):
    exact = index.search(queries[:SINGLY], TOP, recall=1, **filters)[1][:, -1:]

    def check(ours, theirs):
        assert ours.shape == theirs.shape
        assert np.mean(ours[:SINGLY] <= exact) >= 0.99

    for singly in (False, True):
        sides = (
            searches(index, queries, singly, **filters),
            peer_name,
            searches(peer, queries, singly),
        )
        race = Race(
            f"{job}, {'alone' if singly else 'in a batch'}", *sides, check, target, repeats=3
        )
        yield finish(race, SINGLY if singly else QUERIES)


def replacing(X, queries):
    """Rows leave in random order, and each comes back under a new id."""
    leaving = np.random.default_rng(0).permutation(len(X))[: int(REPLACED * len(X))].tolist()
    ids = np.arange(2 * len(X))
    index, peer = jl.Index(X, ids=ids[: len(X)]), turbovec.IdMapIndex(dim=X.shape[1], bit_width=2)
    peer.add_with_ids(X, ids[: len(X)].view(np.uint64))

    def replace(add, remove, ids):
        for new, old in enumerate(leaving, len(X)):
            add(X[old : old + 1], ids[new : new + 1])
            remove(old)

    ours = seconds(replace, index.add, index.remove, ids) / len(leaving)
    theirs = seconds(replace, peer.add_with_ids, peer.remove, ids.view(np.uint64)) / len(leaving)
    assert len(index) == len(peer) == len(X)
    yield Finished(
        "Adding a row and removing one", ours, "turbovec, 2 bits", theirs, theirs / ours, 1
    )
    job = f"A query after {REPLACED:.0%} were replaced"
    yield from races(job, index, {}, "a fresh index", jl.Index(X), queries, 1 / 1.3)


def filtering(X, queries):
    percent = np.random.default_rng(0).integers(100, size=len(X))
    index = jl.Index(X, labels={"percent": percent})
    for kept in (99, 50, 30, 10, 1):
        filters, target = {"where": {"percent": range(kept)}}, 3 if kept == 1 else 1 / 1.2
        yield from races(
            f"`where` keeps {kept}%", index, filters, "no filter", index, queries, target
        )
    values = itertools.count(1)

    def first_use():
        """A value that no row has makes each condition a new one."""
        return index.search(queries[0], threads=1, where={"percent": [7, -next(values)]})[1]

    yield Race(
        "`where` keeps 1%, on its first use",
        first_use,
        "no filter",
        lambda: index.search(queries[0], threads=1)[1],
        lambda ours, theirs: np.testing.assert_array_less(theirs - 1e-6, ours),
        1 / 1.2,
    )


def saving(X):
    times = []
    for rows in (X[:SMALL], X):
        with tempfile.TemporaryDirectory() as folder:
            jl.Index(rows, ids=np.arange(len(rows))[::-1]).save(folder)
            index, saves, loads = jl.Index.load(folder), [], []
            for new in range(1, 42):
                index.add(X[new], -new)
                saves.append(seconds(index.save, folder))
                loads.append(seconds(jl.Index.load, folder))
            assert len(jl.Index.load(folder)) == len(rows) + len(saves)
            times.append((statistics.median(saves), statistics.median(loads)))
    for job, small, large in zip(("Saving one more row", "`load`"), *times, strict=True):
        yield Finished(job, large, f"at {SMALL:,} rows", small, small / large, 0.5)


def rows():
    X, queries = datasets.held_out("tokens", QUERIES)
    yield from replacing(X, queries)
    yield from filtering(X, queries)
    yield from saving(X)
