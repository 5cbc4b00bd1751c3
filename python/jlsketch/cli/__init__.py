"""The `jlsketch` command. SciPy and the file readers load on first use, to keep `--help` quick."""

import sys
from collections.abc import Sequence

from .._support.extras import require
from .messages import for_terminal
from .process import streamline
from .statuses import MISTAKE


def main(args: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if args is None:
        streamline()
    try:
        status: int = require(f"{__name__}.app", "cli").run(args)
    except (ValueError, TypeError, OverflowError, OSError, MemoryError, ImportError) as error:
        print(f"jlsketch: {for_terminal(str(error) or type(error).__name__)}", file=sys.stderr)
        return MISTAKE
    return status
