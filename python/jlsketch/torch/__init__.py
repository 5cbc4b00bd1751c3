"""The maps and the Hadamard transform on PyTorch tensors, with gradients, on any device."""

from .._support.extras import require

require("torch", "torch")

from ._api import Projection, fwht, project  # noqa: E402

__all__ = ["Projection", "fwht", "project"]

# Pickles name this class, so they get its public path, which no later layout can move.
Projection.__module__ = __name__
