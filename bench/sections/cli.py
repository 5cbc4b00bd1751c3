"""The command line: start-up, and `project` beside `cp` or a plain read (Linux only)."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import jlsketch as jl

from ..harness import Figure, Finished

TITLE = "The command line"

WIDTH, COMPONENTS = 4096, 512
JLSKETCH = [sys.executable, "-m", "jlsketch"]


def write_npy(path, block, copies):
    header = np.lib.format.header_data_from_array_1_0(block)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (copies * len(block), WIDTH)})
        for _ in range(copies):
            block.tofile(file)


def write_fvecs(path, block, copies):
    records = np.insert(block.view(np.int32), 0, WIDTH, axis=1)
    with path.open("wb") as file:
        for _ in range(copies):
            records.tofile(file)


def seconds(command, output=None):
    """Not a `Race`, which would charge `cp` for removing its previous, much larger, output."""
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    elapsed = time.perf_counter() - start
    if output:
        output.unlink()
    return elapsed


def private_megabytes(command):
    """The peak of anonymous memory, which leaves out the pages of mapped files."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status)), 0)
            time.sleep(0.005)
    assert process.returncode == 0
    return 1024 * peak / 1e6


def beside_cp(job, source, block, copies, target):
    output, copy = source.with_name("projected.npy"), source.with_name("copy")
    project = [*JLSKETCH, "project", source, output, "--components", str(COMPONENTS)]
    megabytes = private_megabytes(project)
    expected = jl.SRHT(WIDTH, COMPONENTS, seed=0).transform(block)
    last_copy = slice((copies - 1) * len(block), None)
    np.testing.assert_array_equal(np.load(output, mmap_mode="r")[last_copy], expected)
    output.unlink()

    times = [(seconds(project, output), seconds(["cp", source, copy], copy)) for _ in range(3)]
    ours, peer = np.median(times, axis=0)
    yield Figure(f"`project` of {job}, {WIDTH} -> {COMPONENTS}", ours, "s")
    yield Figure("... as a multiple of the time of `cp`", ours / peer, "x", at_most=target)
    yield Figure("... private memory", megabytes, "MB", at_most=300)


READS = {
    ".npy": ["import numpy as np; np.save('copy.npy', np.load(source))"],
    ".csv": ["import pyarrow.csv as csv; csv.read_csv(source)"],
    ".jsonl": ["import pyarrow.json as json; json.read_json(source)"],
    ".parquet": [
        f"import pyarrow.parquet as pq; pq.{call}"
        for call in ("read_table(source)", "ParquetFile(source).read()")
    ],
}


def in_columns(X):
    return pl.DataFrame(X).with_columns(id=3 * np.arange(len(X)))


def in_lists(X):
    lists = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1]).cast(pa.list_(pa.float32()))
    return pa.table({"id": np.arange(len(X)), "embedding": lists})


def wide_csv(X, path):
    in_columns(X).write_csv(path)


def quoted_csv(X, path):
    in_columns(X).with_columns(name=pl.lit("some, text")).write_csv(path)


FILES = [
    ("", ".npy", (3400, 768), lambda X, path: np.save(path, X)),
    ("", ".csv", (60_000, 768), wide_csv),
    (", quoted labels", ".csv", (1_500_000, 32), quoted_csv),
    ("", ".jsonl", (60_000, 768), lambda X, path: pl.from_arrow(in_lists(X)).write_ndjson(path)),
    (", lists", ".parquet", (300_000, 768), lambda X, path: pq.write_table(in_lists(X), path)),
    (
        ", lists in 30 row groups",
        ".parquet",
        (300_000, 768),
        lambda X, path: pq.write_table(in_lists(X), path, row_group_size=10_000),
    ),
    (", columns", ".parquet", (150_000, 768), lambda X, path: in_columns(X).write_parquet(path)),
]


def beside_reading(kind, suffix, shape, write):
    """Each side is a whole process. The peer is the fastest way to read the file and no more."""
    X, k = np.random.default_rng(0).standard_normal(shape, np.float32), min(128, shape[1] // 2)
    source, output = Path("vectors" + suffix), Path("projected.npy")
    write(X, source)
    os.sync()
    project = [*JLSKETCH, "project", source, output, "--components", str(k)]
    megabytes = private_megabytes(project)
    expected = jl.SRHT(shape[1], k, seed=0).transform(X)
    np.testing.assert_allclose(np.load(output), expected, atol=1e-4)
    output.unlink()

    peers = [[sys.executable, "-c", f"source = '{source}'; {code}"] for code in READS[suffix]]
    repeats, name, limit = (21, "load and save", 1.5) if suffix == ".npy" else (3, "pyarrow", 1.3)
    times = [(seconds(project, output), min(map(seconds, peers))) for _ in range(repeats)]
    ours, peer = np.median(times, axis=0)
    job = f"`project` of {shape[0]:,} x {shape[1]} in {suffix}{kind}, to {k}"
    yield Finished(job, ours, name, peer, peer / ours, 1 / limit)
    yield Figure("... private memory", megabytes, "MB", at_most=300)


def rows():
    yield Figure(
        "`--help`", np.median([seconds([*JLSKETCH, "--help"]) for _ in range(9)]), "s", 0.3
    )

    block = np.random.default_rng(0).standard_normal((610, WIDTH), np.float32)  # 10 MB
    for size, suffix, write, copies, target in [
        ("4 GB", ".npy", write_npy, 400, 1.5),
        ("1 GB", ".fvecs", write_fvecs, 100, None),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "vectors" + suffix)
            write(source, block, copies)
            with source.open("rb") as file:  # or the first runs would share the disk with this
                os.fsync(file.fileno())
            yield from beside_cp(f"a {size} {suffix}", source, block, copies, target)

    for file in FILES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            yield from beside_reading(*file)
