"""What users call: it checks the tensors, and hands them to the operators."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from .. import maps
from .._support.checks import integer, one_of
from . import _autograd
from ._operators import map_of


class Projection(torch.nn.Module):
    """A map as a layer without weights. It acts on the last dimension, and keeps a float type.

    Its `state_dict` holds the map's spec, and a checkpoint of another map is refused.

    Examples
    --------
    >>> layer = Projection(jl.SRHT(1000, 64, seed=7))
    >>> layer(torch.ones(5, 1000)).shape
    torch.Size([5, 64])
    """

    def __init__(self, p: maps.Projection) -> None:
        super().__init__()
        self._spec, self.in_features, self.out_features = _described(p)

    @property
    def map(self) -> maps.Projection:
        return map_of(self._spec)

    def forward(self, x: Tensor) -> Tensor:
        _require_width(x, self.in_features)
        return _autograd.transform([x], self._spec, self.out_features)

    def adjoint(self, y: Tensor) -> Tensor:
        """Applies the transpose, which for a `Rotation` is the inverse."""
        _require_width(y, self.out_features)
        return _autograd.adjoint(y, self._spec, self.in_features)

    def get_extra_state(self) -> Tensor:
        """The spec's bytes: every format of checkpoint can hold a tensor."""
        return torch.frombuffer(bytearray(self._spec.encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Any) -> None:
        saved = bytes(state.to(torch.uint8).tolist()).decode(errors="replace")
        if saved != self._spec:
            raise RuntimeError(
                f"the checkpoint is of the map {saved!r}, but this is {self._spec!r}"
            )

    def extra_repr(self) -> str:
        return self._spec


def project(
    tensors: Mapping[str, Tensor] | Iterable[Tensor],
    p: maps.Projection | Projection,
    batch_dims: int = 1,
) -> Tensor:
    """The map of several tensors as one long vector, in their order, without joining them.

    They share their first `batch_dims` dimensions, as per-sample gradients do, and the rest are
    flattened. The result has those dimensions, and then `n_components`.

    Examples
    --------
    >>> gradients = {"weight": torch.ones(5, 30, 20), "bias": torch.ones(5, 30)}
    >>> project(gradients, jl.CountSketch(630, 64, seed=7)).shape
    torch.Size([5, 64])
    """
    spec, n_features, n_components = _described(p)
    if isinstance(tensors, Tensor):
        raise TypeError("expected a dict or list of tensors, not one tensor: put it in a list")
    named = dict(tensors) if isinstance(tensors, Mapping) else dict(enumerate(tensors))
    parts: list[Tensor] = []
    for name, tensor in named.items():
        _require_tensor(tensor, f"tensors[{name!r}]")
        batch = tensor.shape[: integer("batch_dims", batch_dims, 0)]
        if len(batch) < batch_dims or (parts and batch != parts[0].shape[:-1]):
            raise ValueError(
                f"tensors[{name!r}] has the shape {tuple(tensor.shape)}, but all must share their "
                f"first {batch_dims} dimensions"
            )
        if parts and tensor.device != parts[0].device:
            raise ValueError(f"tensors[{name!r}] is on {tensor.device}, not {parts[0].device}")
        parts.append(tensor.reshape(*batch, math.prod(tensor.shape[batch_dims:])))
    if (width := sum(part.shape[-1] for part in parts)) != n_features:
        raise ValueError(f"the tensors have {width} values a sample; the map takes {n_features}")
    return _autograd.transform(parts, spec, n_components)


def fwht(x: Tensor, dim: int = -1, norm: str = "backward") -> Tensor:
    """The Walsh-Hadamard transform along `dim`, whose length must be a power of two.

    `norm` is as for `jlsketch.fwht`: "ortho" makes the transform its own inverse.

    Examples
    --------
    >>> fwht(torch.tensor([1.0, 2.0, 3.0, 4.0]))
    tensor([10., -2., -4.,  0.])
    """
    _require_tensor(x, "x")
    if (length := x.size(dim)) < 1 or length & (length - 1):
        raise ValueError(f"the Walsh-Hadamard transform needs a power of two, got {length}")
    one_of("norm", norm, ("backward", "ortho", "forward"))
    return _autograd.hadamard(x, dim % x.ndim - x.ndim, norm)


def _described(p: maps.Projection | Projection) -> tuple[str, int, int]:
    if isinstance(p, Projection):
        return p._spec, p.in_features, p.out_features
    if not isinstance(p, maps.Projection):
        raise TypeError(f"expected a map such as jlsketch.SRHT, not {type(p).__name__}")
    return _constants(p)


@torch.compiler.assume_constant_result
def _constants(p: maps.Projection) -> tuple[str, int, int]:
    return p.spec, p.n_features, p.n_components


def _require_tensor(x: object, name: str) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}")
    if x.is_complex() or x.layout != torch.strided:
        raise TypeError(f"{name} must be dense and real, not {x.layout} and {x.dtype}")


def _require_width(x: Tensor, width: int) -> None:
    _require_tensor(x, "the input")
    if x.ndim == 0 or x.shape[-1] != width:
        raise ValueError(f"expected {width} features last, but the shape is {tuple(x.shape)}")
