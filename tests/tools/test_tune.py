import io
import json
import re
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import jlsketch as jl
from jlsketch._support.progress import progress
from jlsketch.evaluation import truth
from jlsketch.evaluation.advice import advised
from jlsketch.evaluation.confidence import lower_bound
from jlsketch.evaluation.selection import select
from jlsketch.evaluation.targets import Targets
from jlsketch.evaluation.trials import Trial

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
    assert (choice.storage, tuning.search.dtype) == (choice.n_components / 256, "float16")
    assert choice.p99_seconds <= choice.p99_upper_bound
    smaller = [trial for trial in tuning.trials if trial.n_components < choice.n_components]
    assert smaller
    assert all(trial.misses for trial in smaller)
    assert choice.recall.confidence == pytest.approx(1 - 0.05 / 6)
    assert (tuning.original_bytes, tuning.projected_bytes) == (X.nbytes, 1400 * choice.n_components)


def test_the_artifact_reproduces_the_choice(tuning, tmp_path):
    tuning.best.save(tmp_path / "map.json")
    best = jl.Artifact.load(tmp_path / "map.json")
    assert jl.recall(X, 200, best, top=5).recall == tuning.choice.recall.recall
    assert jl.monitor(best, X, 100).ok
    assert json.loads(json.dumps(tuning.to_dict(), allow_nan=False))["search"]["candidates"] == 50


def test_references_and_stress(tuning):
    exact, *pca, codes = tuning.references
    assert (codes.family, codes.misses) == ("codes", ())
    assert codes.storage == pytest.approx(jl.Index(X).nbytes / X.nbytes, 0.1)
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


LISTS = [[jl.Gaussian(128, k, seed=seed) for k in (64, 32, 16, 8)] for seed in range(6)]


def chosen(passes):
    def try_map(p):
        return Trial("gaussian", p.n_components, 0, map=p, misses=() if passes(p) else ("low",))

    testbed = SimpleNamespace(try_map=try_map, storage=int, storage_misses=lambda _: [], truth=None)
    choice = select(LISTS, testbed)[1]
    return None if choice.misses else choice.map


def test_leaving_trials_out_never_changes_the_choice():
    rng = np.random.default_rng(0)
    for outcomes in rng.random((300, 6, 4)) < 0.6:
        passes = dict(zip([p for maps in LISTS for p in maps], outcomes.ravel(), strict=True))
        depths = outcomes.cumprod(axis=1).sum(axis=1)
        expected = LISTS[depths.argmax()][depths.max() - 1] if depths.any() else None
        assert chosen(passes.get) == expected


def test_the_stated_confidence_holds_when_every_map_just_misses():
    rng, levels, law = np.random.default_rng(0), [1, 0.9, 0.5], [0.8, 0.18, 0.02]

    def passes(_):
        return lower_bound(rng.choice(levels, 1000, p=law), 0.2 / len(LISTS)) > np.dot(levels, law)

    wrong = sum(chosen(passes) is not None for _ in range(300))
    assert 0 < wrong <= binom.isf(1e-4, 300, 0.2)


def test_storage_is_against_the_type_of_x():
    pixels = (X - X.min()).astype(np.uint8)
    assert tune(pixels, dimensions=[32], dtype=np.float16).choice.storage == 0.5
    result = tune(pixels, dimensions=[96])
    assert (result.choice.storage, result.pays, result.best) == (1.5, False, None)
    assert result.reasons == ("storage is 150.0% of X, so nothing is saved",)
    assert result.advice in ("codes", "exact")
    assert tune(pixels, dimensions=[96], storage=2).best.map.n_components == 96


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (X, "float16"),
        (X * 1e5, "float32"),
        (X + 1e4, "float32"),
        (X.astype(float) + 1e9, "float64"),
    ],
)
def test_the_stored_type_is_the_narrowest_that_keeps_neighbours_apart(data, dtype):
    assert tune(data).best.search.dtype == dtype


@pytest.mark.parametrize(("rows", "quantile"), [(700, 0.99), (700, 1), (3000, 0.9)])
def test_a_target_for_distortion(rows, quantile):
    data = np.random.default_rng(1).standard_normal((rows, 512), np.float32)
    result = jl.tune(data, eps=0.5, quantile=quantile, families="gaussian", seeds=[0, 1])
    Y = result.best.transform(data).astype(result.search.dtype)
    measured = jl.audit(data, Y).quantile(quantile)
    assert measured <= result.choice.distortion_upper_bound <= 0.5
    assert result.choice.distortion == pytest.approx(measured, 0.02)
    smaller = [it for it in result.trials if it.n_components < result.choice.n_components]
    assert len(smaller) == 2
    assert all(it.distortion_upper_bound > 0.5 and "over 0.5" in it.misses[0] for it in smaller)
    assert result.advice == "map"
    # Its shortlist was never measured, so an index keeps a recall instead.
    found = jl.recall(data, data[:100] + 1, jl.Index(data, result.best))
    assert found.recall > 0.97


def test_both_targets_hold_together():
    assert tune().choice.n_components < tune(eps=0.5).choice.n_components == 64


def test_the_shortlist_grows_with_the_corpus():
    data = np.random.default_rng(2).standard_normal((9200, 24), np.float32) @ X[:24]
    best = tune(data[:1000], data[-200:], dimensions=[8, 12, 16, 24, 32]).best
    fixed = jl.recall(data[:9000], data[-200:], best, top=5, candidates=50)
    for search in (best, jl.Index(data[:9000], best)):
        assert jl.recall(data[:9000], data[-200:], search, top=5).recall > 0.9 > fixed.recall


def test_too_little_evidence_certifies_nothing():
    with pytest.raises(ValueError, match="50 candidates out of 60 rows"):
        tune(X[:60], X[100:])
    assert "there are 10 distinct" in tune(X[:600], np.tile(X[600:610], (60, 1))).reasons[0]
    assert "too few queries" in tune(np.vstack([np.zeros((30_000, 128)), X[:5]])).reasons[0]


def test_sizes_that_cannot_be_chosen_are_not_tried():
    result = tune(families=None, seeds=range(3), dimensions=[2, 4, 8, 16, 32, 64, 96], storage=0.3)
    sizes = [trial.n_components for trial in result.trials]
    assert max(sizes) == 64
    assert len(sizes) <= 4 + 5 + 4  # one list, a probe of each other, and a second winner


def test_the_advice_is_the_smallest_unless_another_is_quicker():
    def family(codes, exact, growth=1):
        choice = Trial("srht", 32, 0.25, batch_seconds=1, single_seconds=1)
        others = [
            Trial("exact", 128, 1, None, 0, exact, exact),
            Trial("codes", 128, 0.05, None, 0, codes, codes),
        ]
        return advised(choice, others, Targets(0.9, None, None, None, 0.95), growth).family

    assert [family(1.5, 9), family(3, 9), family(1, 0.9)] == ["codes", "srht", "exact"]
    assert family(1, 0.9, growth=1000) == "codes"


def test_ground_truth_is_computed_once(monkeypatch):
    calls, exact = [], truth.exact_neighbours
    monkeypatch.setattr(
        truth, "exact_neighbours", lambda *a, **k: calls.append(a) or exact(*a, **k)
    )
    assert len(tune().trials) > 2
    assert [len(queries) for _, queries, _ in calls] == [200]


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
        ({"recall": None}, "give a target"),
        ({"recall": None, "eps": 0.5}, "queries has no use"),
        ({"eps": 0.5, "quantile": 99}, "quantile"),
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
