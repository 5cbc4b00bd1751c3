"""Nearest neighbours and near pairs, at a stated recall."""

from .index import Index, pairs

__all__ = ["Index", "pairs"]
