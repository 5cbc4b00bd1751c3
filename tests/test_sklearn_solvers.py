import pickle
import pickletools

import frozen
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import decomposition, kernel_approximation, linear_model
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import estimator_checks

from jlsketch.sklearn import PCA, RBFSampler, Ridge, TruncatedSVD

RNG = np.random.default_rng(0)
X = (RNG.standard_normal((900, 400)) + 1) * (RNG.random((900, 400)) < 0.3) / np.arange(1, 401)
Y = X[:, :3] @ RNG.standard_normal((3, 2)) + RNG.standard_normal((900, 2))
each_layout = pytest.mark.parametrize("layout", [np.asarray, sp.csr_array, sp.csc_matrix])


@estimator_checks.parametrize_with_checks([PCA(), TruncatedSVD(), Ridge(), RBFSampler()])
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_same_fit(ours, theirs, tolerance, skipped=()):
    for name in [name for name in vars(theirs) if name.endswith("_") and name not in skipped]:
        own, expected = getattr(ours, name), getattr(theirs, name)
        assert np.shape(own) == np.shape(expected), name
        assert_allclose(own, expected, atol=tolerance * np.abs(expected).max(), err_msg=name)


@each_layout
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("size", [5, 0.995, None])
def test_pca_is_scikit_learns(layout, whiten, size):
    theirs = decomposition.PCA(size, whiten=whiten, svd_solver="full").fit(X)
    ours = PCA(size, whiten=whiten, svd_solver="full", random_state=0)
    coordinates = ours.fit_transform(layout(X))
    assert_same_fit(ours, theirs, 1e-6)
    assert_allclose(coordinates, theirs.transform(X), atol=1e-5)
    assert_allclose(ours.transform(layout(X[:9])), coordinates[:9], atol=1e-9)
    assert_allclose(
        ours.inverse_transform(coordinates), theirs.inverse_transform(coordinates), atol=1e-6
    )
    assert ours.score(X) == pytest.approx(theirs.score(X))


def test_pca_of_a_float32_memmap_far_from_the_origin(tmp_path):
    np.save(tmp_path / "X.npy", far := (X + 1000).astype(np.float32))
    ours = PCA(5, random_state=0).fit(np.load(tmp_path / "X.npy", mmap_mode="r"))
    theirs = decomposition.PCA(5, svd_solver="full").fit(far.astype(float))
    assert_same_fit(ours, theirs, 1e-3)
    assert ours.transform(far).dtype == ours.components_.dtype == np.float32
    assert_allclose(ours.transform(far), theirs.transform(far), atol=1e-3)


@each_layout
def test_truncated_svd_is_scikit_learns(layout):
    theirs = decomposition.TruncatedSVD(6, algorithm="arpack", random_state=0).fit(X)
    ours = TruncatedSVD(6, algorithm="arpack", random_state=0)
    assert_allclose(ours.fit_transform(layout(X)), theirs.transform(X), atol=1e-6)
    assert_same_fit(ours, theirs, 1e-6)


@each_layout
@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (Y[:, 0], {}),
        (Y[:, :1], {}),
        (Y, {"alpha": np.array([0.1, 9])}),
        (Y, {"fit_intercept": False}),
    ],
)
def test_ridge_is_scikit_learns(layout, y, settings):
    weights = np.arange(900) % 4
    theirs = linear_model.Ridge(**settings).fit(X, y, weights)
    ours = Ridge(**settings).fit(layout(X), y, weights)
    assert_same_fit(ours, theirs, 1e-9, skipped=("n_iter_", "solver_"))
    assert_allclose(ours.predict(layout(X)), theirs.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    "estimator",
    [
        PCA("mle"),
        PCA(power_iteration_normalizer="LU"),
        TruncatedSVD(power_iteration_normalizer="none"),
        Ridge(positive=True),
        Ridge(solver="sag"),
        Ridge(max_iter=5),
    ],
    ids=repr,
)
def test_what_is_not_supported_is_refused(estimator):
    with pytest.raises(ValueError, match="does not support"):
        estimator.fit(X, Y)


@pytest.mark.parametrize("width", [1, 16, 300, 5000])
@pytest.mark.parametrize("size", [101, 1024])
def test_the_kernel_error_is_no_larger_than_scikit_learns(width, size):
    rows = np.random.default_rng(1).standard_normal((60, width)) / np.sqrt(width)

    def error(kind, layout=np.asarray):
        features = (
            kind(gamma=0.5, n_components=size, random_state=s).fit_transform(layout(rows))
            for s in range(8)
        )
        return np.mean([np.mean((Z @ Z.T - rbf_kernel(rows, gamma=0.5)) ** 2) for Z in features])

    assert error(RBFSampler) < error(kernel_approximation.RBFSampler)
    assert error(RBFSampler, sp.csr_array) < 1.5 / size


def test_kernel_features_have_no_bias_on_one_hots():
    rows = np.vstack([np.zeros(512), np.eye(512)[[0, 1, 256]]])
    features = [
        RBFSampler(n_components=255, random_state=s).fit_transform(rows) for s in range(400)
    ]
    errors = np.array([Z @ Z.T for Z in features]) - rbf_kernel(rows, gamma=1)
    assert (np.abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / 20).all()


@each_layout
def test_the_sampler_has_scikit_learns_attributes(layout):
    sampler = RBFSampler(gamma="scale", n_components=33, random_state=0).fit(layout(X))
    expected = np.sqrt(2 / 33) * np.cos(X @ sampler.random_weights_ + sampler.random_offset_)
    assert_allclose(sampler.transform(layout(X)), expected, atol=1e-6)
    assert sampler._gamma == pytest.approx(1 / (400 * X.var()))
    assert len(pickle.dumps(sampler)) < 1000


def test_pickles_name_only_this_package_and_open_for_ever():
    stored = (frozen.FOLDER / "estimators.pickle").read_bytes()
    rows = frozen.rows()[:, :12]
    for estimator, expected in pickle.loads(stored):
        use = getattr(estimator, "predict", None) or estimator.transform
        assert_allclose(use(rows[:2]), expected, 1e-9, 1e-9)
        again = pickle.dumps(estimator.fit(rows, rows[:, 0]))
        texts = [text for _, text, _ in pickletools.genops(again) if isinstance(text, str)]
        assert not [text for text in texts if text.startswith(("numpy", "sklearn", "scipy"))]
