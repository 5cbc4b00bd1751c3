"""The error for numbers that are not finite. It says where they are, so it can be renumbered."""

import re

from .._core import NotFiniteError

__all__ = ["NotFiniteError", "not_finite", "renumbered"]


def not_finite(message: str, cause: str, vector: int, position: int = 0) -> NotFiniteError:
    error = NotFiniteError(message)
    error.cause, error.vector, error.position = cause, vector, position
    return error


def renumbered(error: NotFiniteError, vector: int, position: int) -> NotFiniteError:
    """An error about a part of the input, with its place in the whole."""
    message = re.sub(r"\b(vector|row) \d+", rf"\1 {vector}", str(error))
    message = re.sub(r"\b(position|column) \d+", rf"\1 {position}", message)
    return not_finite(message, error.cause, vector, position)
