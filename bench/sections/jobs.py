"""Seeded random cases of codes, search, solvers and PyTorch, through each interface that has them.

JLSKETCH_JOBS="seed cases" draws other cases, so many of each job.
"""

import dataclasses
import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import faiss
import numpy as np
import torch
from rabitqlib import quant
from scipy import sparse
from sklearn import linear_model

import jlsketch as jl
import jlsketch.sklearn
import jlsketch.torch
from jlsketch.maps import FAMILIES

from .. import datasets, searchers
from ..checks import normal, same
from ..harness import Figure, Finished, Race, finish, seconds_per_call
from ..native import build_timer
from . import encoding, hard, low_rank, solvers

TITLE = "Random sweep of codes, search, solvers and PyTorch"
THREADS = jl.info()["threads"]
SCRIPT = """
import faiss, json, numpy as np
index = faiss.read_index("flat.faiss", faiss.IO_FLAG_MMAP_IFC)
squares, rows = index.search(np.load("q.npy"), 10)
with open("theirs.jsonl", "w") as out:
    for (query, rank), row in np.ndenumerate(rows):
        found = {"query": query, "row": int(row), "distance": float(squares[query, rank]) ** 0.5}
        print(json.dumps(found), file=out)
"""


def size(rng, least, most):
    return round(least * (most / least) ** rng.random())


def against_fastest(job, ours, peers, check):
    name = min(peers, key=lambda name: seconds_per_call(peers[name]))
    return finish(Race(job, ours, name, peers[name], check, 0.9, repeats=2))


def from_cpp(python, seconds):
    """The row of a C++ call, beside the peer of the same job in Python."""
    job = python.job.replace("Python", "C++")
    return Finished(job, seconds, python.peer_name, python.peer, python.peer / seconds, 0.9)


def encode(rng, folder, cpp):
    d, bits = size(rng, 64, 4096), int(rng.choice([1, 2, 4, 8]))
    X = normal(size(rng, 1, 3e7 / d), d)
    quantizer, rotator = jl.Quantizer(d, seed=0, bits=bits), quant.Rotator(d, seed=0)
    work = np.empty((len(X), rotator.padded_dim), np.float32)
    peers = {"rabitqlib": functools.partial(encoding.by_rabitqlib, X, bits, rotator, work)}

    def check(codes, theirs):
        assert np.linalg.norm(quantizer.decode(codes[:99]) - X[:99]) < 0.7 * np.linalg.norm(X[:99])
        assert len(theirs[0]) == len(X)

    job = f"`encode`, Python: {len(X):,} x {d}, bits={bits}"
    yield (python := against_fastest(job, lambda: quantizer.encode(X), peers, check))
    X.tofile(folder / "x")
    yield from_cpp(python, cpp("encode", d, THREADS, folder / "x", bits))


def search(rng, folder, cpp):
    name = str(rng.choice(["glosses", "mbert", "fashion"]))
    rows, held_out = datasets.held_out(name, searchers.QUERIES)
    X = rows[rng.choice(len(rows), size(rng, 500, len(rows)), replace=False)]
    task, queries = searchers.Task(name, X, held_out), held_out[: size(rng, 1, len(held_out))]
    index, flat = jl.Index(X), faiss.IndexFlatL2(X.shape[1])
    flat.add(X)
    peers = {
        "`faiss.IndexFlatL2`": lambda: flat.search(queries, 10)[1],
        "NumPy": functools.partial(hard.in_numpy, X, task.norms, queries),
    }
    for build in (searchers.rabitq, searchers.fast_scan):
        peer = build(task, THREADS)()
        peers[peer.name] = functools.partial(peer.search, queries)

    def check(*results):
        assert all(task.recall(rows) >= 0.9 for rows in results)

    case = f"{len(queries)} queries in {len(X):,} rows of {name}"
    python = against_fastest(
        f"Search, Python: {case}", lambda: index.search(queries)[0], peers, check
    )
    yield python
    X.tofile(folder / "x")
    queries.tofile(folder / "q")
    yield from_cpp(python, cpp("search", X.shape[1], THREADS, folder / "x", folder / "q"))

    shutil.rmtree(folder / "index", ignore_errors=True)
    index.save(folder / "index")
    faiss.write_index(flat, str(folder / "flat.faiss"))
    np.save(folder / "q.npy", queries)

    def process(output, *arguments):
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return (folder / output).read_text()

    def wrote_all(*texts):
        assert all(text.count("\n") == 10 * len(queries) for text in texts)

    command = ["-m", "jlsketch", "search", "index", "q.npy", "-o", "ours.jsonl", "--force"]
    yield against_fastest(
        f"Search, command line: {case}",
        functools.partial(process, "ours.jsonl", *command),
        {"a FAISS script": functools.partial(process, "theirs.jsonl", "-c", SCRIPT)},
        wrote_all,
    )


def matrix(rng):
    """Tall, and either dense or sparse, with columns of uneven sizes."""
    n = size(rng, 20, 1000)
    m = size(rng, 4 * n, 2e7 / n)
    if rng.random() < 0.7:
        return f"{m:,} x {n}", solvers.with_spectrum(rng, m, np.geomspace(1, 1e-2, n))
    m, n = 2 * m, 4 * n
    A = sparse.random_array((m, n), density=10 / n, rng=rng, data_sampler=rng.standard_normal)
    return f"{m:,} x {n} sparse", (A * np.geomspace(1, 1e-2, n)).tocsr()


def regress(rng, *_):
    case, A = matrix(rng)
    b = solvers.noisy_target(rng, A)
    peers = {"Cholesky with refinement": functools.partial(solvers.by_cholesky, A, b)}
    if sparse.issparse(A):
        peers["SciPy `lsmr`"] = lambda: sparse.linalg.lsmr(
            A, b, atol=1e-12, btol=1e-12, maxiter=10**5
        )[0]
    yield against_fastest(f"`lstsq`, Python: {case}", lambda: jl.lstsq(A, b).x, peers, same)
    yield against_fastest(
        f"`Ridge`, scikit-learn: {case}",
        lambda: jlsketch.sklearn.Ridge().fit(A, b).coef_,
        {"scikit-learn": lambda: linear_model.Ridge(tol=1e-10).fit(A, b).coef_},
        same,
    )


def decompose(rng, *_):
    case, X = matrix(rng)
    rank = size(rng, 2, min(100, X.shape[1] / 4))
    race = low_rank.centred(case, X, 0.9, rank, repeats=2)
    yield finish(dataclasses.replace(race, job=f"`PCA`, scikit-learn: {case} to {rank}"))
    job, ours = f"`svd`, Python: {case} to {rank}", lambda: jl.svd(X, rank, center=True)[1]
    yield finish(dataclasses.replace(race, job=job, ours=ours))


def project(rng, *_):
    family, d = str(rng.choice(list(FAMILIES))), size(rng, 256, 8192)
    sizes = (d,) if family == "rotation" else (d, size(rng, 32, d / 2))
    p = FAMILIES[family](*sizes, seed=0)
    x = torch.from_numpy(normal(size(rng, 1, min(1e7, 2e10 / sizes[-1]) / d), d))
    dense = torch.nn.Linear(d, p.n_components, bias=False).requires_grad_(False)
    dense.weight.copy_(torch.from_numpy(p.to_dense(np.float32)))
    yield against_fastest(
        f"`Projection`, PyTorch: {family} {len(x):,} x {d} -> {p.n_components}",
        functools.partial(jlsketch.torch.Projection(p), x),
        {"a frozen dense layer": functools.partial(dense, x)},
        same,
    )


def rows():
    seed, count = map(int, os.environ.get("JLSKETCH_JOBS", "0 8").split())
    ratios = {}
    with tempfile.TemporaryDirectory() as name:
        cpp = build_timer(folder := Path(name))
        for number, job in enumerate([encode, search, regress, decompose, project]):
            for case in range(count):
                for row in job(np.random.default_rng([seed, number, case]), folder, cpp):
                    ratios.setdefault(row.job.partition(":")[0], []).append(row.ratio)
                    yield row
    for interface, found in ratios.items():
        label = f"**Geometric mean, {interface}** (worst {min(found):.2f}x)"
        yield Figure(label, statistics.geometric_mean(found), "x")
    slow = sum(ratio < 0.9 for found in ratios.values() for ratio in found)
    yield Figure("Cases under 0.9x", slow, f"of {sum(map(len, ratios.values()))}", at_most=0)
