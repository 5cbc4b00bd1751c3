"""The one way in: `gate` takes every kind of array, and `Rows` reads the result in blocks."""

from .gate import as_array, as_input, as_list
from .rows import Rows, as_rows
from .types import Array, Matrix

__all__ = ["Array", "Matrix", "Rows", "as_array", "as_input", "as_list", "as_rows"]
