"""The type and shape of all that version 1 of a manifest holds.

A checksum shows only that a manifest is as it was written. These checks keep one from a faulty
writer away from the arrays.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..ids import INTEGERS, ROW_NUMBERS, STRINGS

COUNT, NONE = range(2**63), type(None)
FLOATS, UNSIGNED = ("<f2", "<f4", "<f8"), ("|u1", "<u2", "<u4", "<u8")
NUMBERS = {np.dtype(end + code).str for code in "?bBhHiIqQefd" for end in "<>"}

# What a field may be: any of these types, ranges or values.
Fields = Mapping[str, tuple[Any, ...]]
INDEX: Fields = {
    "revision": (str,),
    "metric": (str,),
    "recall": (NONE, float, range(1, 2)),
    "artifact": (NONE, dict),
    "bits": (NONE, range(1, 9)),
    "n_components": (NONE, COUNT),
    "seed": (str,),
    "rerank": (bool,),
    "n_features": (NONE, COUNT),
    "feature_names": (NONE, list),
    "first_index": (NONE, range(2)),
    "dtype": (NONE, *NUMBERS),
    "sparse": (bool,),
    "ids": (NONE, ROW_NUMBERS, INTEGERS, STRINGS),
    "next_row_number": (COUNT,),
    "labels": (list,),
    "segments": (list,),
}
SEGMENT: Fields = {
    "rows": (range(1, 2**62),),
    "first_id": (NONE, range(2**62)),
    "store": ("codes", "floats", "exact"),
    "values": (dict,),
    "link": (NONE, dict),
    "file": (dict,),
    "live": (NONE, dict),
}
FILE: Fields = {"name": (str,), "size": (COUNT,), "arrays": (dict,)}
ARRAY: Fields = {"dtype": (*NUMBERS,), "shape": (list,), "offset": (COUNT,)}
FLOAT_STORE: Fields = {"map": (str,), "unit": (float, COUNT), "error": (float, COUNT)}


def check(content: Mapping[str, Any]) -> None:
    _check_fields({name: content[name] for name in INDEX}, INDEX)
    for name in [*content["labels"], *(content["feature_names"] or ())]:
        _check_fields({"a name": name}, {"a name": (str,)})
    has_width = content["n_features"] or content["artifact"]
    if content["segments"] and not (has_width and content["dtype"] and content["ids"]):
        raise ValueError("an index with rows needs a width, a dtype and ids")
    for segment in content["segments"]:
        _check_segment(segment, content)


def _check_segment(segment: Any, content: Mapping[str, Any]) -> None:
    _check_fields(segment, SEGMENT)
    _check_fields(segment["values"], FLOAT_STORE if segment["store"] == "floats" else {})
    _check_fields(segment["file"], FILE)
    n, link, live = segment["rows"], segment["link"], segment["live"]
    if link is not None:
        _check_fields(link, {**ARRAY, "path": (str,), "size": (COUNT,)})
        _check_shape("link", link, NUMBERS, None, None)
    if live is not None:
        _check_fields(live, {**FILE, "rows": (range(1, n + 1),)})
        _check_arrays(live["arrays"], {"live": (["|u1"], -(-n // 8))}, {})

    needed: dict[str, Any] = {}
    if content["sparse"]:
        needed |= {"values": (NUMBERS, None), "indices": (["<i8"], None)}
        needed["indptr"] = ["<i8"], n + 1
    elif content["rerank"] or segment["store"] != "codes":
        needed["row checksums"] = ["<u4"], link["shape"][0] if link else n
        needed |= {} if link else {"originals": (NUMBERS, n, None)}
    if segment["first_id"] is None:
        needed["id keys"] = ["<i8"], n
    if content["ids"] == STRINGS:
        needed |= {"id keys": (["<i8"], n), "id texts": (["|u1"], None)}
        needed["id ends"] = ["<i8"], n + 1
    allowed: dict[str, Any] = {"id order": (["<i8"], n), "subset": (["<i8"], n)}
    if segment["store"] == "codes":
        needed |= {"store center": (["<f8"], None), "store table": (["|u1"], None)}
    elif segment["store"] == "floats":
        needed["store projections"] = FLOATS, n, None
        needed["store squared norms"] = ["<f8"], n if content["metric"] == "inner_product" else 0
        if segment["values"]["unit"] <= 0:
            raise ValueError("unit must be positive")
        if "store center" in segment["file"]["arrays"]:
            needed |= {"store center": (FLOATS, None), "store center indices": (["<i8"], None)}
    for name in content["labels"]:
        if f"label codes {name}" in segment["file"]["arrays"]:
            needed[f"label codes {name}"] = UNSIGNED, n
            needed[f"label values {name}"] = ["|u1"], None
    _check_arrays(segment["file"]["arrays"], needed, allowed)


def _check_arrays(
    arrays: Mapping[str, Any], needed: Mapping[str, Any], allowed: Mapping[str, Any]
) -> None:
    """Each is described by its possible types, and then its shape."""
    if odd := (arrays.keys() ^ needed.keys()) - allowed.keys():
        raise ValueError(f"missing or unknown arrays: {sorted(odd)}")
    for name, array in arrays.items():
        _check_fields(array, {**ARRAY, "crc32": (NONE, range(2**32))})
        _check_shape(name, array, *(needed.get(name) or allowed[name]))


def _check_shape(name: str, array: Mapping[str, Any], dtypes: Any, *lengths: int | None) -> None:
    """A length of None may be any."""
    shape = array["shape"]
    fits = len(shape) == len(lengths) and all(
        _is(found, COUNT) and wanted in (None, found)
        for found, wanted in zip(shape, lengths, strict=True)
    )
    if not fits or array["dtype"] not in dtypes:
        raise ValueError(f"{name!r} cannot have the type {array['dtype']} and the shape {shape}")


def _check_fields(found: Any, fields: Fields) -> None:
    if not isinstance(found, dict) or found.keys() != fields.keys():
        raise ValueError(f"expected the fields {sorted(fields)}, not {found!r:.200}")
    for name, kinds in fields.items():
        if not any(_is(found[name], kind) for kind in kinds):
            raise ValueError(f"{name} cannot be {found[name]!r:.200}")


def _is(value: Any, kind: Any) -> bool:
    if isinstance(kind, range):
        return type(value) is int and value in kind
    return type(value) is kind if isinstance(kind, type) else bool(value == kind)
