import inspect
import pickle
import pickletools
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn import feature_extraction, random_projection
from sklearn.datasets import load_digits
from sklearn.exceptions import DataDimensionalityWarning, NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, estimator_html_repr
from strategies import assert_same_bits, assert_within_rounding, values

import jlsketch as jl
from jlsketch.sklearn import (
    FeatureHasher,
    GaussianRandomProjection,
    HadamardRandomProjection,
    SparseRandomProjection,
    johnson_lindenstrauss_min_dim,
)

PROJECTIONS = [GaussianRandomProjection, SparseRandomProjection, HadamardRandomProjection]
each_projection = pytest.mark.parametrize("kind", PROJECTIONS)
each_drop_in = pytest.mark.parametrize(
    ("kind", "options"),
    [
        (GaussianRandomProjection, {}),
        (SparseRandomProjection, {}),
        (SparseRandomProjection, {"dense_output": True}),
        (SparseRandomProjection, {"density": 0.3}),
        (SparseRandomProjection, {"density": 1}),
    ],
)
may_widen = pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataDimensionalityWarning")

X = values(np.random.default_rng(0), (12, 40), "f8")
FRAME = pd.DataFrame(X, index=range(100, 112)).add_prefix("x")


def original(kind):
    return getattr(
        feature_extraction if kind is FeatureHasher else random_projection, kind.__name__
    )


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def form(matrix):
    return type(matrix), matrix.dtype, matrix.shape


def spoilt(value, dtype="f8"):
    result = X.astype(dtype)
    result[7, 3] = value
    return result


@may_widen
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@estimator_checks.parametrize_with_checks(
    [
        *(kind(2) for kind in PROJECTIONS),
        SparseRandomProjection(2, density=0.5, dense_output=True, compute_inverse_components=True),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_estimator_checks_that_need_no_array(check):
    """`check_estimator` skips every hasher, scikit-learn's too, so these are run by name."""
    check("FeatureHasher", FeatureHasher())


@each_projection
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_param_validation,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_checks_that_scikit_learn_keeps_for_its_own_estimators(kind, check):
    check(kind.__name__, kind(2, random_state=0))


@pytest.mark.parametrize("kind", [GaussianRandomProjection, SparseRandomProjection, FeatureHasher])
def test_arguments_are_scikit_learns(kind):
    def arguments(cls):
        return [(p.name, p.kind, p.default) for p in inspect.signature(cls).parameters.values()]

    assert arguments(kind) == arguments(original(kind))


@each_drop_in
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, sp.csc_array, sp.coo_array])
def test_result_types_are_scikit_learns(kind, options, container):
    inputs = [container((3 * abs(X)).astype(dtype)) for dtype in ["f4", "f8", "u1", "i8", "?"]]
    for seen in inputs:
        ours, theirs = kind(5, **options), original(kind)(5, **options)
        assert form(ours.fit_transform(seen)) == form(theirs.fit_transform(seen))
        assert form(ours.components_) == form(theirs.components_)
        for new in inputs:
            Y = ours.transform(new)
            # With dense_output, scikit-learn 1.9 refuses sparse float32 beside float64.
            if "dense_output" not in options or (seen.dtype == "f4") == (new.dtype == "f4"):
                assert form(Y) == form(theirs.transform(new))
            rows = dense(new).astype(float)
            np.testing.assert_allclose(dense(Y), rows @ dense(ours.components_).T, atol=1e-4)
        assert form(ours.inverse_transform(Y)) == form(theirs.inverse_transform(Y))


@pytest.mark.parametrize(
    "rows",
    [
        X.tolist(),
        X.astype("f2"),
        X.astype(">f4"),
        X.astype(object),
        X.astype(np.longdouble),
        FRAME.astype("f4"),
        FRAME.astype("Float32"),
        FRAME.round().astype("Int16"),
        FRAME.astype("f4").assign(x0=True),
        FRAME.round().astype("i1").assign(x0=True),
    ],
)
def test_other_containers(rows):
    ours = GaussianRandomProjection(5)
    Y = ours.fit_transform(rows)
    assert form(Y) == form(original(type(ours))(5).fit_transform(rows))
    assert_within_rounding(Y, np.asarray(rows, float) @ ours.components_.T, X, gain=4)


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="no such setting")
def test_sparse_interface_setting():
    with sklearn.config_context(sparse_interface="sparray"):
        estimator = SparseRandomProjection(5)
        assert type(estimator.fit_transform(sp.csr_matrix(X))) is sp.csr_array
        assert type(estimator.components_) is sp.csr_array
        assert type(FeatureHasher().transform([{"a": 1}])) is sp.csr_array


@each_drop_in
@pytest.mark.parametrize("method", ["fit", "fit_transform"])
@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        ({"n_components": 0}, X),
        ({"n_components": 2.5}, X),
        ({"n_components": "auto"}, X),
        ({"n_components": "auto"}, X[:1]),
        ({"n_components": "auto", "eps": 1.5}, X),
        ({"eps": 0}, X),
        ({"random_state": -1}, X),
        ({}, X[0]),
        ({}, X[:0]),
        ({}, X[None]),
        ({}, X + 1j),
        ({}, spoilt(np.nan)),
        ({}, spoilt(np.inf, "f4")),
        ({}, sp.csr_array(spoilt(np.nan))),
    ],
)
def test_errors_are_scikit_learns(kind, options, method, arguments, rows):
    errors = []
    for cls in kind, original(kind):
        estimator = cls(**{"n_components": 5, **options, **arguments})
        with pytest.raises(ValueError, match=r"\w") as caught:
            getattr(estimator, method)(rows)
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (GaussianRandomProjection(9), jl.Gaussian(40, 9, seed=7)),
        (SparseRandomProjection(9), jl.SparseJL(40, 9, seed=7)),
        (SparseRandomProjection(9, density=1 / 3), jl.Achlioptas(40, 9, seed=7)),
        (SparseRandomProjection(9, density=1.0), jl.Rademacher(40, 9, seed=7)),
        (HadamardRandomProjection(9), jl.SRHT(40, 9, seed=7)),
        (
            HadamardRandomProjection(9, rounds=3, block_size=16),
            jl.SRHT(40, 9, seed=7, rounds=3, block_size=16),
        ),
    ],
)
def test_an_integer_random_state_is_the_seed(estimator, expected):
    assert_same_bits(estimator.set_params(random_state=7).fit_transform(X), expected.transform(X))
    assert estimator.projection_ == expected
    assert_same_bits(estimator.fit(X).transform(X), expected.transform(X))


@pytest.mark.parametrize("arguments", [{"rounds": 9}, {"block_size": 12}, {"block_size": 4}])
def test_bad_hadamard_arguments_are_named(arguments):
    ((name, value),) = arguments.items()
    with pytest.raises(ValueError, match=f"{name} .* {value}"):
        HadamardRandomProjection(9, **arguments).fit(X)


def test_other_random_states_draw_a_seed_at_each_fit():
    def seeds(random_state):
        estimator = GaussianRandomProjection(5, random_state=random_state)
        return [estimator.fit(X).projection_.seed for _ in range(3)]

    assert len({*seeds(None), *seeds(np.random.RandomState(0))}) == 6
    assert seeds(np.random.RandomState(0)) == seeds(np.random.RandomState(0))


@each_projection
def test_automatic_size(kind):
    estimator = kind(eps=0.5).fit(np.ones((10, 200)))
    assert estimator.n_components_ == johnson_lindenstrauss_min_dim(10, eps=0.5) == 110
    assert estimator.get_feature_names_out()[-1] == kind.__name__.lower() + "109"


@each_projection
def test_widening_warns(kind):
    with pytest.warns(DataDimensionalityWarning, match="n_components=41 exceeds n_features=40"):
        assert kind(41).fit_transform(X).shape == (12, 41)


def test_automatic_density_drops_no_feature():
    estimator = SparseRandomProjection(64, random_state=0)
    Y = estimator.fit_transform(sp.eye_array(20_000, format="csr"))
    np.testing.assert_allclose(Y.power(2).sum(axis=1), 1)
    assert estimator.density_ == estimator.components_.nnz / (64 * 20_000) == 1 / 8


@each_projection
@pytest.mark.parametrize("keep", [False, True])
def test_inverse_transform(kind, keep):
    estimator = kind(9, compute_inverse_components=keep, random_state=0)
    Y = estimator.fit_transform(X)
    assert hasattr(estimator, "inverse_components_") == keep
    shortest = np.linalg.lstsq(dense(estimator.components_), Y.T)[0].T
    np.testing.assert_allclose(estimator.inverse_transform(Y), shortest, atol=1e-12)
    with pytest.raises(ValueError, match="X has 40 columns, but must have 9"):
        estimator.inverse_transform(X)


@each_projection
def test_components_are_kept_until_the_next_fit_and_cannot_be_edited(kind):
    estimator = kind(5, compute_inverse_components=True)
    assert not hasattr(estimator, "components_")
    assert estimator.fit(X).components_ is estimator.components_
    with pytest.raises(ValueError, match="read-only"):
        estimator.components_ *= 2
    with pytest.raises(AttributeError):
        estimator.components_ = np.ones((5, 40))
    estimator.fit(X[:, :30])
    assert estimator.components_.shape == estimator.inverse_components_.T.shape == (5, 30)


@pytest.mark.parametrize("kind", [GaussianRandomProjection, SparseRandomProjection])
def test_no_matrix_is_made_unasked(kind):
    row = sp.csr_array(([1.0], [2**39], [0, 1]), shape=(1, 2**40))
    estimator = kind(256, random_state=0)
    assert np.linalg.norm(dense(estimator.fit_transform(row))) == pytest.approx(1, abs=0.2)
    assert kind.__name__ in estimator_html_repr(estimator)


def test_narrow_input_is_widened_in_batches():
    rows = values(np.random.default_rng(0), (6000, 4096), "u1")
    estimator = HadamardRandomProjection(8)
    tracemalloc.start()
    try:
        Y = estimator.fit_transform(rows)
        assert tracemalloc.get_traced_memory()[1] < 2 * rows.nbytes
    finally:
        tracemalloc.stop()
    assert_same_bits(Y[::7], estimator.projection_.transform(rows[::7].astype(float)))


@each_projection
def test_a_failed_fit_leaves_no_map(kind):
    estimator = kind(5).fit(X)
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit_transform(spoilt(np.nan))
    with pytest.raises(NotFittedError):
        estimator.transform(X)


def test_nan_in_a_feature_that_the_map_skips_is_refused():
    estimator = SparseRandomProjection(2, density=0.01, random_state=0).fit(X)
    assert not dense(estimator.components_)[:, 3].any()
    with pytest.raises(ValueError, match="Input X contains NaN"):
        estimator.transform(spoilt(np.nan))


def test_overflow_is_refused_unless_finiteness_is_assumed():
    huge = np.full((2, 400), 3e38, np.float32)
    estimator = GaussianRandomProjection(5, random_state=0)
    with pytest.raises(ValueError, match="overflow"):
        estimator.fit_transform(huge)
    with sklearn.config_context(assume_finite=True):
        assert not np.isfinite(estimator.fit_transform(huge)).all()


@each_projection
def test_grid_search_over_a_pipeline(kind):
    images, digits = load_digits(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(kind(random_state=0), RidgeClassifier()).set_output(transform="pandas")
    size = f"{kind.__name__.lower()}__n_components"
    search = GridSearchCV(pipeline, {size: np.array([2, 48])}, cv=2).fit(images, digits)
    assert search.best_params_ == {size: 48}
    assert search.best_score_ > 0.8
    assert search.best_estimator_[-1].feature_names_in_[0] == f"{kind.__name__.lower()}0"


@each_projection
def test_pickles_are_small_and_name_only_public_paths(kind):
    estimator = kind(9, compute_inverse_components=True).set_output(transform="pandas").fit(FRAME)
    components = dense(estimator.components_)
    saved = pickle.dumps(estimator, 2)
    assert len(saved) < 1500
    named = {name for code, name, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
    assert named == {f"jlsketch.sklearn {kind.__name__}", "jlsketch from_spec"}

    loaded = pickle.loads(saved)
    pd.testing.assert_frame_equal(loaded.transform(FRAME), estimator.transform(FRAME))
    assert_same_bits(dense(loaded.components_), components)
    np.testing.assert_allclose(loaded.inverse_components_, estimator.inverse_components_)
    np.testing.assert_array_equal(loaded.feature_names_in_, FRAME.columns.to_numpy(), strict=True)


# Users hold pickles like these, so never edit them: add those of a new format beside them.
FORMAT_1 = {
    "gaussian": (
        b"ccopyreg\n_reconstructor\n(cjlsketch.sklearn\nGaussianRandomProjection\ncbuiltins\n"
        b"object\nNtR(dVn_components\nI2\nsVeps\nF0.1\nsVcompute_inverse_components\nI00\n"
        b"sVrandom_state\nI7\nsVfeature_names_in_\n(lVa\naVb\naVc\nasVn_features_in_\nI3\n"
        b"sVprojection_\ncjlsketch\nfrom_spec\n"
        b"(Vjlsketch/1 gaussian n_features=3 n_components=2 seed=7\ntRsVn_components_\nI2\n"
        b"sV_dtype\nVfloat32\nsV_jlsketch_format\nI1\nsb."
    ),
    "sparse": (
        b"ccopyreg\n_reconstructor\n(cjlsketch.sklearn\nSparseRandomProjection\ncbuiltins\n"
        b"object\nNtR(dVn_components\nI2\nsVeps\nF0.1\nsVcompute_inverse_components\nI00\n"
        b"sVrandom_state\nI7\nsVdensity\nVauto\nsVdense_output\nI00\nsVfeature_names_in_\n(lVa\n"
        b"aVb\naVc\nasVn_features_in_\nI3\nsVdensity_\nF1.0\nsVprojection_\ncjlsketch\n"
        b"from_spec\n(Vjlsketch/1 sparsejl n_features=3 n_components=2 seed=7 nonzeros=2\n"
        b"tRsVn_components_\nI2\nsV_dtype\nVfloat32\nsV_jlsketch_format\nI1\nsb."
    ),
    "hadamard": (
        b"ccopyreg\n_reconstructor\n(cjlsketch.sklearn\nHadamardRandomProjection\ncbuiltins\n"
        b"object\nNtR(dVn_components\nI2\nsVeps\nF0.1\nsVcompute_inverse_components\nI00\n"
        b"sVrandom_state\nI7\nsVrounds\nI2\nsVblock_size\nNsVfeature_names_in_\n(lVa\naVb\naVc\n"
        b"asVn_features_in_\nI3\nsVprojection_\ncjlsketch\nfrom_spec\n"
        b"(Vjlsketch/1 srht n_features=3 n_components=2 seed=7 rounds=2 block_size=256\n"
        b"tRsVn_components_\nI2\nsV_dtype\nVfloat32\nsV_jlsketch_format\nI1\nsb."
    ),
    "hasher": (
        b"ccopyreg\n_reconstructor\n(cjlsketch.sklearn\nFeatureHasher\ncbuiltins\nobject\n"
        b"NtR(dVdtype\ncnumpy\nfloat64\nsVinput_type\nVstring\nsVn_features\nI1000\n"
        b"sValternate_sign\nI01\nsV_jlsketch_format\nI1\nsb."
    ),
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gaussian", jl.Gaussian(3, 2, seed=7)),
        ("sparse", jl.SparseJL(3, 2, seed=7, nonzeros=2)),
        ("hadamard", jl.SRHT(3, 2, seed=7, rounds=2, block_size=256)),
    ],
)
def test_format_1_projections_keep_their_meaning(name, expected):
    rows = pd.DataFrame(X[:, :3].astype("f4"), columns=["a", "b", "c"])
    loaded = pickle.loads(FORMAT_1[name])
    assert_same_bits(loaded.transform(rows), expected.transform(rows))
    assert_same_bits(dense(loaded.components_), expected.to_dense("f4"))
    assert sklearn.clone(loaded).fit(rows).projection_ == expected
    with pytest.raises(ValueError, match="feature names should match"):
        loaded.transform(rows[["c", "b", "a"]])


def test_format_1_hashers_keep_their_meaning():
    row = pickle.loads(FORMAT_1["hasher"]).transform([["foo"]])
    assert (row.indices.tolist(), row.data.tolist()) == ([156908512 % 1000], [-1])


@pytest.mark.parametrize("name", FORMAT_1)
def test_an_unknown_format_is_refused(name):
    with pytest.raises(ValueError, match=r"pickled in format 2, .* upgrade jlsketch"):
        pickle.loads(FORMAT_1[name].replace(b"_format\nI1", b"_format\nI2"))


names = st.text(max_size=5) | st.binary(max_size=5)
weights = st.integers(-9, 9) | st.text(max_size=2)
SAMPLES = {
    "dict": st.dictionaries(names, weights, max_size=6),
    "pair": st.lists(st.tuples(names, weights), max_size=6),
    "string": st.lists(names, max_size=6) | st.lists(names, max_size=6).map(Counter),
}


@pytest.mark.parametrize("input_type", SAMPLES)
@given(
    data=st.data(),
    width=st.sampled_from([1, 7, 2**20, 2**31 - 1]),
    dtype=st.sampled_from([np.float32, np.float64, np.int32, int, "float64"]),
    signed=st.booleans(),
)
def test_hasher_equals_scikit_learns(input_type, data, width, dtype, signed):
    samples = data.draw(st.lists(SAMPLES[input_type], min_size=1, max_size=4))
    ours, theirs = (
        cls(width, input_type=input_type, dtype=dtype, alternate_sign=signed).fit_transform(
            iter(samples)
        )
        for cls in (FeatureHasher, original(FeatureHasher))
    )
    theirs.eliminate_zeros()
    assert form(ours) == form(theirs)
    for part in "indptr", "indices", "data":
        assert_same_bits(getattr(ours, part), getattr(theirs, part))


@pytest.mark.parametrize(
    ("arguments", "samples", "error", "words"),
    [
        ({}, [], ValueError, "Cannot vectorize empty sequence"),
        ({}, [["a"]], AttributeError, "items"),
        ({}, [{5: 1}], TypeError, "feature names must be strings"),
        ({}, [{"a": None}], TypeError, "number"),
        ({"input_type": "string"}, ["a b"], ValueError, "Samples can not be a single string"),
        ({"input_type": "string"}, [[5]], TypeError, "must be str"),
        ({"input_type": "text"}, [["a"]], ValueError, "'input_type' parameter"),
        ({"n_features": 0}, [{"a": 1}], ValueError, "'n_features' parameter"),
    ],
)
def test_hasher_errors_are_scikit_learns(arguments, samples, error, words):
    for cls in FeatureHasher, original(FeatureHasher):
        with pytest.raises(error, match=words):
            cls(**arguments).fit_transform(samples)


def test_text_pipeline():
    texts = [f"{word} number {i}".split() for i in range(20) for word in ("red", "green")]
    labels = [text[0] for text in texts]
    pipeline = make_pipeline(
        FeatureHasher(input_type="string"),
        SparseRandomProjection(64, random_state=0),
        RidgeClassifier(),
    )
    loaded = pickle.loads(pickle.dumps(pipeline.fit(texts, labels)))
    assert loaded.predict([["green", "tea"], ["red", "wine"]]).tolist() == ["green", "red"]


def test_a_missing_scikit_learn_names_the_extra():
    program = "import sys; sys.modules['sklearn'] = None; import jlsketch.sklearn"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in done.stderr
