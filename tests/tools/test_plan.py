import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

import jlsketch as jl

RANDOM_FAMILIES = [
    "gaussian",
    "rademacher",
    "achlioptas",
    "sparsejl",
    "countsketch",
    "srht",
    "fjlt",
]
PAIRS = {"n_points": 1000, "eps": 0.1, "delta": 0.05}
SUBSPACE = {"subspace_dim": 50, "eps": 0.25, "delta": 0.01}


def srht(bound, power):
    return {"family": "srht", "bound": bound, "n_features": 2**power, "block_size": 2**power}


def fjlt(bound, power, m):
    return {"family": "fjlt", "bound": bound, "n_features": 2**power, "density": Fraction(1, m)}


def very_sparse(bound, m):
    return {"family": "achlioptas", "bound": bound, "density": Fraction(1, m)}


# Columns of the reference tables, and the plans that should reproduce them.
PAIR_COLUMNS = {
    "gaussian_exact": {},
    "gaussian_chernoff": {"bound": "gaussian_chernoff"},
    "sign": {"family": "rademacher"},
    "sign_closed_form": {"family": "achlioptas", "bound": "sign_closed_form"},
    "achlioptas_2003": {"family": "achlioptas", "bound": "achlioptas"},
    "li_density_0p1": very_sparse(None, 10),
    "li_density_0p01": very_sparse(None, 100),
    "li_density_0p001": very_sparse(None, 1000),
    "chebyshev": {"family": "countsketch"},
    "sparse_block_b16": {"family": "sparsejl", "bound": "sparse_block"},
    **{
        f"sparse_block_s{s}": {"family": "sparsejl", "bound": "sparse_block", "nonzeros": s}
        for s in (8, 256, 1024)
    },
    **{f"{b}_D2e{power}": srht(b, power) for b in ("srht", "srht_simple") for power in (14, 20)},
    "fjlt_D2e14_q0p1": fjlt(None, 14, 10),
    "fjlt_D2e20_q0p001": fjlt(None, 20, 1000),
}
SUBSPACE_COLUMNS = {
    "gaussian_davidson_szarek": {"bound": "davidson_szarek"},
    "gaussian_net": {"bound": "gaussian_exact_net"},
    "sign_net": {"family": "rademacher", "bound": "sign_net"},
    "li_density_0p01_net": very_sparse("very_sparse_net", 100),
    "chebyshev": {"family": "countsketch"},
    "sparse_block_b16_net": {"family": "sparsejl", "bound": "sparse_block_net"},
    **{f"srht_tropp_D2e{power}": srht("srht_tropp", power) for power in (14, 20)},
    **{f"srht_D2e{power}": srht("srht_subspace", power) for power in (14, 20)},
    "fjlt_D2e20_q0p01_net": fjlt("fjlt_net", 20, 100),
}


@pytest.mark.parametrize(
    ("table", "column"),
    [("pairs", c) for c in PAIR_COLUMNS] + [("subspace", c) for c in SUBSPACE_COLUMNS],
)
def test_matches_the_reference_tables(reference, table, column):
    options = (PAIR_COLUMNS if table == "pairs" else SUBSPACE_COLUMNS)[column]
    for row in reference("bounds")[table]:
        goal = {"n_points": row.get("n"), "subspace_dim": row.get("r")}
        k = jl.plan(**goal, eps=row["eps"], delta=row["delta"], **options).n_components
        if row[column] is None and "nonzeros" in options:  # the table stops at 2**30 rows a block
            assert k is None or k > options["nonzeros"] * 2**30
        elif options.get("family") in ("sparsejl", "countsketch"):  # rows not exactly uniform
            assert row[column] <= k <= row[column] * (1 + 2**-15) + options.get("nonzeros", 1), row
        else:
            assert k == row[column], row


@pytest.mark.parametrize(
    ("options", "for_pairs", "for_subspace"),
    [
        ({}, 5806, 7334),
        ({"family": "rademacher"}, 6968, 10833),
        ({"family": "achlioptas"}, 6968, 10833),
        ({"family": "achlioptas", "density": 1 / 3}, 6968, 10833),
        ({"family": "achlioptas", "density": 0.01}, 340_915, 524_297),
        ({"family": "sparsejl"}, 13888, 31200),
        ({"family": "sparsejl", "nonzeros": 8}, 1_998_000_008, 4_080_008),
        ({"family": "countsketch"}, 1_998_000_001, 4_080_004),
        (srht(None, 20), 48452, 48684),
    ],
)
def test_each_family_gets_its_own_best_bound(options, for_pairs, for_subspace):
    assert jl.plan(**PAIRS, **options).n_components == for_pairs
    assert jl.plan(**SUBSPACE, **options).n_components == for_subspace


def test_textbook_forms():
    assert jl.plan(n_points=100, eps=0.25, delta=0.01, bound="textbook").n_components == 1768
    assert jl.plan(n_points=10**4, eps=0.2, delta=0.001, bound="textbook").n_components == 5066
    existence = jl.plan(n_points=1000, eps=0.1, bound="dasgupta_gupta")
    assert (existence.n_components, existence.delta) == (5921, 0.999)


def test_tails_that_underflow_do_not_pass():
    assert jl.plan(subspace_dim=1000, eps=0.25).n_components == 86216
    assert jl.plan(eps=0.5, delta=1e-300).bound == "gaussian_chernoff"


def test_one_vector_is_one_pair_or_one_line():
    goals = [{}, {"n_points": 1}, {"n_points": 2}, {"subspace_dim": 1}]
    assert {jl.plan(**goal, eps=0.1).n_components for goal in goals} == {1330}


def test_eps_from_components():
    sizes = [256, 384, 512, 768]
    found = [jl.plan(n_points=50_000_000, n_components=k).eps for k in sizes]
    assert found == pytest.approx([0.95, 0.75, 0.63, 0.50], abs=0.01)


@settings(max_examples=40)
@given(
    family=st.sampled_from(RANDOM_FAMILIES),
    goal=st.sampled_from([{}, {"n_points": 30}, {"subspace_dim": 4}]),
    percent=st.integers(10, 95),
    delta=st.floats(0.01, 0.5),
)
def test_the_built_map_is_covered_and_no_smaller_one_is(family, goal, percent, delta):
    common = {**goal, "family": family, "delta": delta, "n_features": 2**20}
    made = jl.plan(eps=percent / 100, **common)
    p = made.build(seed=3)
    assert (p.family, p.n_components, p.seed, p.params) == (
        family,
        made.n_components,
        3,
        made.params,
    )
    assert jl.plan(n_components=p.n_components, **common, **p.params).eps <= made.eps
    if p.n_components > 32:
        smaller = jl.plan(n_components=p.n_components - 1, **common)
        assert smaller.eps is None or smaller.eps > made.eps


@pytest.mark.parametrize("family", RANDOM_FAMILIES)
def test_planned_maps_keep_spiky_points_as_often_as_promised(family):
    X = np.eye(4, 1024) + np.eye(4, 1024, 1)
    made = jl.plan(n_points=4, eps=0.5, delta=0.1, family=family, n_features=1024)
    ratios = [
        pdist(made.build(seed=seed).transform(X), "sqeuclidean") / pdist(X, "sqeuclidean")
        for seed in range(40)
    ]
    failures = np.sum(np.abs(np.array(ratios) - 1).max(axis=1) > made.eps)
    assert failures <= stats.binom.isf(1e-4, 40, made.delta)


def test_chosen_parameters_are_reported():
    assert jl.plan(**PAIRS, family="sparsejl").nonzeros == 13888 // 16
    made = jl.plan(**PAIRS, family="fjlt", n_features=2**20)
    assert made.density.numerator == 1
    assert made.density < 0.002
    assert made.n_components < 1.2 * 6968
    assert json.loads(json.dumps(made.to_dict()))["params"] == {"density": str(made.density)}


def test_srht_is_planned_for_the_block_it_is_built_with():
    made = jl.plan(**PAIRS, family="srht")
    p = made.build(seed=0, n_features=10**7)
    assert p == jl.SRHT(10**7, made.n_components, seed=0)
    assert (
        made.n_components
        == jl.plan(**PAIRS, **srht(None, int(math.log2(p.block_size)))).n_components
    )


def test_only_a_single_whole_block_is_an_isometry():
    whole = {"n_points": 1000, "n_components": 256, "family": "srht", "block_size": 256}
    assert jl.plan(**whole, n_features=200).eps == 0
    assert jl.plan(**whole, n_features=257).eps is None
    assert jl.plan(**whole).eps is None
    rotation = jl.plan(**PAIRS, family="rotation", n_features=100)
    assert (rotation.bound, rotation.reduces) == ("isometry", False)
    assert rotation.build(seed=1) == jl.Rotation(100, seed=1)


@pytest.mark.parametrize("family", RANDOM_FAMILIES)
def test_says_when_no_reduction_is_proven(family):
    made = jl.plan(n_points=1797, eps=0.1, n_features=64, family=family)
    assert made.reduces is False
    assert "No reduction is proven" in repr(made)
    assert "audit" in made.message


def test_reduces_needs_the_width():
    found = [jl.plan(**PAIRS, n_features=d).reduces for d in (None, 5806, 5807)]
    assert found == [None, False, True]


def test_build_refuses_what_is_not_covered():
    unproven = jl.plan(n_points=1000, n_components=50, n_features=100)
    assert (unproven.eps, unproven.bound, unproven.reduces) == (None, None, False)
    with pytest.raises(ValueError, match="no proven map"):
        unproven.build(seed=0)
    with pytest.raises(ValueError, match="pass n_features"):
        jl.plan(**PAIRS).build(seed=0)
    with pytest.raises(ValueError, match="n_features=9000, not 10000"):
        jl.plan(**PAIRS, n_features=9000).build(seed=0, n_features=10000)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"eps": None}, ValueError, "exactly one"),
        ({"n_components": 10}, ValueError, "exactly one"),
        ({"subspace_dim": 3}, ValueError, "not both"),
        ({"eps": 1}, ValueError, "eps must lie"),
        ({"eps": "0.1"}, TypeError, "eps must be a number"),
        ({"delta": math.nan}, ValueError, "delta must lie"),
        ({"n_points": 0}, ValueError, "at least 1"),
        ({"n_points": 10.5}, TypeError, "integer"),
        ({"n_points": None, "subspace_dim": 9, "n_features": 8}, ValueError, "exceeds"),
        ({"family": "pca"}, ValueError, "one of gaussian"),
        ({"family": "fjlt"}, ValueError, "pass n_features"),
        ({"nonzeros": 3}, TypeError, "nonzeros"),
        ({"family": "rademacher", "bound": "gaussian_exact"}, ValueError, "does not cover"),
        (
            {"family": "srht", "bound": "dasgupta_gupta", "delta": None},
            ValueError,
            "does not cover",
        ),
        (very_sparse("achlioptas", 4), ValueError, "these do: very_sparse"),
    ],
)
def test_bad_requests(options, error, message):
    with pytest.raises(error, match=message):
        jl.plan(**{**PAIRS, **options})


def test_sparse_bounds_allow_for_rows_that_are_not_quite_uniform():
    # 200 rows would do if they were uniform, but 200 does not divide the 2**15 possible draws.
    rows = np.arange(2**15) * 200 >> 15
    assert np.sum((np.bincount(rows) / 2**15) ** 2) > 1 / 200
    assert jl.plan(eps=0.5, delta=0.04, family="countsketch").n_components == 201
    assert jl.plan(eps=0.5, delta=1 / 32, family="countsketch").n_components == 256


def test_a_useless_plan_is_not_built():
    with pytest.raises(ValueError, match="5,806 components would not reduce 64 features"):
        jl.plan(**PAIRS, n_features=64).build(seed=0)
    with pytest.raises(ValueError, match="would not reduce"):
        jl.plan(**PAIRS).build(seed=0, n_features=5806)
    huge = jl.plan(n_points=10**6, eps=0.1, family="countsketch", n_features=2**62)
    assert "cannot be built" in huge.message
    with pytest.raises(ValueError, match="limit of 2,147,483,647"):
        huge.build(seed=0)
    with pytest.raises(ValueError, match=r"only delta = 1 - 1/n_points, not 0\.05"):
        jl.plan(**PAIRS, bound="dasgupta_gupta")
