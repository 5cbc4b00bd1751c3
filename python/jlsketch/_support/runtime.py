"""What the library runs on, and where its C++ package lies."""

from pathlib import Path
from typing import TypedDict

from .. import _core


class Info(TypedDict):
    version: str
    isa: str
    available_isas: list[str]
    threads: int


def info() -> Info:
    """The version, the instruction set in use, those this CPU runs, and the default threads.

    Examples
    --------
    >>> jl.info()["isa"] in ("sse2", "avx2", "avx512", "neon")
    True
    """
    about: Info = _core.info()
    return about


def get_cmake_dir() -> str:
    """The folder to give CMake as `jlsketch_DIR`, to link the C++ library of this installation."""
    return str(Path(_core.__file__).parent / "lib" / "cmake" / "jlsketch")
