"""Saves and loads the folder. New files come first, and renaming the manifest makes them count."""

import contextlib
import json
import os
import re
import secrets
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..._support import sealed
from ..._support.checks import some
from ..array_files import FileWriter, MappedFile
from ..segments import Held
from ..snapshot import Snapshot
from . import manifest
from .segments import SavedSegment, link_of, write_segment

LOCK = "lock"
_OWN_FILE = re.compile(r"[0-9a-f]{16}\.(segment|live|draft)")


def load(folder: Path) -> tuple[Snapshot, str]:
    """The snapshot, and its revision."""
    if not (folder / manifest.NAME).is_file():
        raise FileNotFoundError(f"{folder} is not a saved index: it has no {manifest.NAME}")
    content = manifest.read(folder)
    while True:
        try:
            empty = manifest.without_segments(content)
            held = tuple(_held(folder, empty, entry) for entry in content["segments"])
            return empty._replace(held=held), content["revision"]
        except FileNotFoundError as error:
            # A writer may have saved since, and removed what only the old manifest named.
            if (latest := manifest.read(folder)) == content:
                raise ValueError(f"{error.filename} is missing from the index") from None
            content = latest


def _held(folder: Path, empty: Snapshot, entry: dict[str, Any]) -> Held:
    segment = SavedSegment(empty.scheme, folder, entry)
    if (live := entry["live"]) is None:
        return Held.whole(segment)
    file = MappedFile(folder / Path(live["name"]).name, live["size"])
    bits = file.checked("live", live["arrays"]["live"]).copy()
    past_the_end = int(bits[-1]) >> (segment.size - 1) % 8 + 1
    if int(np.bitwise_count(bits).sum()) - past_the_end.bit_count() != live["rows"]:
        raise ValueError(f"{file.path} does not leave {live['rows']:,} rows")
    return Held(segment, live["rows"], bits)


def save(snapshot: Snapshot, folder: Path, link: bool, revisions: set[str], replace: bool) -> None:
    """Without `replace`, the folder must be at one of the `revisions`. They are kept up to date."""
    folder.mkdir(exist_ok=True)
    names = (path.name for path in folder.iterdir())
    if others := [
        n for n in names if n not in (manifest.NAME, LOCK) and not _OWN_FILE.fullmatch(n)
    ]:
        raise ValueError(
            f"{folder} holds {some(sorted(others))}: an index needs a folder of its own"
        )
    with _locked(folder):
        old = manifest.read(folder) if (folder / manifest.NAME).exists() else None
        if old and not replace and old["revision"] not in revisions:
            raise ValueError(
                f"{folder} holds another index, or another writer has saved to it since this one "
                "read it: load it again, save to a new folder, or pass replace=True"
            )
        present = {entry["file"]["name"]: entry for entry in old["segments"]} if old else {}
        try:
            entries = [_entry(folder, snapshot, held, link, present) for held in snapshot.held]
            new = manifest.of(snapshot, entries)
            revisions.add(new["revision"])
            _replace_manifest(folder, new)
            if old:
                revisions.discard(old["revision"])
        except OSError as error:
            raise OSError(
                f"cannot save to {folder}: {error}; what it held is still whole"
            ) from error
        finally:
            _remove_unnamed(folder)


def _entry(
    folder: Path, snapshot: Snapshot, held: Held, link: bool, present: Mapping[str, Any]
) -> dict[str, Any]:
    """Writes what the folder lacks of a segment."""
    segment = held.segment
    written = (present.get(entry["file"]["name"]) for entry in segment.cache.get("saved", ()))
    usable = (e for e in written if e and (link or not e["link"]) and _is_there(folder, e["file"]))
    if (entry := next(usable, None)) is None:
        entry = write_segment(folder, snapshot.scheme, segment, link_of(segment) if link else None)
        segment.cache.setdefault("saved", []).append(entry)
    live = entry.get("live")
    # A segment only ever loses rows, so their number tells whether any more have gone.
    if held.live is not None and not (
        live and live["rows"] == held.rows and _is_there(folder, live)
    ):
        with FileWriter(folder, ".live") as file:
            file.add("live", np.asarray(held.live))
            live = file.finish() | {"rows": held.rows}
    return {**entry, "live": live}


def _is_there(folder: Path, file: Mapping[str, Any]) -> bool:
    path = folder / file["name"]
    return bool(path.exists() and path.stat().st_size == file["size"])


def _replace_manifest(folder: Path, content: dict[str, Any]) -> None:
    draft = folder / f"{secrets.token_hex(8)}.draft"
    with draft.open("x", encoding="ascii") as file:
        file.write(json.dumps(sealed.seal(content), allow_nan=False) + "\n")
        file.flush()
        os.fsync(file.fileno())
    _sync(folder)  # the new files' names must be on disk before the manifest that has them
    draft.replace(folder / manifest.NAME)
    _sync(folder)


def _sync(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_unnamed(folder: Path) -> None:
    """Readers that have a file mapped keep it. Windows will not remove it until they are done."""
    entries = manifest.read(folder)["segments"] if (folder / manifest.NAME).exists() else []
    named = {file["name"] for entry in entries for file in (entry["file"], entry["live"]) if file}
    for path in folder.iterdir():
        if _OWN_FILE.fullmatch(path.name) and path.name not in named:
            with contextlib.suppress(OSError):
                path.unlink()


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies."""
    with (folder / LOCK).open("ab") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise ValueError(f"another writer is saving to {folder}") from None
        yield
