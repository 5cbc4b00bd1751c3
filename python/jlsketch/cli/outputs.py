"""Decides which files a command may write."""

import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from .._support.files import drafts_of, require_regular


def staged(
    *outputs: Path | None, inputs: Iterable[Path | None], force: bool
) -> AbstractContextManager[dict[Path, Path]]:
    """Drafts of the outputs. Each is checked now, and again in case a file appears meanwhile."""
    wanted = [path for path in outputs if path]
    sources = [path for path in inputs if path]
    for path in wanted:
        _check(path, sources, force)
    return drafts_of(wanted, lambda path: _check(path, sources, force))


def require_space(draft: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(draft.parent).free):
        raise OSError(f"{draft.name} needs at least {size:,} bytes, and {free:,} are free")


def _check(path: Path, sources: list[Path], force: bool) -> None:
    if not path.exists():
        return
    if any(path.samefile(source) for source in sources):
        raise ValueError(f"{path} is an input, so it cannot be an output")
    require_regular(path)
    if not force:
        raise ValueError(f"{path} exists: --force replaces it")
