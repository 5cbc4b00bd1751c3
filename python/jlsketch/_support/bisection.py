"""The search for the least whole number that is enough."""

from collections.abc import Callable


def first_true(holds: Callable[[int], bool], fails_at: int, holds_at: int) -> int:
    """Bisects. Only a value seen to hold is returned, even if `holds` is not monotone."""
    while holds_at - fails_at > 1:
        middle = (fails_at + holds_at) // 2
        if holds(middle):
            holds_at = middle
        else:
            fails_at = middle
    return holds_at
