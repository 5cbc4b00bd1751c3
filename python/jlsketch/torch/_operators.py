"""The PyTorch operators. On a CPU they call the core, and elsewhere ordinary tensor operations.

Each acts on a dimension that is counted from the end, so batch dimensions may be put in front.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import maps
from ..data import Array, blocks
from ..data.tensors import from_tensor
from ..maps import hadamard as on_arrays
from ..maps.pieces import transform_pieces
from . import _recipes

# A map keeps its tables, so the last few stay alive.
map_of = functools.lru_cache(16)(maps.from_spec)

_LIBRARY = torch.library.Library("jlsketch", "DEF")
_LIBRARY.define("transform(Tensor[] parts, str spec, int width) -> Tensor")
_LIBRARY.define("adjoint(Tensor y, str spec, int width) -> Tensor")
_LIBRARY.define("hadamard(Tensor x, int dim, str norm) -> Tensor")


def _common_type(tensors: Sequence[Tensor]) -> torch.dtype:
    return functools.reduce(torch.promote_types, {tensor.dtype for tensor in tensors})


def result_type(tensors: Sequence[Tensor]) -> torch.dtype:
    """A float type is kept. Others become what they would in NumPy."""
    dtype = _common_type(tensors)
    if dtype.is_floating_point:
        return dtype
    return torch.float32 if dtype.itemsize <= 2 else torch.float64


def _working_type(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


def _array(x: Tensor) -> Array:
    if x.dtype in (torch.float32, torch.float64):
        return x.numpy(force=True)
    if x.dtype.itemsize == 1 and x.is_floating_point():  # NumPy has no float8
        x = x.to(torch.float32)
    return np.asarray(from_tensor(x.detach(), "the input"))


def _tensor(result: Array, like: Sequence[Tensor]) -> Tensor:
    y, dtype = torch.from_numpy(result), result_type(like)
    return y if y.dtype == dtype else y.to(dtype)


def _options() -> dict[str, Any]:
    """NaN passes through, as it does in other layers."""
    return {"threads": torch.get_num_threads(), "check_finite": False}


def transform_on_cpu(parts: Sequence[Tensor], spec: str, width: int) -> Tensor:
    p, options = map_of(spec), _options()
    if len(parts) == 1:
        return _tensor(p.transform(_array(parts[0]), **options), parts)
    if p.traits.mixes_all_features:
        return _tensor(_joined_by_rows(p, parts), parts)
    dtype = _common_type(parts)
    arrays = [_array(part if part.dtype == dtype else part.to(dtype)) for part in parts]
    return _tensor(transform_pieces(p, arrays, options["threads"]), parts)


def _joined_by_rows(p: maps.Projection, parts: Sequence[Tensor]) -> Array:
    """Each share would cost a whole transform, so a few vectors at a time are put together."""
    batch = parts[0].shape[:-1]
    rows = [part.detach().reshape(batch.numel(), part.shape[-1]) for part in parts]
    step = max(torch.get_num_threads(), blocks.rows_in_block(p.n_features, blocks.LARGE))
    joined = (
        torch.cat([part[span] for part in rows], 1)
        for span in blocks.spans(0, max(1, batch.numel()), step)
    )
    results = [p.transform(_array(some), **_options()) for some in joined]
    return np.concatenate(results).reshape(*batch, p.n_components)


def adjoint_on_cpu(y: Tensor, spec: str, width: int) -> Tensor:
    return _tensor(map_of(spec).adjoint(_array(y), **_options()), [y])


def hadamard_on_cpu(x: Tensor, dim: int, norm: Any) -> Tensor:
    return _tensor(on_arrays.fwht(_array(x), None, dim, norm, threads=torch.get_num_threads()), [x])


def transform_anywhere(parts: Sequence[Tensor], spec: str, width: int) -> Tensor:
    dtype, batch = result_type(parts), parts[0].shape[:-1]
    recipe = _recipes.recipe(map_of(spec), parts[0].device, _working_type(dtype))
    with _recipes.full_precision(parts[0].device):
        y = recipe.forward([part.reshape(batch.numel(), part.shape[-1]) for part in parts])
    return y.reshape(*batch, width).to(dtype).contiguous()


def adjoint_anywhere(y: Tensor, spec: str, width: int) -> Tensor:
    dtype = result_type([y])
    recipe = _recipes.recipe(map_of(spec), y.device, _working_type(dtype))
    with _recipes.full_precision(y.device):
        x = recipe.backward(y.reshape(-1, y.shape[-1]).to(recipe.dtype))
    return x.reshape(*y.shape[:-1], width).to(dtype).contiguous()


def hadamard_anywhere(x: Tensor, dim: int, norm: str) -> Tensor:
    dtype, power = result_type([x]), {"backward": 0, "ortho": -0.5, "forward": -1}[norm]
    with _recipes.full_precision(x.device):
        y = _recipes.hadamard(x.movedim(dim, -1).to(_working_type(dtype)))
    return (y * x.size(dim) ** power).movedim(-1, dim).to(dtype).contiguous()


def _transform_shape(parts: Sequence[Tensor], spec: str, width: int) -> Tensor:
    return parts[0].new_empty((*parts[0].shape[:-1], width), dtype=result_type(parts))


def _adjoint_shape(y: Tensor, spec: str, width: int) -> Tensor:
    return _transform_shape([y], spec, width)


def _hadamard_shape(x: Tensor, dim: int, norm: str) -> Tensor:
    return x.new_empty(x.shape, dtype=result_type([x]))


def _batched(operator: Any) -> Callable[..., tuple[Tensor, int]]:
    def rule(info: Any, dims: Any, given: Any, *settings: Any) -> tuple[Tensor, int]:
        def in_front(x: Tensor, dim: int | None) -> Tensor:
            return x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)

        is_one = isinstance(given, Tensor)
        return operator(
            in_front(given, dims[0]) if is_one else [*map(in_front, given, dims[0])], *settings
        ), 0

    return rule


_OPERATORS: list[tuple[str, Any, Any, Any]] = [
    ("transform", transform_on_cpu, transform_anywhere, _transform_shape),
    ("adjoint", adjoint_on_cpu, adjoint_anywhere, _adjoint_shape),
    ("hadamard", hadamard_on_cpu, hadamard_anywhere, _hadamard_shape),
]
for _name, _on_cpu, _anywhere, _shape in _OPERATORS:
    _LIBRARY.impl(_name, _on_cpu, "CPU")
    _LIBRARY.impl(_name, _anywhere, "CompositeExplicitAutograd")
    torch.library.register_fake(f"jlsketch::{_name}", _shape)
    torch.library.register_vmap(f"jlsketch::{_name}", _batched(getattr(torch.ops.jlsketch, _name)))
