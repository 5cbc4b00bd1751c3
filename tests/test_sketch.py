import itertools
import pickle

import frozen
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jlsketch as jl
from jlsketch.maps import FAMILIES, make_map

X = np.random.default_rng(0).standard_normal((6000, 3))
P = jl.SparseJL(2**62, 16, seed=1)


@given(
    family=st.sampled_from(sorted(FAMILIES)),
    cuts=st.lists(st.integers(0, 6000), max_size=30),
    axis=st.sampled_from([0, 1, -1]),
    shuffled=st.booleans(),
    random=st.randoms(),
)
def test_any_pieces_in_any_order_and_on_any_shards_give_the_whole(
    family, cuts, axis, shuffled, random
):
    p = make_map(family, 6000, 6000 if family == "rotation" else 16, 3)
    edges = [0, *sorted(cuts), 6000]
    pieces = list(itertools.pairwise(edges))
    if shuffled:
        random.shuffle(pieces)
    shards = [jl.Sketch(p, axis) for _ in range(1 + shuffled)]
    for start, stop in pieces:
        block = random.choice([np.array, np.array, sp.csr_array])(
            X[start:stop].T if axis else X[start:stop]
        )
        random.choice(shards).update(block, start if shuffled else None)
        (block.data if sp.issparse(block) else block)[...] = np.nan  # the caller reuses its memory
    for other in shards[1:]:
        shards[0].merge(pickle.loads(pickle.dumps(other)))
    assert shards[0].n_seen == 6000
    assert_allclose(shards[0].result, p.transform(X.T if axis else X, axis=axis), atol=1e-10)


def test_a_stream_of_unknown_length():
    sketch = jl.Sketch(P)
    for count, block in enumerate(np.split(X.astype(np.float32), 200), 1):
        sketch.update(block)
        if count in (7, 200):
            assert sketch.result.dtype == np.float32
            assert_allclose(sketch.result, P.transform(X[: 30 * count], axis=0, start=0), atol=1e-4)
    sketch.update(X[:2], 2**61)
    assert sketch.result.dtype == np.float64


@pytest.mark.parametrize(
    ("block", "start", "message"),
    [
        (X[:5], 8, "had feature 10 already"),
        (X[:5], 29, "had feature 29 already"),
        (X[:5, :2], 30, r"shape \(2,\), but earlier ones had \(3,\)"),
        (X[:5], 2**62 - 4, "wider than the stream"),
        (X[:5] * [1, np.nan, 1], 30, "NaN.* 30"),
        (sp.csr_array(X[:5] * [1, np.inf, 1]), 30, "infinity"),
        (X[:5], -1, "start must be at least 0"),
    ],
)
def test_a_refused_block_changes_nothing(block, start, message):
    sketch = jl.Sketch(P)
    sketch.update(X[10:20], 10)
    sketch.update(X[20:30])
    with pytest.raises(ValueError, match=message):
        sketch.update(block, start)
    sketch.update(X[30:40])
    assert_allclose(sketch.result, P.transform(X[10:40], axis=0, start=10))


def test_merging_refuses_overlaps_and_other_maps():
    sketch = jl.Sketch(P)
    with pytest.raises(ValueError, match="no block yet"):
        sketch.result  # noqa: B018
    sketch.update(X[:9])
    before = sketch.result
    for other, message in [
        (sketch, "already"),
        (jl.Sketch(jl.SparseJL(2**62, 16, seed=2)), "seed=2"),
    ]:
        with pytest.raises(ValueError, match=message):
            sketch.merge(other)
    assert_array_equal(sketch.result, before)


def test_a_stored_sketch_goes_on():
    sketch = pickle.loads((frozen.FOLDER / "sketch.pickle").read_bytes())
    sketch.update(frozen.rows()[50:, :2])
    assert_allclose(sketch.result, P.transform(frozen.rows()[:, :2], axis=0, start=0), atol=1e-3)


@pytest.mark.parametrize(("start", "feature"), [(6, 10), (19, 19)])
def test_an_overlap_of_one_feature_is_refused(start, feature):
    sketch = jl.Sketch(jl.CountSketch(100, 8, seed=0))
    sketch.update(np.ones((10, 2)), 10)
    with pytest.raises(ValueError, match=f"has had feature {feature} already"):
        sketch.update(np.ones((5, 2)), start)
    assert sketch.n_seen == 10
