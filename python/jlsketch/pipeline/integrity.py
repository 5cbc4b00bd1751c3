"""What makes an edited or damaged artifact file show. docs/artifacts.md defines both digests."""

import hashlib
import struct
from typing import Any

import numpy as np

from .._support.checks import repeats, some
from ..maps import Projection


def unique_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := repeats(key for key, _ in pairs):
        raise ValueError(f"repeated fields: {some(repeated)}")
    return dict(pairs)


def encode(value: Any) -> bytes:
    """A JSON value as bytes that do not depend on spacing, key order or how numbers are spelt."""
    match value:
        case None:
            return b"n"
        case bool():
            return b"t" if value else b"f"
        case int() | float():
            return b"d" + struct.pack("<d", value + 0.0)
        case str():
            text = value.encode(errors="surrogatepass")
            return b"s" + struct.pack("<Q", len(text)) + text
        case list():
            return b"a" + struct.pack("<Q", len(value)) + b"".join(map(encode, value))
        case dict():
            return b"o" + encode([[key, value[key]] for key in sorted(value)])
    raise TypeError(f"{type(value).__name__} is not a JSON type")


def checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(encode(content)).hexdigest()


def fingerprint(p: Projection) -> str:
    d = p.n_features
    one = np.ones(1, np.float32)
    entries = np.stack([p.transform(one, start=j) for j in (0, d // 3, d // 2, d - 1)])
    return hashlib.sha256((entries + np.float32(0)).astype("<f4").tobytes()).hexdigest()  # no -0
