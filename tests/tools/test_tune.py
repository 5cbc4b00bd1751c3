import dataclasses
import io
import json
import re
import sys

import numpy as np
import pandas as pd
import pytest

import jlsketch as jl
from jlsketch._support.progress import progress
from jlsketch.evaluation import truth
from jlsketch.evaluation.trials import Targets
from jlsketch.evaluation.tuning import _judged

RNG = np.random.default_rng(0)
X = (RNG.standard_normal((700, 12)) @ RNG.standard_normal((12, 128))).astype(np.float32)
SMALL = {"top": 5, "families": "gaussian", "seeds": [0], "dimensions": [2, 16, 32, 64]}


def tune(data=X, queries=200, **keywords):
    return jl.tune(data, queries, **{"recall": 0.9, **SMALL, **keywords})


@pytest.fixture(scope="module")
def tuning():
    labels = np.arange(700) % 2
    targets = {"slices": labels, "slice_recall": 0.85, "storage": 0.3, "latency": 60}
    return jl.tune(X, 200, recall=0.9, top=5, **targets)


def test_chooses_the_smallest_map_whose_bounds_pass(tuning):
    choice = tuning.choice
    assert (tuning.best.map, tuning.reasons) == (choice.map, ())
    assert choice.recall.lower_bound >= 0.9
    assert all(score.lower_bound >= 0.85 for score in choice.recall.by_slice.values())
    assert choice.storage == choice.n_components / 128
    assert choice.p99_seconds <= choice.p99_upper_bound
    smaller = [trial for trial in tuning.trials if trial.n_components < choice.n_components]
    assert smaller
    assert all(trial.misses for trial in smaller)
    assert choice.recall.confidence == pytest.approx(1 - 0.05 / 6)
    assert (tuning.original_bytes, tuning.projected_bytes) == (X.nbytes, 2800 * choice.n_components)


def test_the_artifact_reproduces_the_choice(tuning, tmp_path):
    tuning.best.save(tmp_path / "map.json")
    best = jl.Artifact.load(tmp_path / "map.json")
    assert jl.recall(X, 200, best, top=5).recall == tuning.choice.recall.recall
    assert jl.monitor(best, X, 100).ok
    assert json.loads(json.dumps(tuning.to_dict(), allow_nan=False))["search"]["candidates"] == 50


def test_references_and_stress(tuning):
    exact, *pca = tuning.references
    assert (exact.family, exact.recall.recall, exact.storage) == ("exact", 1, 1)
    assert pca[0].recall.before_rerank == 1  # X has rank 12
    assert any(note.startswith("PCA meets") for note in tuning.notes)
    null_space = tuning.stress[-1]
    assert null_space.rms_distortion == pytest.approx(1)
    assert "RMS distortion" in null_space.alarms


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"dimensions": [2]}, "with a lower bound of"),
        ({"storage": 0.05}, "over 5.0%"),
        ({"latency": 1e-9}, "p99 latency"),
        ({"recall": 0.99}, "too few queries to show a recall of 0.99: there are 200"),
        ({"slices": ["en"] * 699 + ["is"], "slice_recall": 0.8}, "too few queries.* slice 'is'"),
    ],
)
def test_says_why_nothing_passes(keywords, reason):
    result = tune(**keywords)
    assert result.best is None
    assert len(result.reasons) == 1
    assert re.search(reason, result.reasons[0])
    assert result.reasons[0] in repr(result)


def test_a_pass_below_a_failure_is_not_trusted(tuning):
    good, bad = tuning.choice, min(tuning.trials, key=lambda trial: trial.recall.recall)
    judged = _judged([good, bad, dataclasses.replace(good)], Targets(0.9, None, None, None, 0.95))
    assert [bool(trial.misses) for trial in judged] == [False, True, True]


def test_storage_is_against_the_type_of_x():
    pixels = (X - X.min()).astype(np.uint8)
    assert tune(pixels, dimensions=[32], dtype=np.float16).choice.storage == 0.5
    result = tune(pixels, dimensions=[32])
    assert (result.choice.storage, result.pays) == (1, False)
    assert any("does not pay in space" in note for note in result.notes)


def test_ground_truth_is_computed_once(monkeypatch):
    calls, exact = [], truth.exact_neighbours
    monkeypatch.setattr(
        truth, "exact_neighbours", lambda *a, **k: calls.append(a) or exact(*a, **k)
    )
    assert len(tune().trials) == 4
    assert len(calls) == 1


def test_keeps_column_names_and_the_metric():
    frame = pd.DataFrame(X).add_prefix("c")
    best = tune(frame[200:], frame[:200][frame.columns[::-1]], metric="cosine").best
    assert best.feature_names == tuple(frame.columns)
    assert jl.Index(frame, best).metric == "cosine"


def test_documents():
    documents = [[f"w{i % 40}-{word}" for word in RNG.integers(0, 9, 8)] for i in range(400)]
    result = tune(
        iter(documents),
        60,
        recall=0.8,
        hashing={"n_features": 4096},
        metric="cosine",
        families=None,
    )
    assert {trial.family for trial in result.trials} == {"sparsejl", "rademacher"}
    assert result.references[0].recall.recall == 1
    assert jl.Index(documents, result.best).search([documents[5]], 1)[1].item() < 1e-6


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"recall": 98}, r"recall must lie in \(0, 1\), not 98"),
        ({"slice_recall": 0.9}, "needs slices"),
        ({"families": ["pca"]}, "not 'pca'"),
        ({"dimensions": []}, "dimensions is empty"),
        ({"dimensions": [0]}, "at least 1"),
        ({"dtype": np.int8}, "not 'int8'"),
        ({"storage": -1}, "storage"),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(ValueError, match=message):
        tune(**keywords)


def test_progress_is_shown_only_on_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    assert progress(range(3), "maps") == range(3)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    bar = progress(range(3), "maps")
    assert (str(bar)[:4], list(bar)) == ("maps", [0, 1, 2])
