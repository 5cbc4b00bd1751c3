"""Ids, labels, filters and updates, against exact search."""

import datetime
import pickle
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import faiss
import hard_data
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from neighbours import METRICS, costs_of, exact_costs, misses, most_misses
from numpy.testing import assert_allclose, assert_array_equal

import jlsketch as jl

D, SURE = 40, 1 - 1e-9
RNG = np.random.default_rng(0)
BASIS = RNG.standard_normal((4, D), np.float32)
X = RNG.standard_normal((3000, 4), np.float32) @ BASIS
P = jl.Gaussian(D, 24, seed=0)


class Updates(RuleBasedStateMachine):
    """`self.rows` has what the index should: a vector and a label for each id, in row order."""

    @initialize(
        metric=st.sampled_from(METRICS),
        kind=st.sampled_from(["codes", "floats", "sparse"]),
        naming=st.sampled_from([None, int, str]),
        count=st.sampled_from([0, 5, 400]),
    )
    def begin(self, metric, kind, naming, count):
        self.metric, self.naming, self.rows, self.numbered = metric, naming, {}, 0
        self.rng, self.folder = np.random.default_rng(count), tempfile.mkdtemp()
        self.contain = sp.csr_array if kind == "sparse" else np.asarray
        vectors, ids, labels = self.new_rows(count)
        first = {"X": self.contain(vectors), "ids": ids, "labels": labels} if count else {}
        self.index = jl.Index(
            p=P if kind == "floats" else None, metric=metric, recall=SURE, **first
        )

    def new_rows(self, count):
        vectors = self.rng.standard_normal((count, 4), np.float32) @ BASIS
        kinds = self.rng.choice(["a", "b", "c"], count, p=[0.8, 0.15, 0.05]).tolist()
        ids = self.naming and [*map(self.naming, self.rng.choice(900, count, replace=False) - 9)]
        numbers = range(self.numbered, self.numbered + count)
        for id, vector, kind in zip(ids or numbers, vectors, kinds, strict=True):
            self.rows.pop(id, None)
            self.rows[id] = vector, kind
        self.numbered += count
        return vectors, ids, {"kind": kinds}

    def some_ids(self, count):
        ids = list(self.rows)
        return [ids[i] for i in self.rng.permutation(len(ids))[:count]]

    @rule(count=st.sampled_from([1, 1, 3, 7, 30, 200]))
    def add(self, count):
        vectors, ids, labels = self.new_rows(count)
        given = self.contain(vectors.copy())
        assert self.index.add(given, ids, labels).tolist() == list(self.rows)[-count:]
        given *= 0  # the index has its own copy

    @rule(count=st.sampled_from([1, 1, 5, 60, 10_000]))
    def remove(self, count):
        self.index.remove(ids := self.some_ids(count))
        for id in ids:
            del self.rows[id]
            assert id not in self.index

    @rule(then=st.sampled_from(["go on", "load", "pickle"]))
    def save(self, then):
        self.index.save(self.folder)
        if then == "load":
            self.index = jl.Index.load(self.folder)
            self.index.verify()
        elif then == "pickle":
            self.index = pickle.loads(pickle.dumps(self.index))
            shutil.rmtree(self.folder)

    @precondition(lambda self: self.rows)
    @rule(
        kinds=st.sampled_from([None, "a", "c", ["b", "c"], "none"]),
        among=st.sampled_from([None, None, 0, 3, 300]),
        candidates=st.sampled_from([None, None, 10_000]),
    )
    def search(self, kinds, among, candidates):
        ids = None if among is None else self.some_ids(among)
        filters = {"where": kinds and {"kind": kinds}, "among": ids}
        passing = [
            id
            for id, (_, kind) in self.rows.items()
            if (kinds is None or kind in list(kinds)) and (ids is None or id in ids)
        ]
        queries = X[self.rng.integers(len(X), size=3)]
        found, values = self.index.search(queries, 2, candidates, **filters)
        assert found.shape == (3, min(2, len(passing)))
        if passing:
            exact = exact_costs(
                np.array([self.rows[id][0] for id in passing]), queries, self.metric
            )
            places = np.vectorize(passing.index)(found)
            for expected in (np.sort(exact)[:, :2], np.take_along_axis(exact, places, 1)):
                assert_allclose(costs_of(values, self.metric), expected, rtol=1e-4, atol=1e-5)
            near, _ = self.index.within(queries[0], values[0, -1], **filters)
            assert near.tolist()[:2] == found[0].tolist()

    @invariant()
    def holds_the_rows(self):
        assert len(self.index) == len(self.rows)
        if ids := self.some_ids(4):
            assert_array_equal(
                sp.csr_array(self.index.get(ids)).toarray(), [self.rows[id][0] for id in ids]
            )
            assert self.index.labels(ids)["kind"].tolist() == [self.rows[id][1] for id in ids]

    def teardown(self):
        shutil.rmtree(getattr(self, "folder", ""), ignore_errors=True)


@pytest.mark.usefixtures("short_segments")
def test_any_sequence_of_updates():
    run_state_machine_as_test(Updates, settings=settings(max_examples=60, stateful_step_count=40))


@pytest.mark.parametrize("share", [0.5, 0.1, 0.02])
@pytest.mark.parametrize("name", ["near ties", "clusters"])
def test_the_recall_holds_under_a_filter_and_across_segments(name, share):
    rows, queries = hard_data.make(name, 40_000, 96)
    passes = np.random.default_rng(0).random(len(rows)) < share
    exact, lost = exact_costs(rows[passes], queries, "euclidean"), 0
    for seed in range(4):
        index = jl.Index(rows[:30_000], labels={"on": passes[:30_000]}, seed=seed, recall=0.9)
        for part in (slice(30_000, 37_000), slice(37_000, None)):
            index.add(rows[part], labels={"on": passes[part]})
        # The second time, a rare label's codes have been copied.
        for filters in [{"where": {"on": True}}] * 2 + [{"among": np.flatnonzero(passes)}]:
            ids = index.search(queries, **filters)[0]
            assert passes[ids].all()
            lost += misses(np.cumsum(passes)[ids] - 1, exact).sum()
    assert lost <= most_misses(12 * len(queries) * 10, 0.9)


@pytest.mark.usefixtures("short_segments")
@pytest.mark.parametrize("rerank", [True, False])
def test_space_is_reclaimed_and_segments_stay_few(rerank):
    index = jl.Index(rerank=rerank)
    for start in range(0, 3000, 5):
        index.add(X[start : start + 5], range(start, start + 5))
    full = index.nbytes
    assert index.settings()["segments"] <= 12
    index.remove([id for id in range(3000) if id % 10])
    assert index.nbytes < 0.3 * full
    found = index.search(X[::10], 3)[0]
    assert (found % 10 == 0).all()
    assert (found == np.arange(0, 3000, 10)[:, None]).any(axis=1).mean() > 0.99


@pytest.mark.usefixtures("short_segments")
def test_a_search_sees_an_update_whole_or_not_at_all():
    index, done = jl.Index(X, ids=range(3000), recall=SURE), threading.Event()
    group, spot = np.arange(5000, 5020), np.full(D, 50, np.float32)
    index.add(np.tile(spot, (20, 1)), group)

    def search():
        seen = set()
        while not done.is_set():
            ids, distances = index.search(spot, 20, threads=1)
            assert_array_equal(ids, group)
            assert len(set(distances)) == 1
            seen.add(distances[0])
        return len(seen)

    with ThreadPoolExecutor(3) as pool:
        searches = [pool.submit(search) for _ in range(3)]
        try:
            for step in range(300):
                index.add(np.tile(spot + np.float32(step / 128), (20, 1)), group)
                index.remove(step)
        finally:
            done.set()
        assert max(future.result() for future in searches) > 1


def test_equal_rows_come_in_the_order_that_they_were_added():
    index = jl.Index(X[[0, 0, 1]], ids=["z", "b", "c"])
    index.add(X[0], "a")
    index.add(X[0], "z")
    assert index.search(X[0], 3)[0].tolist() == ["b", "a", "z"]


def test_row_numbers_are_never_used_again(tmp_path):
    index = jl.Index(X[:3])
    index.remove([0, 1, 2])
    index.save(tmp_path)
    assert jl.Index.load(tmp_path).add(X[0]).tolist() == [3]


def test_strings_that_share_a_hash(monkeypatch):
    monkeypatch.setattr("jlsketch.search.ids._hash", lambda text: bytes(8))
    index = jl.Index(X[:3], ids=["a", "b", "c"])
    assert_array_equal(index.get(["c", "a"]), X[[2, 0]])
    assert "d" not in index


def test_labels_of_any_plain_kind(tmp_path):
    day = datetime.date(2024, 2, 29)
    frame = pd.DataFrame({"n": pd.array([1, None, 3]), "at": pd.to_datetime([day] * 3)})
    index = jl.Index(X[:3], labels=frame)
    index.add(X[3], labels={"n": "1", "day": np.datetime64(day)})
    index.save(tmp_path)
    for each in (index, jl.Index.load(tmp_path)):
        assert each.labels(1) == {"n": None, "at": datetime.datetime(2024, 2, 29), "day": None}
        for where, ids in [({"n": 1}, [0]), ({"n": ["1", None]}, [1, 3]), ({"day": day}, [3])]:
            assert sorted(each.search(X[0], where=where)[0]) == ids


def test_an_empty_index_and_empty_updates():
    for index in (jl.Index(), jl.Index(X[:0]), jl.Index(p=P)):
        assert index.search(X[:2])[0].shape == (2, 0)
        assert len(index.within(X[0], 1)[0]) == len(index.add(X[:0])) == len(index) == 0
        index.remove([])


def test_with_faiss_rows_can_be_filtered_added_and_removed(tmp_path):
    index = jl.Index(
        X[:500], P, labels={"odd": np.arange(500) % 2}, faiss_index=faiss.IndexFlatL2(24)
    )
    index.add(X[500:510])
    assert index.search(X[[3, 505]], 1)[0].tolist() == [[3], [505]]
    assert (index.search(X[4], where={"odd": 1})[0] % 2).all()
    index.remove(3)
    assert 3 not in index.search(X[3])[0]
    with pytest.raises(ValueError, match="cannot be saved"):
        index.save(tmp_path)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda i: i.add(X[:2]), ValueError, "ids are integers, so give ids"),
        (lambda i: i.add(X[:2], ["a", "b"]), TypeError, "ids are integers, but ids has 'a'"),
        (lambda i: i.add(X[:2], [1, "b"]), TypeError, "all integers or all strings"),
        (lambda i: i.add(X[:2], [1.0, 2.0]), TypeError, "but one is 1.0"),
        (lambda i: i.add(X[:1], [2**63]), ValueError, "must fit int64"),
        (lambda i: i.add(X[:3], [7, 1, 7]), ValueError, "ids repeats 7"),
        (lambda i: i.add(X[:3], [1, 2]), ValueError, "2 ids for 3 rows"),
        (lambda i: i.add(X[:1, 1:], [1]), ValueError, "39 features; expected 40"),
        (lambda i: i.add([X[0], X[1] * np.nan], [1, 2]), ValueError, "row 1 of X holds NaN"),
        (lambda i: i.add(np.full(D, 0.1), 1), ValueError, "holds 0.1, .* keeps float32"),
        (lambda i: i.add(X[:2], [1, 2], {"k": [1]}), ValueError, "1 values for 2 rows"),
        (lambda i: i.add(X[:2], [1, 2], {"k": "ab"}), TypeError, "a value for each row"),
        (lambda i: i.add(X[:1], [1], {"k": [[1]]}), TypeError, "text, numbers, dates or None"),
        (lambda i: i.remove([1, 99]), KeyError, "no row with the id 99"),
        (lambda i: i.remove([1, 1]), ValueError, "ids repeats 1"),
        (lambda i: i.get([99]), KeyError, "no row with the id 99"),
        (lambda i: i.search(X[0], where={"lang": 1}), ValueError, "no label 'lang', among 'k'"),
        (lambda i: i.search(X[0], among=["a"]), TypeError, "among has 'a'"),
        (lambda i: jl.Index(X[:2]).add(X[:1], [5]), ValueError, "row numbers, so ids cannot"),
        (lambda i: jl.Index(X[:2], rerank=False).get(0), ValueError, "keeps no rows"),
        (lambda i: jl.Index(bits=3).add(X[0]), ValueError, "1, 2, 4 or 8"),
    ],
)
def test_a_mistake_changes_nothing(call, kind, message):
    index = jl.Index(X[:5], ids=range(5), labels={"k": range(5)})
    with pytest.raises(kind, match=message):
        call(index)
    assert len(index) == 5
    assert_array_equal(index.get(range(5)), X[:5])
