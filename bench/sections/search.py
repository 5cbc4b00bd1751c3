"""`Index` with a map, beside exact search."""

import functools
import time

import faiss
import numpy as np

import jlsketch as jl

from ..harness import Figure, Race

TITLE = "Search through a map"

ROWS, WIDTH, QUERIES, TOP, K, CANDIDATES = 200_000, 4096, 500, 20, 384, 200


def clustered(count, rng):
    """200 clusters of about 1,000 rows, so that finding the cluster does not find the neighbours.

    As in embeddings, variance falls off as one over the rank of the direction. A little noise
    fills all the other directions.
    """
    latent = 512
    spread = np.arange(1, latent + 1, dtype=np.float32) ** -0.5
    axes = np.linalg.qr(rng.standard_normal((WIDTH, latent), np.float32)).Q.T
    centres = rng.standard_normal((200, latent), np.float32)
    X = np.empty((count, WIDTH), np.float32)
    for block in np.array_split(X, 100):
        offsets = rng.standard_normal((len(block), latent), np.float32)
        rng.random(dtype=np.float32, out=block)
        block *= 0.05
        block += ((rng.choice(centres, len(block)) + offsets) * spread) @ axes
    return X


def exact_in_numpy(X, norms, queries):
    """Squared distances and rows, as FAISS returns them."""
    scores = (-2 * queries) @ X.T
    scores += norms
    nearest = np.argpartition(scores, TOP)[:, :TOP]
    squares = np.take_along_axis(scores, nearest, 1) + np.vecdot(queries, queries)[:, None]
    return np.sort(squares), np.take_along_axis(nearest, np.argsort(squares), 1)


def recall(found, exact):
    return np.mean([len(np.intersect1d(a, b)) / TOP for a, b in zip(found, exact, strict=True)])


def milliseconds(search, queries):
    for query in queries:
        start = time.perf_counter()
        search(query[None], TOP)
        yield 1e3 * (time.perf_counter() - start)


def by_recall(X, queries, index):
    """The same map without a fixed shortlist, and its projections in float16."""
    halves = jl.Index(X, index.map, projected=index.projected.astype(np.float16))
    exact = index.search(queries, TOP, recall=1)[0]

    def check(ours, theirs):
        assert min(recall(found[0], exact[: len(found[0])]) for found in (ours, theirs)) > 0.9

    for job, some in [("The same queries", queries), ("One query", queries[:1])]:
        sides = [functools.partial(each.search, some, TOP, CANDIDATES) for each in (halves, index)]
        yield Race(f"{job}, from float16", sides[0], "float32", sides[1], check, 1, repeats=3)
    start = time.perf_counter()
    found = index.search(queries, TOP)[0]
    yield Figure("The same queries at `recall=0.99`", time.perf_counter() - start, "s")
    yield Figure(f"Recall@{TOP} of that search", 100 * recall(found, exact), "%", at_least=99)


def rows():
    X, queries = np.split(clustered(ROWS + QUERIES, np.random.default_rng(0)), [ROWS])
    flat = faiss.IndexFlatL2(WIDTH)
    flat.add(X)
    start = time.perf_counter()
    index = jl.Index(X, jl.SRHT(WIDTH, K, seed=0))
    build_seconds = time.perf_counter() - start
    search = functools.partial(index.search, candidates=CANDIDATES)
    recalls = []

    def check(ours, exact):
        recalls.append(recall(ours[0], exact[1]))
        same = ours[0] == exact[1]
        np.testing.assert_allclose(ours[1][same] ** 2, exact[0][same], rtol=1e-3)
        assert same.mean() > 0.5

    yield Race(
        f"{QUERIES} queries in {ROWS:,} x {WIDTH}, SRHT to {K}, top {TOP} of {CANDIDATES} reranked",
        functools.partial(search, queries, TOP),
        "`faiss.IndexFlatL2`",
        functools.partial(flat.search, queries, TOP),
        check,
        target=4,
        repeats=2,
    )
    yield Race(
        "The same queries",
        functools.partial(search, queries, TOP),
        "exact search in NumPy",
        functools.partial(exact_in_numpy, X, np.vecdot(X, X), queries),
        check,
        repeats=2,
    )
    if recalls:  # `--only` may have left the races out
        yield Figure(f"Recall@{TOP} of that search", 100 * recalls[0], "%", at_least=98)
    yield Figure("Building that index", build_seconds, "s")
    yield from by_recall(X, queries, index)
    ours = list(milliseconds(search, queries))
    yield Figure("One query, median", np.median(ours), "ms")
    yield Figure("One query, p99", np.quantile(ours, 0.99), "ms")
    peer = list(milliseconds(flat.search, queries[:9]))
    yield Figure("One query in `faiss.IndexFlatL2`, median", np.median(peer), "ms")
