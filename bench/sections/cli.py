"""The command line: start-up, and `project` beside `cp` of the same file (Linux only)."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import jlsketch as jl

from ..harness import Figure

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


def write_parquet(path, block, copies):
    table = pa.table({"embedding": pa.FixedSizeListArray.from_arrays(block.ravel(), WIDTH)})
    pq.write_table(pa.concat_tables([table] * copies), path, use_dictionary=False)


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


def rows():
    yield Figure(
        "`--help`", np.median([seconds([*JLSKETCH, "--help"]) for _ in range(9)]), "s", 0.3
    )

    block = np.random.default_rng(0).standard_normal((610, WIDTH), np.float32)  # 10 MB
    for size, suffix, write, copies, target in [
        ("4 GB", ".npy", write_npy, 400, 1.5),
        ("10 MB", ".npy", write_npy, 1, None),
        ("1 GB", ".fvecs", write_fvecs, 100, None),
        ("500 MB", ".parquet", write_parquet, 50, None),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "vectors" + suffix)
            write(source, block, copies)
            with source.open("rb") as file:  # or the first runs would share the disk with this
                os.fsync(file.fileno())
            yield from beside_cp(f"a {size} {suffix}", source, block, copies, target)
