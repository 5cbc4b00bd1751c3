"""Labels, which come a block at a time and whose type a later block may widen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._support.extras import require
from ..data import Array

# The same text again after a trip through int64.
_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"


def typed(texts: Any) -> Any:
    """Arrow text as integers, if nothing is lost by that: 007 is not 7."""
    pc = require("pyarrow.compute", "files")
    whole = pc.all(pc.match_substring_regex(texts, _INTEGER)).as_py()
    return texts.cast("int64") if whole else texts


def common_type(name: str, first: Any, second: Any) -> Any:
    """The Arrow type that holds both of these. Ids that are not all integers are text."""
    pa = require("pyarrow", "files")
    for text, other in [(first, second), (second, first)]:
        if text in (pa.string(), pa.large_string()) and pa.types.is_integer(other):
            return text
    schemas = [pa.schema({name: kind}) for kind in (first, second)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        raise ValueError(f"the label {name!r} holds {first}, and further on {second}") from None


def joined(name: str, parts: Sequence[Any]) -> Array:
    """As one NumPy array. Text is held as Python strings, and a missing label as None."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    pa = require("pyarrow", "files")
    arrays = [pa.array(part) if isinstance(part, np.ndarray) else part for part in parts]
    kind = arrays[0].type
    for other in {array.type for array in arrays}:
        kind = common_type(name, kind, other)
    whole = pa.chunked_array([array.cast(kind) for array in arrays])
    is_plain = pa.types.is_primitive(kind) and not whole.null_count
    if is_plain or pa.types.is_timestamp(kind):
        return np.asarray(whole)
    return np.fromiter(whole.to_pylist(), object, len(whole))
