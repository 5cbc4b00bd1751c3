"""How many rows to work on at a time. A size counts the values in a block."""

# 1 MB of float64 stays in a core's own cache between several NumPy operations.
SMALL = 2**17
# 12 MB of float64 is still in the shared cache when a second product reads it. Smaller blocks make
# BLAS's threads meet so often that they stall on a busy machine.
MEDIUM = 3 * 2**19
# For work with a high cost a block, such as a pass over a corpus or generating a wide map.
LARGE = 2**23


def rows_in_block(row_size: int, size: int = MEDIUM) -> int:
    return max(1, size // max(1, row_size))


def spans(start: int, stop: int, step: int) -> list[slice]:
    """Consecutive slices of `step` rows."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]
