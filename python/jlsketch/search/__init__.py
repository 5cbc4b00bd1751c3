"""Nearest-neighbour search through a projection."""

from .index import Index

__all__ = ["Index"]
