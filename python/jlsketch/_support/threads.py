"""Work beside the calling thread, which does it itself where no thread can start."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from .runtime import info

T = TypeVar("T")

# Each thread holds a block or two, so this bounds the memory.
MOST_THREADS = 4


class Task(Generic[T]):
    """A call that starts at once. Executors raise an error where no thread can start."""

    def __init__(self, function: Callable[..., T], *arguments: Any) -> None:
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(function, arguments))
        try:
            self._thread.start()
        except RuntimeError:
            self._run(function, arguments)

    def _run(self, function: Callable[..., T], arguments: Any) -> None:
        try:
            self._value = function(*arguments)
        except Exception as error:
            self._error = error

    def wait(self) -> None:
        if self._thread.ident is not None:
            self._thread.join()

    def result(self) -> T:
        self.wait()
        if self._error is not None:
            raise self._error
        return self._value


def can_start_threads() -> bool:
    return Task(threading.get_ident).result() != threading.get_ident()


def in_parallel(
    function: Callable[[Any], T], items: Iterable[Any], threads: int | None = None
) -> Iterator[T]:
    """`map`, with this many items in hand while the caller works on an earlier result."""
    threads = threads or min(int(info()["threads"]), MOST_THREADS)
    pending: deque[Task[T]] = deque()
    try:
        for item in items:
            ready = [pending.popleft().result()] if len(pending) == threads else []
            pending.append(Task(function, item))
            yield from ready
        while pending:
            yield pending.popleft().result()
    finally:
        for task in pending:
            task.wait()


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Makes each item while the caller works on the one before. None must not be among them."""
    pending: Task[T | None] = Task(next, items, None)
    try:
        while (item := pending.result()) is not None:
            pending = Task(next, items, None)
            yield item
    finally:
        pending.wait()
