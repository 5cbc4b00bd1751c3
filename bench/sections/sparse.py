"""The sparse maps and token hashing against MKL, SciPy and scikit-learn."""

import importlib.metadata
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.feature_extraction import FeatureHasher
from sklearn.random_projection import SparseRandomProjection
from sklearn.utils.extmath import safe_sparse_dot

import jlsketch as jl

from ..checks import keeps_energy, normal, same
from ..harness import Figure, Race, extra_megabytes

TITLE = "Sparse maps and token hashing"
N, D, K = 50_000, 2**20, 512


def zipf_ranks(count, rng):
    """The frequency of rank r is in proportion to 1 / r."""
    return (D ** rng.random(count)).astype(np.int64) - 1


def zipf_matrix():
    """About 3 million non-zeros, with the frequent columns scattered as hashing leaves them."""
    rng = np.random.default_rng(0)
    count = 3_330_000
    coords = (
        rng.integers(0, N, count, np.int32),
        rng.permutation(D).astype(np.int32)[zipf_ranks(count, rng)],
    )
    return sp.csr_array((rng.standard_normal(count, np.float32), coords), (N, D))


def load_mkl():
    try:
        files = importlib.metadata.files("mkl")
    except importlib.metadata.PackageNotFoundError:
        return None  # it exists only for x86
    library = next(file for file in files if "mkl_rt" in file.name)
    os.environ.setdefault("MKL_RT", str(library.locate().resolve()))
    from sparse_dot_mkl import dot_product_mkl

    return dot_product_mkl


def prebuilt(p):
    w = p.to_sparse(np.float32).T.tocsr()
    w.indices, w.indptr = w.indices.astype(np.int32), w.indptr.astype(np.int32)
    return w


def csr_rows(x):
    mkl = load_mkl()

    def races(name, p, mkl_target, peer_name, peer, target):
        job, ours, w = f"{name}, CSR", lambda: p.transform(x), prebuilt(p)
        if mkl:
            yield Race(job, ours, "MKL", lambda: mkl(x, w, dense=True), same, mkl_target)
        yield Race(job, ours, peer_name, lambda: peer(x, w), same, target)

    def sklearn_dot(x, w):
        return safe_sparse_dot(x, w, dense_output=True)

    yield from races(
        "CountSketch", jl.CountSketch(D, K, seed=0), 3, "SciPy", lambda x, w: (x @ w).toarray(), 8
    )
    p = jl.SparseJL(D, K, seed=0, nonzeros=8)
    yield from races("SparseJL s=8", p, 4, "`safe_sparse_dot`", sklearn_dot, 10)

    w = prebuilt(p)
    for other in (x.tocsc(), x.tocoo()):
        ours, peer = lambda x=other: p.transform(x), lambda x=other: sklearn_dot(x.tocsr(), w)
        job = f"SparseJL s=8, {other.format.upper()}"
        yield Race(job, ours, "`safe_sparse_dot`", peer, same)
        yield Race(job, ours, "the same in CSR", lambda: p.transform(x), same, 0.5)
    one = x[:1]
    yield Race(
        "SparseJL s=8, one row",
        lambda: p.transform(one),
        "SciPy",
        lambda: (one @ w).toarray(),
        same,
    )
    ours, check = lambda: p.transform(x, dense_output=False), same
    yield Race("SparseJL s=8, CSR to CSR", ours, "SciPy", lambda: x @ w, check, repeats=3)


def default_rows(x):
    def theirs():
        return SparseRandomProjection(K, dense_output=True, random_state=0)

    fitted, p, check = theirs().fit(x), jl.SparseJL(D, K, seed=0), keeps_energy(x, (N, K), 0.5)
    yield Race(
        "Default SparseJL, CSR, with construction",
        lambda: jl.SparseJL(D, K, seed=0).transform(x),
        "`fit_transform`",
        lambda: theirs().fit_transform(x),
        check,
        20,
        repeats=3,
    )
    ours, peer = lambda: p.transform(x), lambda: fitted.transform(x)
    yield Race("Default SparseJL, CSR", ours, "scikit-learn", peer, check, 1.5)


def dense_rows():
    x, p = normal(8192, 4096), jl.SparseJL(4096, K, seed=0, nonzeros=8)
    w, y = np.ascontiguousarray(p.to_dense(np.float32).T), normal(8192, K)
    yield Race(
        "SparseJL s=8, 8192 x 4096", lambda: p.transform(x), "`X @ W`", lambda: x @ w, same, 10
    )
    yield Race("The same, adjoint", lambda: p.adjoint(y), "`Y @ W.T`", lambda: y @ w.T, same)
    one, default = normal(4096), jl.SparseJL(4096, K, seed=0)
    matrix = np.ascontiguousarray(default.to_dense(np.float32).T)
    job = "Default SparseJL, one vector, 4096 -> 512"
    yield Race(job, lambda: default.transform(one), "`x @ W`", lambda: one @ matrix, same, 5)

    sketch, tall = jl.CountSketch(200_000, 2048, seed=0), normal(200_000, 256, dtype=np.float64)
    with ThreadPoolExecutor(threads := jl.info()["threads"]) as pool:
        parts = np.array_split(tall.view(np.int64), threads)
        yield Race(
            "CountSketch of 200,000 x 256 to 2048 rows, float64",
            lambda: sketch.transform(tall, axis=0),
            "reading it once, on all cores",
            lambda: list(pool.map(np.max, parts)),
            lambda ours, _: keeps_energy(tall, (2048, 256))(ours),
            1 / 1.2,
        )
    for name, matrix, target in [
        ("float64", tall, 2),
        ("float64, Fortran order", normal(256, 200_000, dtype=np.float64).T, None),
        ("CSR, 2% full", sp.random_array((200_000, 256), density=0.02, format="csr", rng=0), None),
    ]:
        yield Race(
            f"CountSketch of 200,000 x 256 to 2048 rows, {name}",
            lambda a=matrix: sketch.transform(a, axis=0),
            "`clarkson_woodruff_transform`",
            lambda a=matrix: scipy.linalg.clarkson_woodruff_transform(a, 2048, rng=0),
            keeps_energy(matrix, (2048, 256)),
            target,
        )


def token_rows():
    rng = np.random.default_rng(0)
    letters = rng.integers(97, 123, (D, 12), np.uint8).view("S12")[:, 0]
    lengths = rng.integers(2, 13, D)
    words = [letters[rank][: lengths[rank]].decode() for rank in zipf_ranks(2_000_000, rng)]
    docs = [words[first : first + 50] for first in range(0, len(words), 50)]

    def check(ours, peer):
        assert (ours != peer).nnz == 0

    dicts = [dict.fromkeys(doc, 2.0) for doc in docs]
    for kind, given, target in [("string", docs, 5), ("dict", dicts, 4)]:
        hasher = FeatureHasher(input_type=kind, dtype=np.float32)
        ours, peer = lambda d=given: jl.hash_tokens(d), lambda d=given, h=hasher: h.transform(d)
        yield Race(
            f"`hash_tokens`, 2 million tokens as {kind}s",
            ours,
            "`FeatureHasher`",
            peer,
            check,
            target,
        )


def rows():
    x = zipf_matrix()
    yield Figure("Non-zeros of the 50,000 x 2^20 input, projected to 512", x.nnz / 1e6, "million")
    yield from csr_rows(x)
    yield from default_rows(x)
    yield from dense_rows()
    yield from token_rows()
    for layout in ("csr", "coo"):
        setup = (
            "import scipy.sparse as sp; r = np.random.default_rng(0); n = 3_000_000\n"
            f"at = r.integers(0, {N}, n), r.integers(0, 2**62, n)\n"
            f"x = sp.{layout}_array((np.ones(n, 'f4'), at), ({N}, 2**62))"
        )
        used = extra_megabytes(setup, f"result = jl.SparseJL(2**62, {K}, seed=0).transform(x)")
        yield Figure(f"Extra memory at d = 2^62, {layout.upper()}", used, "MB", at_most=64)
