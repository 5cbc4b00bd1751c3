"""Lets all of a command's files appear once all are complete, or none of them."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def staged(
    *outputs: Path | None, inputs: Iterable[Path | None], force: bool
) -> Iterator[dict[Path, Path]]:
    """Gives each output a draft path. The drafts that were written are moved into place."""
    wanted = [path for path in outputs if path]
    targets = {path: Path(os.path.realpath(path)) for path in wanted}
    sources = [path for path in inputs if path]
    if len(set(targets.values())) < len(wanted):
        raise ValueError(f"each output needs a file of its own: {', '.join(map(str, wanted))}")
    for path in wanted:
        _check(path, sources, force)
    with ExitStack() as folders:
        drafts = {path: _draft(target, folders) for path, target in targets.items()}
        try:
            yield drafts
            written = [path for path in wanted if drafts[path].exists()]
            for path in written:
                with drafts[path].open("r+b") as file:
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(f"{error}; nothing was written") from error
        for path in written:
            _check(path, sources, force)  # it may have appeared in the meantime
            if path.exists():
                shutil.copymode(path, drafts[path])
        for path in written:
            drafts[path].replace(targets[path])


def require_space(draft: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(draft.parent).free):
        raise OSError(f"{draft.name} needs at least {size:,} bytes, and {free:,} are free")


def _check(path: Path, sources: list[Path], force: bool) -> None:
    if not path.exists():
        return
    if any(path.samefile(source) for source in sources):
        raise ValueError(f"{path} is an input, so it cannot be an output")
    if not path.is_file():
        raise ValueError(f"{path} is not a regular file")
    if not force:
        raise ValueError(f"{path} exists: --force replaces it")


def _draft(target: Path, folders: ExitStack) -> Path:
    # Beside the target, because a rename is atomic only within one file system.
    try:
        folder = tempfile.TemporaryDirectory(prefix=".jlsketch-", dir=target.parent)
    except OSError as error:
        raise OSError(f"cannot write in {target.parent}: {error.strerror}") from error
    return Path(folders.enter_context(folder), target.name)
