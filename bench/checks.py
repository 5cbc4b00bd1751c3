"""Checks that both sides of a race gave a right answer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp


def normal(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, dtype)


def dense(x: Any) -> np.ndarray:
    return x.toarray() if sp.issparse(x) else np.asarray(x)


def same(ours: Any, peer: Any) -> None:
    """Both sides applied the same map."""
    ours, peer = dense(ours), dense(peer)
    assert ours.shape == peer.shape
    assert np.linalg.norm(ours - peer) <= 1e-3 * np.linalg.norm(peer)


def keeps_energy(
    x: Any, shape: tuple[int, int], tolerance: float = 0.25
) -> Callable[[Any, Any], None]:
    """For sides that draw different maps: each must give this shape, and keep the sum of squares
    of `x` without keeping its values."""

    def energy(a: Any) -> float:
        return float(np.sum(np.square(a.data if sp.issparse(a) else a), dtype=np.float64))

    def check(*results: Any) -> None:
        for result in results:
            assert result.shape == shape
            assert shape != x.shape or not np.allclose(dense(result[:1]), dense(x[:1]))
            assert abs(energy(result) / energy(x) - 1) < tolerance

    return check
