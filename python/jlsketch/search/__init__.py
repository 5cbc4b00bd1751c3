"""Nearest neighbours and near pairs, at a stated recall."""

from .index import Index
from .near_pairs import pairs

__all__ = ["Index", "pairs"]
