import copy
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta, binom, norm

import jlsketch as jl

RNG = np.random.default_rng(0)
X = RNG.standard_normal((200, 100), np.float32) + 3
Q = jl.Quantizer(100, seed=5, bits=2, n_components=70, center=X.mean(axis=0))
CODES = Q.encode(X)
FALSE_ALARM = 1e-5


@pytest.mark.parametrize("metric", ["sqeuclidean", "inner_product"])
@pytest.mark.parametrize(("bits", "m"), [(1, 200), (2, 200), (4, 200), (8, 200), (1, 64), (4, 99)])
def test_estimates_are_unbiased_and_know_their_errors(metric, bits, m):
    rng, seeds = np.random.default_rng(1), 2000
    query, other, centre = rng.standard_normal((3, 200))
    rows = np.vstack([other, query + other, 3 * query + other, -query + other, np.eye(1, 200)])
    exact = rows @ query if metric == "inner_product" else np.sum((rows - query) ** 2, axis=1)
    results = []
    for seed in range(seeds):
        q = jl.Quantizer(200, seed=seed, bits=bits, n_components=m, center=centre / 2)
        results.append(q.estimate(query, q.encode(rows), metric))
    values, errors = np.transpose(results, (1, 0, 2))
    bias = np.abs(values.mean(axis=0) - exact)
    assert np.all(bias < norm.isf(FALSE_ALARM) * values.std(axis=0) / np.sqrt(seeds))
    assert_allclose(np.sqrt(np.mean(errors**2, axis=0)), values.std(axis=0), rtol=0.1)


@pytest.mark.parametrize(("d", "m"), [(1024, 512), (1024, 256), (768, 384), (256, 128), (64, 64)])
def test_tails_are_those_of_a_uniform_rotation(d, m):
    """One-hots d/2 and d/4 apart are the pairs that a Hadamard transform mixes worst."""
    seeds, scores = 10_000, []
    row, queries = np.eye(d)[0], np.eye(d)[[d // 2, d // 4, 1]]
    for seed in range(seeds):
        q = jl.Quantizer(d, seed=seed, n_components=m)
        code = q.encode(row)
        alignment = code[-12:-8].view("<f4")[0]
        scores.append(q.estimate(queries, code, "inner_product")[0] / np.sqrt(alignment**-2 - 1))
    for tail in (0.05, 0.005, 0.0005):
        limit = 2 * beta.isf(tail, (d - 2) / 2, (d - 2) / 2) - 1  # of a unit vector's coordinate
        for side in (1, -1):
            beyond = np.sum(side * np.array(scores) > limit, axis=0)
            assert np.all(beyond <= binom.isf(FALSE_ALARM, seeds, tail))


@pytest.mark.parametrize(("bits", "error"), [(1, 0.756), (2, 0.367), (4, 0.108), (8, 0.0094)])
def test_rounding_loses_the_least_that_a_uniform_grid_can(bits, error):
    rows = np.random.default_rng(2).standard_normal((2000, 512))
    q = jl.Quantizer(512, seed=0, bits=bits)
    decoded = q.decode(q.encode(rows))
    assert q.code_size == 64 * bits + 16
    assert_allclose(np.linalg.norm(rows - decoded) / np.linalg.norm(decoded), error, rtol=0.03)


def test_a_row_at_the_centre_is_exact():
    values, errors = Q.estimate(X, Q.encode(Q.center))
    assert_allclose(values, np.sum((X - Q.center) ** 2, axis=1), rtol=1e-6)
    assert_array_equal(errors, 0)


def test_shapes_and_types():
    assert (CODES.dtype, CODES.shape, Q.encode(X[0]).shape) == (np.uint8, (200, 34), (34,))
    assert (Q.encode(X[:0]).shape, Q.decode(CODES[:0]).shape) == ((0, 34), (0, 100))
    assert (Q.decode(CODES[0]).shape, Q.decode(CODES).dtype) == ((100,), np.float32)
    assert Q.estimate(X[:3], CODES[::2])[1].shape == (3, 100)
    assert Q.estimate(X[:3], CODES[:0])[0].shape == (3, 0)
    assert Q.estimate(X[0].astype(float), CODES[0])[0].dtype == np.float64


def test_is_a_value(tmp_path):
    Q.save(tmp_path / "q.json")
    same = [jl.Quantizer.load(tmp_path / "q.json"), pickle.loads(pickle.dumps(Q)), copy.copy(Q)]
    assert {*same} == {Q}
    assert_array_equal(same[0].encode(X), CODES)
    settings = {"seed": 5, "bits": 2, "n_components": 70, "center": Q.center}
    changes = [{}, {"seed": 6}, {"bits": 4}, {"n_components": 71}, {"center": Q.center + 1e-12}]
    assert len({jl.Quantizer(100, **settings | change).fingerprint for change in changes}) == 5
    assert jl.Quantizer(3, seed=0, center=[0, -0.0, 0]) == jl.Quantizer(3, seed=0)
    with pytest.raises(AttributeError, match="immutable"):
        Q.seed = 1
    with pytest.raises(ValueError, match="read-only"):
        Q.center[0] = 1


@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": "6"}, "checksum"), ({"version": 2}, "version"), ({"format": "x"}, "quantizer")],
)
def test_a_changed_file_is_refused(tmp_path, change, message):
    (tmp_path / "q.json").write_text(json.dumps(Q.to_dict() | change))
    with pytest.raises(ValueError, match=message):
        jl.Quantizer.load(tmp_path / "q.json")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jl.Quantizer(8, seed=0, bits=3), "bits must be 1, 2, 4 or 8, got 3"),
        (lambda: jl.Quantizer(0, seed=0), "n_features"),
        (lambda: jl.Quantizer(2**20 + 1, seed=0), "n_features"),
        (lambda: jl.Quantizer(8, seed=0, n_components=9), "n_components"),
        (lambda: jl.Quantizer(8, seed=0, center=[1, 2]), "center must have 8 values, not 2"),
        (lambda: jl.Quantizer(2, seed=0, center=[]), r"center .* not of shape \(0,\)"),
        (lambda: jl.Quantizer(2, seed=0, center=[1, np.nan]), "center.*1"),
        (lambda: Q.encode(X[:, 1:]), "X has 99 features; expected 100"),
        (lambda: Q.encode([X[0], X[1] * np.nan]), "row 1 of X holds NaN"),
        (lambda: Q.encode([X[0], X[1].astype(float) * 1e60]), "row 1 is too far from the centre"),
        (lambda: Q.decode(CODES[:, 1:]), r"shape \(200, 33\).* 34 bytes"),
        (lambda: Q.decode(np.full(34, 255, np.uint8)), "code 0 has impossible factors"),
        (lambda: Q.estimate(X * np.inf, CODES), "row 0 of queries holds inf"),
        (lambda: Q.estimate(X * 1e25, CODES), "row 0 of queries has an estimate that overflows"),
        (lambda: Q.estimate(X, CODES, "cosine"), "cosine"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_codes_must_be_bytes():
    with pytest.raises(TypeError, match="codes must be uint8"):
        Q.decode(CODES.astype(np.int64))
