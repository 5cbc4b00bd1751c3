import dataclasses
import gzip
import json
import re

import numpy as np
import pytest
import scipy.linalg
from scipy.stats import binom

import jlsketch as jl

D, K = 256, 64
P = jl.Gaussian(D, K, seed=0)


def normal(n, seed):
    return np.random.default_rng(seed).standard_normal((n, D))


def frozen(p, **settings):
    return jl.Artifact(p, **settings).with_baseline(jl.audit(normal(500, 0), p))


def null_space(n):
    basis = scipy.linalg.null_space(P.to_dense(np.float64))
    return normal(n, 9) @ basis @ basis.T


@pytest.mark.parametrize("family", [jl.Gaussian, jl.SRHT, jl.SparseJL, jl.CountSketch])
def test_fresh_data_passes_in_batches_of_any_size(family):
    artifact = frozen(family(D, K, seed=0))
    for seed, n in enumerate([2, 3, 10, 100, 1500], 1):
        verdict = jl.monitor(artifact, normal(n, seed))
        assert verdict.status == ("ok" if n >= 200 else "inconclusive")
        assert bool(verdict) == verdict.ok == (verdict.reasons == ())


def test_rounding_is_no_alarm_for_an_isometry():
    assert jl.monitor(frozen(jl.Rotation(D, seed=0)), normal(200, 1).astype(np.float32)).ok


def test_near_duplicates_that_rounding_blurs_are_no_alarm():
    X = normal(200, 1).astype(np.float32)
    X[:4, 0] = 1e-4
    X[4:8] = X[:4]
    X[4:8, 0] *= 1.001
    verdict = jl.monitor(frozen(P), X)
    assert verdict.audit.notes
    assert verdict.ok


def drifts(old, new):
    """Each with words that its alarm must have."""
    rng, width = np.random.default_rng(0), new.shape[1]
    variances, axes = np.linalg.eigh(np.cov(np.vstack([old, new]).T))
    whitened = (new - old.mean(axis=0)) @ axes / np.sqrt(variances.clip(1e-3 * variances[-1]))
    for noise in (whitened, rng.standard_normal(new.shape)):
        yield noise * np.sqrt(np.mean(new**2) / np.mean(noise**2)), "lost their structure"
    yield new @ np.linalg.qr(rng.standard_normal((width, width)))[0], "change of model"
    yield new[:, rng.permutation(width)], "the columns' order"
    yield new + 5 * new.std(), "mean has moved"
    yield new * 1000, "rows are longer"
    yield new * (np.arange(len(new)) % 2)[:, None], "100 of 200 rows are all zeros"
    yield new * (np.arange(width) % 2), "rows are shorter"
    yield new * 0, "200 of 200 rows are all zeros"
    yield new[np.arange(len(new)) * (np.arange(len(new)) < 20)], "duplicates"


def assert_catches_every_drift(old, new):
    p = jl.SRHT(old.shape[1], 64, seed=0)
    for watched in (jl.Artifact(p).with_baseline(jl.audit(old, p)), jl.Index(old)):
        assert jl.monitor(watched, new)
        for rows, words in drifts(old, new):
            verdict = jl.monitor(watched, rows)
            assert (verdict.status, bool(verdict)) == ("alarm", False)
            assert words in repr(verdict)


def test_every_drift_is_caught_and_named():
    rng = np.random.default_rng(0)
    X = (normal(800, 1) / np.arange(1, D + 1) ** 0.4) @ np.linalg.qr(rng.standard_normal((D, D)))[0]
    assert_catches_every_drift(X[:600], X[600:])


def test_every_drift_of_sentence_embeddings(shared):
    X = np.load(shared / "data/dense/clinc150_mpnet.npz")["X"][::15].astype(np.float32)
    X = np.random.default_rng(0).permutation(X)
    assert_catches_every_drift(X[:600], X[600:])
    images = np.load(shared / "data/dense/fashion_mnist_10k.npz")["X"][:200, :768] / 1.0
    verdict = jl.monitor(jl.Index(X), images / np.linalg.norm(images, axis=1, keepdims=True))
    assert "another kind of data" in repr(verdict)


def heavy_tails(rng, n):
    clusters = np.random.default_rng(0).standard_normal((3, 64))
    rows = 3 * clusters[rng.choice(3, n, p=[0.9, 0.07, 0.03])] + rng.standard_normal((n, 64))
    return rows * rng.lognormal(0, 1, (n, 1)) * (rng.random((n, 1)) > 0.05)


def words(rng, n):
    return [rng.zipf(1.5, length).astype(str).tolist() for length in rng.integers(1, 9, n)]


@pytest.mark.parametrize(
    ("draw", "artifact"),
    [
        (heavy_tails, jl.Artifact(jl.SRHT(64, 16, seed=0))),
        (words, jl.Artifact(jl.SparseJL(2**16, 64, seed=0), hashing={}, normalize=True)),
    ],
    ids=["dense", "text"],
)
def test_false_alarms_are_rare_at_every_size(draw, artifact):
    rng, alarms = np.random.default_rng(1), 0
    sizes = [20] * 40 + [50] * 20 + [200] * 10 + [30_000]
    for baseline in (200, 600):
        watched = artifact.with_baseline(jl.audit(draw(rng, baseline), artifact))
        verdicts = [jl.monitor(watched, draw(rng, n), max_pairs=20_000) for n in sizes]
        alarms += sum(verdict.status == "alarm" for verdict in verdicts)
        assert verdicts[-1].ok
    assert alarms <= binom.isf(0.05, 2 * len(sizes), 0.01)


def test_a_change_that_is_significant_but_small_is_no_alarm():
    assert jl.monitor(frozen(P), 1.05 * normal(20_000, 1) + 0.05, max_pairs=20_000).ok


def test_a_version_1_artifact_cannot_rule_a_drift_out():
    baseline = dataclasses.replace(frozen(P).baseline, statistics=None)
    old = jl.Artifact(P, baseline=baseline)
    assert old.to_dict()["version"] == 1
    verdict = jl.monitor(old, 1000 * normal(300, 1))
    assert (verdict.status, verdict.ok) == ("inconclusive", False)
    assert "with_baseline" in verdict.reasons[0]
    assert jl.monitor(old, np.zeros((300, D))).status == "alarm"
    assert jl.monitor(old, 1000 * normal(300, 1), corpus=normal(300, 0)).status == "alarm"
    assert jl.monitor(old, normal(300, 1), corpus=normal(300, 0)).ok


def test_recall_is_that_of_the_corpus():
    artifact = frozen(P, search={"candidates": 100, "recall": 0.99, "n_rows": 5000})
    corpus, batch, queries = normal(5000, 1), normal(200, 2), normal(50, 3)
    alone = jl.monitor(artifact, batch, queries, recall=0.5)
    assert (alone.status, "pass that as corpus=" in alone.reasons[0]) == ("inconclusive", True)
    for asked in (queries, 50):
        assert jl.monitor(artifact, batch, asked, corpus=corpus).status == "alarm"
    assert jl.monitor(artifact, batch, queries, corpus=corpus, recall=0.1).ok
    few = jl.monitor(artifact, batch, queries[:3], corpus=corpus, recall=0.01)
    assert "at least 20 distinct queries" in few.reasons[0]


def test_an_index_searches_itself():
    corpus, batch = normal(2000, 1), normal(200, 2)
    index = jl.Index(corpus[:1500], ids=[f"r{i}" for i in range(1500)])
    index.add(corpus[1500:], [f"s{i}" for i in range(500)])
    index.remove(["r1", "s1"])
    verdict = jl.monitor(index, batch, 100)
    assert (verdict.ok, verdict.audit, verdict.recall.n_queries) == (True, None, 100)
    assert jl.monitor(jl.Index(corpus, P), batch).audit.map == P
    estimating = jl.Index(corpus, rerank=False)
    assert "corpus=" in jl.monitor(estimating, batch).reasons[0]
    assert jl.monitor(estimating, batch, 100, corpus=corpus, recall=0.99).status == "alarm"


def test_null_space_vectors_raise_the_alarm():
    verdict = jl.monitor(frozen(P), null_space(50))
    assert not verdict.ok
    assert verdict.reasons[0].startswith("RMS distortion is 1, above the limit")
    assert json.loads(json.dumps(verdict.to_dict()))["reasons"] == list(verdict.reasons)


@pytest.mark.parametrize("hidden_behind", [0, normal(1000, 1)[0]], ids=["zero", "another row"])
def test_one_null_space_vector_among_many_is_found(hidden_behind):
    verdict = jl.monitor(frozen(P), np.vstack([normal(1000, 1), hidden_behind + null_space(1)]))
    assert [reason.split(" is ")[0] for reason in verdict.reasons] == [
        "smallest ratio of a pair or vector"
    ]


def test_a_drift_to_spiky_data_under_countsketch_raises_the_alarm():
    spiky = 0.01 * normal(200, 1) + np.eye(D)[:200]
    verdict = jl.monitor(frozen(jl.CountSketch(D, K, seed=0)), spiky)
    assert any(reason.startswith("spikiness") for reason in verdict.reasons)


def test_recall_is_held_to_its_targets():
    artifact = frozen(P, search={"top": 5, "candidates": 20, "recall": 0.2, "slice_recall": 0.9})
    X = normal(600, 1)
    assert jl.monitor(artifact, X, 100).ok
    verdict = jl.monitor(artifact, X, 100, recall=0.9)
    assert (verdict.recall.top, verdict.recall.candidates) == (5, 20)
    assert verdict.reasons[0].startswith("upper bound on recall is")
    assert "slice 'fr'" in jl.monitor(artifact, X, 100, slices=["fr"] * 600).reasons[0]


def test_bad_input():
    with pytest.raises(TypeError, match="takes an Artifact"):
        jl.monitor(P, normal(5, 1))
    with pytest.raises(ValueError, match="no baseline"):
        jl.monitor(jl.Artifact(P), normal(5, 1))
    with pytest.raises(ValueError, match="no recall target"):
        jl.monitor(frozen(P), normal(50, 1), 10)
    with pytest.raises(ValueError, match="none were given"):
        jl.monitor(frozen(P), normal(50, 1), recall=0.9)


@pytest.mark.parametrize("family", [jl.SparseJL, jl.CountSketch])
def test_fresh_documents_pass(shared, family):
    with gzip.open(shared / "data/text/clinc150.jsonl.gz", "rt", encoding="utf-8") as lines:
        documents = [re.findall(r"\w+", json.loads(line)["text"].lower()) for line in lines]
    artifact = jl.Artifact(family(2**16, 256, seed=0), hashing={}, normalize=True)
    artifact = artifact.with_baseline(jl.audit(documents[::20], artifact))
    for start in (1, 2, 3):
        assert jl.monitor(artifact, documents[start::40]).reasons == ()
