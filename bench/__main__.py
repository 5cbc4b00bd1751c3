"""Runs benchmark sections, and with --write records their tables."""

import argparse
import importlib
import os
import pkgutil
import re
from pathlib import Path

from . import harness, pages, sections

OPT_IN = ["reference"]


def machine() -> str:
    info = importlib.import_module("jlsketch").info()
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["a CPU"]
    return f"On {cpu[0]}, {info['isa']}, {info['threads']} threads."


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(sections.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="section", help=", ".join(known))
    parser.add_argument("--only", default="", help="run only the races whose job matches this")
    parser.add_argument(
        "--write", action="store_true", help="update bench/results.md and the manual"
    )
    args = parser.parse_args()
    if args.write and args.only:
        parser.error("--write needs whole tables: leave out --only")

    # These would hold OpenBLAS to an older, slower kernel. NumPy reads them when it is imported.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)

    for name in args.names or [name for name in known if name not in OPT_IN]:
        section = importlib.import_module(f"{sections.__name__}.{name}")
        rows = section.rows()
        if args.only:
            rows = (r for r in rows if isinstance(r, harness.Race) and re.search(args.only, r.job))
        lines = [f"## {section.TITLE}", "", machine(), ""]
        print(*lines, sep="\n")
        for line in harness.table(rows):
            print(line, flush=True)
            lines.append(line)
        print()
        if args.write:
            pages.replace(pages.RESULTS, name, lines)
    if args.write:
        pages.update_manual()
        importlib.import_module(f"{__package__}.chart").draw()


if __name__ == "__main__":
    main()
