"""Keeps the whole tables in bench/results.md, and copies their main rows into the manual."""

import re
from pathlib import Path

RESULTS = Path(__file__).with_name("results.md")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

# For each table of the manual: its sections, and a pattern for the rows to take from each.
EXCERPTS = {
    "projecting": {
        "srht": "^SRHT, (8192|32768|one vector)",
        "dense": r"512, float32|^Rotation, \d{5}",
        "sparse": r"MKL|one vector|CSC.*same|as strings|as dicts|2048 rows, float64 .*clarkson",
        "sweep": "^Geometric|^Cases under",
    },
    "transform": {"fwht": r"^(2\^(10|20)|65536 x 256), float32, in place|Geometric"},
    "families": {"families": "2,000 (photo patches|sparse rows: worst)"},
    "searching": {
        "codes": "(batch|alone), threads=1|Geometric",
        "encoding": "encode.*768.*rabitqlib|pairs",
        "updates": "^Adding",
    },
    "trained": {"trained": "alone|tokens, building"},
    "reference": {"reference": "peak|median|percentile|recall"},
    "solving": {
        "low_rank": "PCA|svd",
        "solvers": r"^`lstsq` (200,000|50,000)|Ridge|RBFSampler`, 4,000 .* float32",
    },
    "measuring": {"audit": "^`(audit|tune)"},
    "tensors": {"pytorch": "8,192|of 1 x|index_add_|Rotation|Sketch` .* by"},
    "jobs": {"jobs": "Geometric|^Cases under"},
    "files": {"cli": r"^`project` of [\d,]+ x"},
}


def read(file: Path, name: str) -> str:
    return re.findall(rf"<!-- {name} -->\n(.*)<!-- /{name} -->", file.read_text("utf-8"), re.S)[0]


def replace(file: Path, name: str, lines: list[str]) -> None:
    """Rewrites the part of a file between the marks of that name, or appends one."""
    block = "\n".join([f"<!-- {name} -->", *lines, f"<!-- /{name} -->"])
    pattern, text = rf"<!-- {name} -->.*<!-- /{name} -->", file.read_text("utf-8")
    text, found = re.subn(pattern, lambda _: block, text, flags=re.S)
    file.write_text(text if found else f"{text}\n{block}\n", "utf-8")


def rows(section: str, pattern: str) -> list[list[str]]:
    """The cells of the recorded rows that match."""
    lines = [line[2:-2] for line in read(RESULTS, section).splitlines() if line.startswith("| ")]
    if not (found := [line.split(" | ") for line in lines[1:] if re.search(pattern, line)]):
        raise LookupError(f"no row of {section} matches {pattern!r}")
    return found


def update_manual() -> None:
    for name, patterns in EXCERPTS.items():
        lines = ["| Job | jlsketch | Peer | Peer's time | Ratio |", "|---|--:|---|--:|--:|"]
        for section, pattern in patterns.items():
            for job, ours, peer, theirs, ratio, _ in rows(section, pattern):
                fastest = re.sub(r" \(.*\)$", "", peer)  # without the slower peers
                lines.append(f"| {job} | {ours} | {fastest} | {theirs} | {ratio} |")
        replace(PAGE, name, lines)
