"""`Index` on codes, beside indexes that are trained on the data, on one thread."""

import time

import jlsketch as jl

from .. import datasets, searchers
from ..harness import Finished, Race, finish
from ..searchers import QUERIES, RECALL, SINGLY, TOP, Task

TITLE = "Search through codes, beside trained indexes"


def timed(build, *arguments):
    start = time.perf_counter()
    return build(*arguments), time.perf_counter() - start


def rows():
    for name in datasets.NAMES:
        task = Task.named(name)
        index, our_build = timed(jl.Index, task.X)
        for kind, build in [("√n lists", searchers.rabitq_lists), ("a graph", searchers.hnsw)]:
            settle, seconds = timed(build, task, 1)
            peer = settle()
            title = f"{peer.name}, {kind}"
            yield Finished(f"{name}, building", our_build, title, seconds, seconds / our_build)
            if peer.recall < RECALL:
                title += f", at a recall of only {peer.recall:.3f}"
            yield from races(task, index, peer, title)


def races(task, index, peer, title):
    def ours(queries):
        return index.search(queries, TOP, threads=1)[0]

    def check(found, theirs):
        assert task.recall(found) >= RECALL
        assert task.recall(theirs) >= peer.recall - 0.02

    for singly in (False, True):
        job = f"{task.name}, one query {'alone' if singly else 'in a batch'}"
        sides = task.calls(ours, singly=singly), title, task.calls(peer.search, singly=singly)
        yield finish(Race(job, *sides, check, repeats=3), SINGLY if singly else QUERIES)
