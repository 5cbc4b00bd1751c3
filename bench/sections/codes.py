"""`Index` on codes, beside the fastest quantisers that need no training."""

import multiprocessing
import os

import numpy as np

import jlsketch as jl

from .. import datasets, searchers
from ..harness import Figure, Mean, Race, duration, finish, seconds_per_call
from ..searchers import QUERIES, RECALL, SINGLY, TOP, Task

TITLE = "Search through codes: the time of one query"

MEANS = {False: ("in batches", 3), True: ("single queries", 2)}


def races(name, threads):
    task = Task.named(name)
    index = jl.Index(task.X)
    builds = [searchers.rabitq(task, threads), searchers.fast_scan(task, threads)]
    if np.allclose(task.norms, 1, atol=1e-3):
        builds += [searchers.turbo(task, bits) for bits in (2, 4)]
    peers = [peer for settle in builds if (peer := settle()).recall >= RECALL]

    def ours(queries):
        return index.search(queries, TOP, threads=threads)[0]

    def check(*results):
        # The single queries are a part of those that set the peer's effort.
        assert all(task.recall(rows) >= RECALL - 0.01 for rows in results)

    finished = []
    for singly, (mean, _) in MEANS.items():
        count = SINGLY if singly else QUERIES
        times = {p: seconds_per_call(task.calls(p.search, singly=singly)) / count for p in peers}
        fastest, *others = sorted(peers, key=times.get)
        beside = "; ".join(f"{peer.name} {duration(times[peer])}" for peer in others)
        race = Race(
            f"{name}, {'alone' if singly else 'in a batch'}, threads={threads}",
            task.calls(ours, singly=singly),
            f"{fastest.name} ({beside})",
            task.calls(fastest.search, singly=singly),
            check,
            target=1.5,
            mean=f"{mean}, threads={threads}",
            repeats=3,
        )
        finished.append(finish(race, count))
    if threads == 1:
        recall = 100 * task.recall(ours(task.queries))
        limit = task.X.shape[1] / 8 + 32
        finished.append(Figure(f"{name}: recall@{TOP}", recall, "%", at_least=100 * RECALL))
        finished.append(Figure(f"{name}: a row's codes", index.nbytes / len(index), "B", limit))
    return finished


def rows():
    for threads in (1, 2):
        os.environ["RAYON_NUM_THREADS"] = str(threads)  # read once, so each needs a new process
        with multiprocessing.get_context("spawn").Pool(1) as process:
            for name in datasets.NAMES:
                yield from process.apply(races, (name, threads))
        for mean, target in MEANS.values():
            yield Mean(f"{mean}, threads={threads}", target)
