"""Keeps the threads of BLAS asleep while the core's are at work.

They spin for a tenth of a second after any product, which halves the speed of the core's next pass.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import threadpoolctl

_lock = threading.Lock()
_users, _limits = 0, None


@functools.cache
def _libraries() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@contextmanager
def serial() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave lifts it."""
    global _users, _limits
    with _lock:
        _users, _limits = _users + 1, _limits if _users else _libraries().limit(limits=1)
    try:
        yield
    finally:
        with _lock:
            if not (_users := _users - 1) and _limits:
                _limits.restore_original_limits()
