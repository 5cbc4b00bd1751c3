"""Lets threadpoolctl limit the default thread count, without making everyone import it.

A library must register with threadpoolctl before a limit is set. So if that is not imported yet,
an import finder waits for it, and removes itself once it has come.
"""

import functools
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .. import _core
from .runtime import info


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before its release 3.2
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "jlsketch"
        filename_prefixes = ("_core.",)
        check_symbols = ("jlsketch_thread_pool",)

        def get_num_threads(self) -> int:
            return info()["threads"]

        def set_num_threads(self, num_threads: int) -> None:
            _core.set_default_threads(max(1, num_threads))

        def get_version(self) -> str:
            return info()["version"]

    threadpoolctl.register(Controller)


class _RegisterOnImport:
    """Leaves the finding to the other finders, and registers after the import."""

    _asking_the_others = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "threadpoolctl" or self._asking_the_others:
            return None
        self._asking_the_others = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking_the_others = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:  # a loader may serve many modules
                sys.meta_path.remove(self)
                _register(module)

        spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


@functools.cache  # once, even if jlsketch is reloaded
def connect() -> None:
    if threadpoolctl := sys.modules.get("threadpoolctl"):
        _register(threadpoolctl)
    else:
        sys.meta_path.insert(0, _RegisterOnImport())
