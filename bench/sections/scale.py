"""Data larger than memory: a memory-mapped file, and Dask. Linux only; needs 9 GB of disk."""

import os
import re
import tempfile
import threading
from pathlib import Path

import dask.array as da
import numpy as np

import jlsketch as jl

from ..harness import Figure, Race, seconds_per_call

TITLE = "Larger than memory"
WIDTH, COMPONENTS = 4096, 512
CHUNK_ROWS = 8192  # 128 MiB of float32
FILE_CHUNKS = 60  # 8.05 GB


def rows():
    p = jl.SRHT(WIDTH, COMPONENTS, seed=0)
    chunk = np.random.default_rng(0).standard_normal((CHUNK_ROWS, WIDTH), dtype=np.float32)
    yield from throughput(chunk)
    yield from dask_overhead(p, np.tile(chunk, (16, 1)))
    with tempfile.TemporaryDirectory() as folder:
        yield from out_of_core(p, chunk, Path(folder))


def throughput(chunk):
    for family in (jl.SRHT, jl.SparseJL, jl.Gaussian):
        p = family(WIDTH, COMPONENTS, seed=0)
        seconds = np.median(
            [seconds_per_call(lambda p=p: p.transform(chunk, threads=1)) for _ in range(5)]
        )
        job = f"`{family.__name__}` {WIDTH} -> {COMPONENTS}, float32"
        yield Figure(f"{job}: input a core", chunk.nbytes / seconds / 1e9, "GB/s")
        yield Figure(
            f"{job}: 819 GB, estimated from that", 819e9 / chunk.nbytes * seconds, "core-seconds"
        )


def dask_overhead(p, X):
    # from_array would copy X. Chunks that are views of it leave only Dask's own cost to measure.
    def chunk(block_id=None):
        return X[block_id[0] * CHUNK_ROWS :][:CHUNK_ROWS]

    chunks = ((CHUNK_ROWS,) * (len(X) // CHUNK_ROWS), (WIDTH,))
    lazy = da.map_blocks(chunk, chunks=chunks, meta=X[:0, :0], name="views")
    job = f"Dask threads, {lazy.npartitions} chunks of 128 MiB"
    direct = "the direct call", lambda: p.transform(X), np.testing.assert_array_equal
    yield Race(f"{job}, left in chunks", lambda: p.transform(lazy).persist(), *direct, 1 / 1.25)
    yield Race(f"{job}, joined into one array", lambda: p.transform(lazy).compute(), *direct)


def out_of_core(p, chunk, folder):
    source, target = folder / "in.f32", folder / "out.f32"
    with source.open("wb") as file:
        for _ in range(FILE_CHUNKS):
            chunk.tofile(file)
        os.fsync(file.fileno())
    n, size = FILE_CHUNKS * CHUNK_ROWS, source.stat().st_size

    def project():
        X = np.memmap(source, np.float32, "r", shape=(n, WIDTH))
        target.unlink(missing_ok=True)
        return p.transform(X, out=np.memmap(target, np.float32, "w+", shape=(n, COMPONENTS)))

    def read():
        buffer = bytearray(1 << 20)
        with source.open("rb", buffering=0) as file:
            return sum(iter(lambda: file.readinto(buffer), 0))

    def uncached(call):
        with source.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return call()

    def check(Y, bytes_read):
        assert bytes_read == size
        np.testing.assert_array_equal(Y[-CHUNK_ROWS:], p.transform(chunk))

    job, peer = f"`SRHT` of a memmap of {size / 1e9:.0f} GB into a new one", "reading the file"
    yield Race(f"{job}, in the page cache", project, peer, read, check, 1 / 1.3, repeats=3)
    yield Figure(f"{job}: more private memory", private_megabytes(project), "MB")
    cold = lambda: uncached(project), peer, lambda: uncached(read)
    yield Race(f"{job}, from disk", *cold, check, 1 / 1.3, repeats=2)


def private_megabytes(call):
    """The peak rise in anonymous memory. Peak resident memory would count the mapped files too."""

    def anonymous():
        return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    before = peak = anonymous()
    worker = threading.Thread(target=call)
    worker.start()
    while worker.is_alive():
        peak = max(peak, anonymous())
        worker.join(0.002)
    return (peak - before) / 1e6
