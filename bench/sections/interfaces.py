"""The same jobs through C++, Python, the scikit-learn classes and the command line."""

import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import jlsketch as jl
import jlsketch.sklearn

from ..checks import normal, same
from ..harness import Figure, Race, duration, run_race, seconds_per_call
from ..native import build_timer

TITLE = "Through each interface"
ESTIMATORS = (
    jlsketch.sklearn.GaussianRandomProjection,
    jlsketch.sklearn.SparseRandomProjection,
    jlsketch.sklearn.HadamardRandomProjection,
)
SCRIPT = "import numpy as np; np.save('theirs.npy', np.load('x.npy') @ np.load('w.npy'))"


def cpp_rows(cpp_seconds):
    families = jl.SRHT, jl.FJLT, jl.SparseJL, jl.Rademacher, jl.Achlioptas, jl.Gaussian
    maps = [family(4096, 512, seed=0) for family in families] + [jl.Rotation(4096, seed=0)]
    jobs = [("fwht", "fwht 4096", jl.fwht)] + [(p.family, p.spec, p.transform) for p in maps]
    for n, threads in [(1, 1), (2048, jl.info()["threads"])]:
        x = normal(n, 4096)
        for name, job, call in jobs:
            python = seconds_per_call(lambda call=call, x=x, t=threads: call(x, threads=t))
            value, unit = duration(cpp_seconds(job, n, threads)).split()
            label = f"C++, {name}, {n} x 4096, threads={threads} (Python: {duration(python)})"
            yield Figure(label, float(value.replace(",", "")), unit)


def random_case(rng):
    while True:
        n, d, k = (
            round(least * (most / least) ** rng.random())
            for least, most in [(1, 1e6), (16, 1e5), (8, 4096)]
        )
        if k < d and n * d <= 5e7 and d * k <= 1.6e7 and n * d * k <= 3e10:
            return n, d, k


def ratios_of(estimator, x, folder, cpp_seconds):
    """Each interface against `X @ W`; the command line against a script that does that."""
    p = estimator.fit(x).projection_
    w = np.ascontiguousarray(p.to_dense(np.float32).T)
    np.save(folder / "x.npy", x)
    np.save(folder / "w.npy", w)
    jl.Artifact(p).save(folder / "map.json")

    def process(*arguments):
        return lambda: subprocess.run(
            [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
        )

    def same_files(*_):
        same(np.load(folder / "ours.npy"), np.load(folder / "theirs.npy"))

    _, product, python = run_race(
        Race("", lambda: p.transform(x), "", lambda: x @ w, same, repeats=2)
    )
    wrapped = Race("", lambda: estimator.transform(x), "", lambda: x @ w, same, repeats=2)
    command = process(
        "-m", "jlsketch", "project", "x.npy", "ours.npy", "--map", "map.json", "--force"
    )
    return {
        "C++": product / cpp_seconds(p.spec, len(x), jl.info()["threads"]),
        "Python": python,
        "scikit-learn classes": run_race(wrapped)[2],
        "Command line": run_race(
            Race("", command, "", process("-c", SCRIPT), same_files, repeats=1)
        )[2],
    }


def rows():
    rng, ratios = np.random.default_rng(0), defaultdict(dict)
    with tempfile.TemporaryDirectory() as name:
        cpp_seconds = build_timer(folder := Path(name))
        yield from cpp_rows(cpp_seconds)
        for estimator in 6 * ESTIMATORS:
            n, d, k = random_case(rng)
            found = ratios_of(estimator(k, random_state=0), normal(n, d), folder, cpp_seconds)
            for interface, ratio in found.items():
                ratios[interface][f"{estimator.__name__}, {n} x {d} -> {k}"] = ratio
    for interface, cases in ratios.items():
        mean, worst = statistics.geometric_mean(cases.values()), min(cases, key=cases.get)
        yield Figure(
            f"{interface}: geometric mean ratio to NumPy, {len(cases)} random cases",
            mean,
            "x",
            at_least=4,
        )
        yield Figure(f"{interface}: the worst, {worst}", cases[worst], "x", at_least=0.9)
