"""Lets threadpoolctl limit the default thread count, without making everyone import it."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _core


def _register(threadpoolctl: Any) -> None:
    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "jlsketch"
        filename_prefixes = ("_core.",)
        check_symbols = ("jlsketch_thread_pool",)

        def get_num_threads(self) -> int:
            return _core.info()["threads"]

        def set_num_threads(self, num_threads: int) -> None:
            _core.set_default_threads(max(1, num_threads))

        def get_version(self) -> str:
            return _core.info()["version"]

    threadpoolctl.register(Controller)


class _RegisterOnImport:
    """An import finder that leaves the finding to the others, and registers after the import."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "threadpoolctl":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a loader may serve many modules
                    _register_if_able(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def _register_if_able(threadpoolctl: ModuleType) -> None:
    if hasattr(threadpoolctl, "register"):  # since its release 3.2
        _register(threadpoolctl)


def connect() -> None:
    if threadpoolctl := sys.modules.get("threadpoolctl"):
        _register_if_able(threadpoolctl)
    else:
        sys.meta_path.insert(0, _RegisterOnImport())
