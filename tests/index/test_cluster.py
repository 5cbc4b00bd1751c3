"""An index of a Dask array, on a local cluster of processes."""

import os

import dask.array as da
import distributed
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jlsketch as jl

RNG = np.random.default_rng(0)
X = RNG.standard_normal((6000, 4), np.float32) @ RNG.standard_normal((4, 48), np.float32)
SETTINGS = {
    "ids": [f"r{i}" for i in range(6000)],
    "labels": {"third": np.arange(6000) % 3},
    "recall": 1 - 1e-9,
    "metric": "inner_product",
}


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **addresses
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def answers(index):
    found = [
        index.search(X[:9]),
        index.search(X[0], 3, 6000, where={"third": 1}, among=["r1", "r2", "r5998"]),
        *index.within(X[:3], 300),
    ]
    return [part.tolist() for pair in found for part in pair]


def test_shards_answer_as_one_index_does_and_survive_a_lost_worker(client, tmp_path):
    with client.as_current():
        sharded = jl.Index(da.from_array(X, chunks=(700, 20)), **SETTINGS)
    local = jl.Index(X, **SETTINGS)
    holders = [
        worker
        for worker, keys in client.has_what().items()
        if any("Shard" in str(key) for key in keys)
    ]
    assert len(holders) == 2
    assert answers(sharded) == answers(local)

    for index in (sharded, local):
        index.remove(local.search(X[0], 2)[0])
        index.add(9 * X[1], "r4000", {"third": 1})
    os.kill(client.run(os.getpid)[holders[0]], 9)
    assert answers(sharded) == answers(local)
    assert_array_equal(sharded.get(["r5000", "r3"]), X[[5000, 3]])
    sharded.save(tmp_path)
    assert answers(jl.Index.load(tmp_path)) == answers(local)


def test_a_bad_row_is_named_by_its_place_in_the_whole(client):
    rows = X.copy()
    rows[4321, 5] = np.nan
    with client.as_current(), pytest.raises(ValueError, match="row 4321 of X holds NaN"):
        jl.Index(da.from_array(rows, chunks=(700, 48)))
