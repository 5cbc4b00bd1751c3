"""Shortens a command that has a process to itself."""

import atexit
import gc
import sys
from typing import Any


class _WithoutPandas:
    """Arrow imports pandas, if it can, to see whether it was given any. That takes 0.2 s."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does not use pandas", name=name)


def streamline() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    # Collections find nothing among the modules being imported, and none is needed at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
