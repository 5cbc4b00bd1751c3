"""Derivatives. Each operator is linear: its tangent is itself, and its gradient its transpose.

The operators' own formulas serve exported programs. `torch.func` needs an `autograd.Function`.
"""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.overrides import has_torch_function_unary

from . import _operators

_OPERATORS = torch.ops.jlsketch
# The dispatch keys of an ordinary call on the CPU. Transforms, tracers and modes each add one.
_ORDINARY = functools.reduce(
    torch.DispatchKeySet.add,
    [
        getattr(torch.DispatchKey, name)
        for name in ("AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect")
    ],
    torch.DispatchKeySet(torch.DispatchKey.CPU),
)


def _is_unobserved(x: Tensor) -> bool:
    """Whether PyTorch would only pass x on to the core, which takes it longer than a small map."""
    if has_torch_function_unary(x) or (x.requires_grad and torch.is_grad_enabled()):
        return False
    keys = torch._C._dispatch_keys(x) | torch._C._dispatch_tls_local_include_set()
    return not keys.raw_repr() & ~_ORDINARY.raw_repr() and unpack_dual(x).tangent is None


@torch.compiler.allow_in_graph
def transform(parts: Sequence[Tensor], spec: str, width: int) -> Tensor:
    if all(map(_is_unobserved, parts)):
        return _operators.transform_on_cpu(parts, spec, width)
    return _Transform.apply(spec, width, *parts)


@torch.compiler.allow_in_graph
def adjoint(y: Tensor, spec: str, width: int) -> Tensor:
    return (_operators.adjoint_on_cpu if _is_unobserved(y) else _Adjoint.apply)(y, spec, width)


@torch.compiler.allow_in_graph
def hadamard(x: Tensor, dim: int, norm: str) -> Tensor:
    return (_operators.hadamard_on_cpu if _is_unobserved(x) else _Hadamard.apply)(x, dim, norm)


class _Transform(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(spec: str, width: int, *parts: Tensor) -> Any:
        return _OPERATORS.transform.default(parts, spec, width)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.spec, ctx.width, *parts = inputs
        ctx.widths = [part.shape[-1] for part in parts]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        whole = adjoint(gradient, ctx.spec, sum(ctx.widths))
        return None, None, *(whole.split(ctx.widths, -1) if len(ctx.widths) > 1 else [whole])

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        return transform(tangents[2:], ctx.spec, ctx.width)


class _Adjoint(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(y: Tensor, spec: str, width: int) -> Any:
        return _OPERATORS.adjoint.default(y, spec, width)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        y, ctx.spec, ctx.width = inputs
        ctx.n_components = y.shape[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return transform([gradient], ctx.spec, ctx.n_components), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        return adjoint(tangents[0], ctx.spec, ctx.width)


class _Hadamard(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, dim: int, norm: str) -> Any:
        return _OPERATORS.hadamard.default(x, dim, norm)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.settings = inputs[1:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return hadamard(gradient, *ctx.settings), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        return hadamard(tangents[0], *ctx.settings)


# `apply` asks for the signature on every call, which takes longer than a small transform.
for _forward in _Transform.forward, _Adjoint.forward, _Hadamard.forward:
    _forward.__signature__ = inspect.signature(_forward)  # type: ignore[union-attr]

torch.library.register_autograd(
    "jlsketch::transform",
    lambda ctx, gradient: ([*_Transform.backward(ctx, gradient)[2:]], None, None),
    setup_context=lambda ctx, inputs, output: _Transform.setup_context(
        ctx, (*inputs[1:], *inputs[0]), output
    ),
)
for _name, _function in [("adjoint", _Adjoint), ("hadamard", _Hadamard)]:
    torch.library.register_autograd(
        f"jlsketch::{_name}", _function.backward, setup_context=_function.setup_context
    )
