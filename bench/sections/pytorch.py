"""The maps inside PyTorch, on the CPU, and streams."""

import functools

import numpy as np
import torch

import jlsketch as jl
import jlsketch.torch as jt

from ..harness import Race

TITLE = "PyTorch, and streams"
agree = functools.partial(np.testing.assert_allclose, atol=0.02)


def rows():
    rng = np.random.default_rng(0)
    for count, target in [(8192, 1 / 1.1), (256, 1 / 1.1), (1, None)]:
        X, p = rng.standard_normal((count, 4096), np.float32), jl.SRHT(4096, 512, seed=0)
        ours = functools.partial(jt.Projection(p), torch.from_numpy(X))
        job = f"`Projection` of {count:,} x 4096 by SRHT to 512"
        yield Race(job, ours, "the NumPy call", functools.partial(p.transform, X), agree, target)
    X = rng.standard_normal((4096, 4096), np.float32)
    ours = functools.partial(jt.fwht, torch.from_numpy(X))
    yield Race("`fwht` of 4096 x 4096", ours, "the NumPy call", lambda: jl.fwht(X), agree, 1 / 1.1)
    yield from gradients(rng)
    yield rotation(256)
    yield rotation(4096)
    yield from streams(rng)


def gradients(rng):
    """As a model has them: a hundred matrices of several sizes, each with a bias."""
    sizes = rng.choice([64, 128, 192, 320], (100, 2))
    shapes = [shape for rows, columns in sizes.tolist() for shape in [(rows, columns), (rows,)]]
    tensors = [torch.randn(32, *shape) for shape in shapes]
    whole = torch.cat([tensor.flatten(1) for tensor in tensors], 1)
    widths = [tensor[0].numel() for tensor in tensors]
    counting = jl.CountSketch(whole.shape[1], 2048, seed=0)
    columns = counting.to_sparse(np.float32).tocsc()
    places = torch.from_numpy(columns.indices.astype(np.int64)).split(widths)
    signs = torch.from_numpy(columns.data).split(widths)

    def by_index_add():
        y = torch.zeros(32, 2048)
        for tensor, own, sign in zip(tensors, places, signs, strict=True):
            y.index_add_(1, own, tensor.flatten(1) * sign)
        return y

    def have_one_size(ours, theirs):
        torch.testing.assert_close(ours.norm(dim=1), theirs.norm(dim=1), rtol=0.1, atol=0)

    for p in (counting, jl.SRHT(whole.shape[1], 2048, seed=0)):
        job = f"`project` of 32 x {p.n_features:,} in 200 tensors, by {type(p).__name__} to 2,048"
        ours = functools.partial(jt.project, tensors, p)
        check = agree if p is counting else have_one_size
        yield Race(job, ours, "a CountSketch by `index_add_`", by_index_add, check, 4)
        yield Race(
            job, ours, "one matrix", functools.partial(jt.Projection(p), whole), agree, 1 / 1.3
        )


def rotation(count):
    p, x = jl.Rotation(4096, seed=0), torch.randn(count, 4096, requires_grad=True)
    dense = torch.nn.Linear(4096, 4096, bias=False).requires_grad_(False)
    dense.weight.copy_(torch.from_numpy(p.to_dense(np.float32)))
    upstream = torch.randn(count, 4096)

    def both_ways(layer):
        return lambda: torch.autograd.grad(layer(x), x, upstream)[0]

    job = f"`Rotation(4096)` of {count:,} rows, forward and backward"
    return Race(
        job, both_ways(jt.Projection(p)), "a frozen dense layer", both_ways(dense), agree, 20
    )


def streams(rng):
    X = rng.standard_normal((100_000, 256))

    def in_chunks(p):
        sketch = jl.Sketch(p)
        for start in range(0, len(X), 32):
            sketch.update(X[start : start + 32], start)
        return sketch.result

    for kind in (jl.CountSketch, functools.partial(jl.SparseJL, nonzeros=8), jl.SRHT):
        p = kind(len(X), 2048, seed=0)
        job = f"`Sketch` of 100,000 x 256 in chunks of 32 rows, by {type(p).__name__} to 2,048"
        whole = functools.partial(p.transform, X, axis=0)
        yield Race(job, functools.partial(in_chunks, p), "one call", whole, agree, 1 / 3)
