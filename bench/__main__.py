"""Runs benchmark sections, and with --write puts their tables into docs/performance.md."""

import argparse
import importlib
import os
import pkgutil
import re
from pathlib import Path

from . import harness, sections

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
OPT_IN = ["reference"]


def store(name: str, text: str) -> None:
    """Replaces the section's table in the page, or appends it."""
    block = f"<!-- {name} -->\n{text}\n<!-- /{name} -->"
    page, found = re.subn(
        rf"<!-- {name} -->.*<!-- /{name} -->", lambda _: block, PAGE.read_text("utf-8"), flags=re.S
    )
    PAGE.write_text(page if found else f"{page}\n{block}\n", "utf-8")


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(sections.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="section", help=", ".join(known))
    parser.add_argument("--only", default="", help="run only the races whose job matches this")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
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
        lines = [f"### {section.TITLE}", ""]
        print(*lines, sep="\n")
        for line in harness.table(rows):
            print(line, flush=True)
            lines.append(line)
        print()
        if args.write:
            store(name, "\n".join(lines))
    if args.write:
        importlib.import_module(f"{__package__}.chart").draw(PAGE)


if __name__ == "__main__":
    main()
