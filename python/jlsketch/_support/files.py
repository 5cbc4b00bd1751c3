"""Writes files so that they appear whole, or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


@contextmanager
def drafts_of(
    paths: Sequence[Path], check: Callable[[Path], None] = lambda path: None
) -> Iterator[dict[Path, Path]]:
    """Gives each path a draft. Those written are moved into place once all pass `check`."""
    targets = {path: Path(os.path.realpath(path)) for path in paths}
    if len(set(targets.values())) < len(paths):
        raise ValueError(f"each output needs a file of its own: {', '.join(map(str, paths))}")
    for path in paths:
        require_regular(path)
    with ExitStack() as folders:
        drafts = {path: _draft(target, folders) for path, target in targets.items()}
        try:
            yield drafts
            written = [path for path in paths if drafts[path].exists()]
            for path in written:
                with drafts[path].open("r+b") as file:
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(f"{error}; nothing was written") from error
        for path in written:
            check(path)
            require_regular(path)
            if path.exists():
                _inherit_access(path, drafts[path])
        for path in written:
            drafts[path].replace(targets[path])


def write_atomically(path: FilePath, text: str) -> None:
    with drafts_of([Path(path)]) as drafts:
        drafts[Path(path)].write_bytes(text.encode(errors="backslashreplace"))


def require_regular(path: Path) -> None:
    """Renaming a draft onto a pipe or a device would remove that, not write to it."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file")


def _inherit_access(path: Path, draft: Path) -> None:
    old, new = path.stat(), draft.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        try:
            os.chown(draft, old.st_uid, old.st_gid)
        except PermissionError as error:
            raise PermissionError(
                f"{path} belongs to user {old.st_uid} and group {old.st_gid}, and replacing it "
                "would change that; nothing was written"
            ) from error
    shutil.copymode(path, draft)


def _draft(target: Path, folders: ExitStack) -> Path:
    # Beside the target, because a rename is atomic only within one file system.
    try:
        folder = tempfile.mkdtemp(prefix=".jlsketch-", dir=target.parent)
    except OSError as error:
        raise type(error)(f"cannot write in {target.parent}: {error.strerror}") from error
    for _ in range(2):  # a signal may cut one removal short
        folders.callback(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, target.name)
