import gzip
import json
import re

import numpy as np
import pytest
import scipy.linalg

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
        assert (verdict.ok, verdict.reasons) == (True, ())


def test_rounding_is_no_alarm_for_an_isometry():
    assert jl.monitor(frozen(jl.Rotation(D, seed=0)), 1e3 + normal(50, 1)).ok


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
