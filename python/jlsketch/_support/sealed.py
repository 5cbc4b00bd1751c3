"""JSON files with a checksum, so that an edit or damage shows. docs/format.md defines it."""

import json
import struct
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from .checks import repeats, some
from .files import FilePath, write_atomically

T = TypeVar("T")


def seal(content: dict[str, Any]) -> dict[str, Any]:
    return content | {"checksum": checksum(content)}


def unseal(content: Any, format: str, fields: Mapping[int, Iterable[str]]) -> dict[str, Any]:
    """A copy without its checksum, if it has this format and just the fields of its version."""
    kind = format.removeprefix("jlsketch-")
    if not isinstance(content, dict) or content.get("format") != format:
        raise ValueError(f'not {_article(kind)}: "format" must be "{format}"')
    if type(found := content.get("version")) is not int or found not in fields:
        known = " and ".join(map(str, fields))
        raise ValueError(f"unknown {kind} version {found!r}: this release reads {known}")
    if odd := content.keys() ^ {"format", "version", "checksum", *fields[found]}:
        raise ValueError(f"missing or unknown fields: {some(sorted(odd))}")
    body = {name: value for name, value in content.items() if name != "checksum"}
    if content["checksum"] != checksum(body):
        raise ValueError("the checksum does not match: the contents were edited or damaged")
    return body


def save(path: FilePath, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def load(path: FilePath, kind: str, build: Callable[[Any], T]) -> T:
    """`build` of the file's JSON. Errors name the file."""
    try:
        return build(json.loads(Path(path).read_bytes(), object_pairs_hook=_unique_fields))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{path}: not {_article(kind)}: invalid JSON ({error})") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _article(kind: str) -> str:
    return f"an {kind}" if kind[0] in "aeiou" else f"a {kind}"


def _unique_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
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
    return sha256(encode(content))


def sha256(data: bytes) -> str:
    import hashlib  # late, since loading OpenSSL shows in a short command's time

    return hashlib.sha256(data).hexdigest()
