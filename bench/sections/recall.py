"""The recall that `Index` reaches on real vectors, beside the recall that was asked for."""

import numpy as np

import jlsketch as jl

from .. import datasets
from ..harness import Figure
from ..searchers import QUERIES, Task

TITLE = "Recall: the worst of top 1, 10 and 100"

TOPS, RECALLS, SEEDS = (1, 10, 100), (0.9, 0.99, 0.999), range(3)


def tasks():
    """Each group of cases, with its name."""
    for name in datasets.NAMES:
        yield name, [Task.named(name, max(TOPS))]
    tokens, queries = datasets.held_out("tokens", QUERIES)
    yield (
        "10,000 and 100,000 tokens",
        [Task("", tokens[::k].copy(), queries, 100) for k in (100, 10)],
    )
    yield "glosses, for tokens as queries", [Task("", datasets.load("glosses"), queries, 100)]


def measured(task):
    """By the recall asked for and by top, averaged over queries and seeds."""
    indexes = [jl.Index(task.X, seed=seed) for seed in SEEDS]

    def mean(recall, top):
        found = [index.search(task.queries, top, recall=recall)[0] for index in indexes]
        return np.mean([task.recall(rows, top) for rows in found])

    return [[mean(recall, top) for top in TOPS] for recall in RECALLS]


def rows():
    for name, group in tasks():
        lowest = np.min([measured(task) for task in group], axis=(0, 2))
        for asked, found in zip(RECALLS, lowest, strict=True):
            job = f"{name}, `recall={asked}`: neighbours missed"
            yield Figure(job, 100 * (1 - found), "%", at_most=round(100 * (1 - asked), 1))
