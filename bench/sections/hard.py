"""`Index` on data where codes rule out little, beside exact search, on one thread."""

import functools

import faiss
import numpy as np
import threadpoolctl

import jlsketch as jl
from tests import hard_data

from ..harness import Race, finish, seconds_per_call

TITLE = "Search through codes on hard data: the time of one query"

TOP, QUERIES, SINGLY = 10, 256, 16
CASES = [
    *((kind, 100_000, 256) for kind in hard_data.KINDS if kind != "clusters"),
    *(("Gaussian", n, d) for n, d in [(200_000, 1), (200_000, 33), (10_000, 5000), (2000, 129)]),
]


def in_numpy(X, norms, queries):
    scores = (-2 * queries) @ X.T
    scores += norms
    return np.argpartition(scores, TOP)[:, :TOP]


def races(kind, n, d):
    X, queries = hard_data.make(kind, n, d, QUERIES)
    index, flat = jl.Index(X), faiss.IndexFlatL2(d)
    flat.add(X)
    last = index.search(queries, TOP, recall=1)[1][:, -1:]
    searches = {
        "jlsketch": lambda some: index.search(some, TOP, threads=1)[1],
        "`faiss.IndexFlatL2`": lambda some: flat.search(some, TOP)[1],
        "NumPy": functools.partial(in_numpy, X, np.vecdot(X, X)),
    }

    def check(distances, theirs):
        # The peers cancel in float32 on some of this data, and queries that are alike share
        # one seed's luck. The tests hold the recall, over seeds.
        assert distances.shape == theirs.shape
        assert np.mean(distances <= last[: len(distances)]) >= 0.9

    for how, batches in [("in a batch", [queries]), ("alone", queries[:SINGLY, None])]:
        calls = {
            name: lambda search=search, batches=batches: np.vstack([*map(search, batches)])
            for name, search in searches.items()
        }
        ours = calls.pop("jlsketch")
        fastest = min(calls, key=lambda name: seconds_per_call(calls[name]))
        race = Race(
            f"{kind}, {n:,} x {d}, {how}", ours, fastest, calls[fastest], check, 0.5, repeats=3
        )
        yield finish(race, sum(map(len, batches)))


def rows():
    with threadpoolctl.threadpool_limits(1):
        for case in CASES:
            yield from races(*case)
