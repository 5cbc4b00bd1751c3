import io
import runpy
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import jlsketch as jl

torch = pytest.importorskip("torch")
from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.testing import assert_close  # noqa: E402

import jlsketch.torch as jt  # noqa: E402
from jlsketch.torch import _operators, _recipes  # noqa: E402

# PyTorch's own modules warn of each other as they load.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

MAPS = [
    jl.Gaussian(70, 9, seed=1),
    jl.Rademacher(70, 9, seed=1),
    jl.Achlioptas(70, 9, seed=1),
    jl.Achlioptas(70, 300, seed=1, density=0.01),
    jl.SparseJL(70, 128, seed=1, nonzeros=3),
    jl.CountSketch(70, 40, seed=1),
    jl.SRHT(70, 9, seed=1),
    jl.SRHT(70, 5, seed=2**64 - 1, rounds=3, block_size=8),
    jl.SRHT(70, 2, seed=1, rounds=1, block_size=2),
    jl.FJLT(70, 9, seed=1),
    jl.FJLT(300, 9, seed=1, density=0.01),
    *(jl.Rotation(d, seed=1) for d in (1, 3, 70, 71, 256)),
]
P = jl.SRHT(12, 5, seed=0)
LAYER, MATRIX = jt.Projection(P), torch.from_numpy(P.to_dense())
H = torch.from_numpy(scipy.linalg.hadamard(4) / 2)

# Each function of a (3, 4, 12) tensor, beside the same by a matrix.
FUNCTIONS = {
    "layer": (LAYER, lambda x: x @ MATRIX.T),
    "adjoint": (lambda x: LAYER.adjoint(x[..., :5]), lambda x: x[..., :5] @ MATRIX),
    "fwht": (lambda x: jt.fwht(x, -2, "ortho"), lambda x: H @ x),
    "project": (
        lambda x: jt.project(
            {"a": x[..., :8].unflatten(-1, (2, 4)), "b": x[..., 8:]}, P, x.ndim - 1
        ),
        lambda x: x @ MATRIX.T,
    ),
}
each_function = pytest.mark.parametrize(("ours", "plain"), FUNCTIONS.values(), ids=FUNCTIONS)


def normal(*shape, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


@each_function
def test_derivatives(ours, plain):
    x = normal(1, 4, 12).requires_grad_()
    assert_close(ours(x), plain(x))
    assert torch.autograd.gradcheck(ours, x, check_forward_ad=True, check_batched_grad=False)
    assert torch.autograd.gradgradcheck(ours, x, check_fwd_over_rev=True)


@each_function
def test_function_transforms(ours, plain):
    def results(f):
        def loss(x):
            return f(x).sin().sum()

        x = normal(3, 4, 12)
        return [
            torch.func.vmap(torch.func.grad(loss))(x),
            torch.func.vmap(f, 2)(x.movedim(0, 2)),
            torch.func.jvp(f, (x,), (x.cos(),)),
            torch.func.hessian(loss)(x[0]),
        ]

    assert_close(results(ours), results(plain))


@each_function
def test_compiling_and_exporting(ours, plain):
    class Model(torch.nn.Module):
        def forward(self, x):
            return ours(x.sin()).cos()

    def with_gradient(f, x):
        return (y := f(x)), torch.autograd.grad(y.sum(), x)

    x, saved = normal(3, 4, 12).requires_grad_(), io.BytesIO()
    batch = {"x": {0: torch.export.Dim("batch")}}
    torch.export.save(torch.export.export(Model(), (x.detach(),), dynamic_shapes=batch), saved)
    torch.compiler.reset()
    compiled = torch.compile(Model(), fullgraph=True, backend="aot_eager")
    for model in (compiled, torch.export.load(saved).module()):
        for given in (x, x[:2].detach().requires_grad_()):
            assert_close(
                with_gradient(model, given), with_gradient(lambda x: plain(x.sin()).cos(), given)
            )


@each_function
def test_no_tracer_takes_a_result_for_a_constant(ours, plain):
    """Calls that need no gradient skip PyTorch's dispatcher, unless something is watching it."""
    x, other = normal(3, 4, 12), normal(3, 4, 12).cos()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        traced = [
            make_fx(lambda x: ours(x))(x),
            make_fx(lambda x: ours(x), pre_dispatch=True)(x),
            torch.jit.trace(lambda x: ours(x), x),
        ]
        for function in traced:
            assert_close(function(other), plain(other))
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(ours(forward_ad.make_dual(x, other))).tangent
    assert_close(tangent, plain(other))


def test_compiled_per_sample_gradients_by_the_default_compiler():
    def gradients(f):
        return torch.func.vmap(torch.func.grad(lambda x: f(x).square().sum()))

    x = normal(3, 12)
    assert_close(torch.compile(gradients(LAYER), fullgraph=True)(x), 2 * x @ MATRIX.T @ MATRIX)


def test_a_compiled_function_follows_the_map_that_it_is_given():
    compiled = torch.compile(lambda x, p: jt.project([x], p), fullgraph=True, backend="eager")
    for p in (jl.SRHT(12, 5, seed=seed) for seed in range(3)):
        assert_close(compiled(x := normal(2, 12), p), torch.from_numpy(p.transform(x)))


def test_the_operators_pass_pytorchs_own_checks():
    x, y = (normal(2, width).requires_grad_() for width in (5, 7))
    torch.library.opcheck(torch.ops.jlsketch.transform, ([x, y], P.spec, 5))
    torch.library.opcheck(torch.ops.jlsketch.hadamard, (x, -2, "ortho"))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["layer", "fwht", "project"])
def test_the_type_is_kept_and_rounded_to_once(name, dtype):
    (ours, plain), x = FUNCTIONS[name], normal(3, 4, 12).to(dtype).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        y = ours(x)
    assert_close(y, plain(x.double()).to(dtype))
    assert torch.autograd.grad(y.sum(), x)[0].dtype == dtype


@pytest.mark.parametrize("p", MAPS, ids=repr)
@pytest.mark.parametrize("piece", [2**23, 500])
def test_other_devices_get_the_cores_map(p, piece, monkeypatch):
    monkeypatch.setattr(_recipes, "PIECE", piece)
    monkeypatch.setattr(_recipes, "KEPT_BYTES", piece)
    _recipes.recipe.cache_clear()
    x, y = normal(2, 3, p.n_features), normal(2, 3, p.n_components)
    for _ in range(2):
        parts, kept = x.tensor_split([1, 1, 30], -1), x.clone()
        expected = torch.from_numpy(p.transform(x))
        assert_close(_operators.transform_anywhere(parts, p.spec, p.n_components), expected)
        assert_close(jt.project(parts, p, 2), expected)
        assert_close(
            _operators.adjoint_anywhere(y, p.spec, p.n_features), torch.from_numpy(p.adjoint(y))
        )
        assert torch.equal(x, kept)

    # A meta tensor has no values, so nothing can go to the host.
    x, y = (each.half().to("meta") for each in (x, y))
    for found in (_operators.transform_anywhere([x], p.spec, p.n_components), jt.Projection(p)(x)):
        assert (found.shape, found.dtype, found.device) == (y.shape, y.dtype, y.device)
    assert _operators.adjoint_anywhere(y, p.spec, p.n_features).shape == x.shape
    assert _operators.transform_anywhere([x[:0]], p.spec, p.n_components).shape == y[:0].shape


@pytest.mark.parametrize("length", [1, 2, 64, 2**13])
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_the_transform_on_other_devices(length, norm):
    x = normal(2, length, 3)
    assert_close(_operators.hadamard_anywhere(x, -2, norm), jt.fwht(x, 1, norm))


@pytest.mark.parametrize("family", [jl.SRHT, jl.CountSketch, jl.FJLT])
def test_a_wide_map_is_never_a_matrix(family):
    p = family(2**20, 2048, seed=0)
    tracemalloc.start()
    _operators.transform_anywhere([torch.empty(2, 2**20, device="meta")], p.spec, 2048)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("family", [jl.CountSketch, jl.SRHT])
def test_many_uneven_tensors_give_one_result_on_any_threads(family):
    rng = np.random.default_rng(0)
    widths = [0, 3, 2**18 - 3, 1_400_000, *rng.integers(0, 40_000, 40), *rng.integers(0, 50, 40)]
    parts = [torch.from_numpy(rng.standard_normal((2, width))) for width in widths]
    p, before, results = family(sum(widths), 64, seed=1), torch.get_num_threads(), []
    for threads in (1, 2, before):
        torch.set_num_threads(threads)
        results.append(jt.project(parts, p))
    assert torch.equal(results[0], results[1])
    np.testing.assert_allclose(results[0], p.transform(torch.cat(parts, 1)), atol=1e-9)


def test_the_core_reads_tensors_in_place_on_pytorchs_threads(monkeypatch):
    calls, apply = [], jl._core.apply_dense
    monkeypatch.setattr(jl._core, "apply_dense", lambda *a: calls.append(a) or apply(*a))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 5)
    x = normal(2, 20_000)
    jt.project([x[:, :9000], x[:, 9000:]], jl.CountSketch(20_000, 8, seed=0))
    jt.Projection(jl.SRHT(2, 2, seed=0))(x.T)
    assert [(np.shares_memory(call[1], x.numpy()), call[6]) for call in calls] == [(True, 5)] * 3


def test_nan_spoils_only_its_own_row():
    x = normal(2, 12)
    x[0, 0] = torch.nan
    for y in (LAYER(x), jt.project([x[:, :3], x[:, 3:]], P)):
        assert y.isnan().any(dim=1).tolist() == [True, False]


def test_a_checkpoint_of_another_map_is_never_used():
    def model(seed):
        return torch.nn.Sequential(torch.nn.Linear(3, 12), jt.Projection(jl.SRHT(12, 5, seed=seed)))

    torch.save(model(0).half().state_dict(), saved := io.BytesIO())
    state = torch.load(io.BytesIO(saved.getvalue()), weights_only=True)
    model(0).load_state_dict(state)
    with pytest.raises(RuntimeError, match=r"seed=0.*seed=1"):
        model(1).load_state_dict(state, strict=False)
    with pytest.raises(RuntimeError, match="Missing key"):
        model(0).load_state_dict({key: state[key] for key in ("0.weight", "0.bias")})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: LAYER(normal(2, 11)), ValueError, "expected 12 features"),
        (lambda: LAYER(np.ones(12)), TypeError, "must be a tensor"),
        (lambda: LAYER(normal(12) * 1j), TypeError, "dense and real"),
        (lambda: jt.Projection("srht"), TypeError, "expected a map"),
        (lambda: jt.fwht(normal(3)), ValueError, "power of two, got 3"),
        (lambda: jt.fwht(normal(4), norm="unit"), ValueError, "norm must be"),
        (lambda: jt.project([normal(2, 5), normal(2, 2, 3)], P), ValueError, "11 values a sample"),
        (lambda: jt.project({"w": normal(2, 6), "b": normal(3, 6)}, P), ValueError, "'b'"),
        (lambda: jt.project({"frozen": None}, P), TypeError, "'frozen'"),
        (lambda: jt.project([], P), ValueError, "0 values"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "figure"), [("attribution", "same_class"), ("rotated_training", "accuracy")]
)
def test_examples(name, figure):
    assert runpy.run_path(Path(__file__).parents[1] / f"examples/{name}.py")[figure] > 0.85
