"""What a long-running process pays: import time, Ctrl-C delay, idle CPU and memory growth."""

import functools
import os
import signal
import statistics
import subprocess
import sys
import time

import numpy as np

import jlsketch as jl

from ..checks import normal, same
from ..harness import Figure, Race, extra_megabytes

TITLE = "Inside a service"

IMPORT = """
import time, numpy
start = time.perf_counter()
import jlsketch
print(time.perf_counter() - start)
"""

IDLE = """
import time, numpy as np, jlsketch as jl
X = np.ones((1024, 4096), np.float32)
time.sleep(0.5)  # OpenBLAS's threads spin after the import
jl.SRHT(4096, 512, seed=0).transform(X, threads=2)
start = time.process_time()
time.sleep(3)
print(time.process_time() - start)
"""

# The call repeats, so the signal always meets one, however fast the machine is.
INTERRUPTED = """
import itertools, signal, numpy as np, scipy.sparse as sp, jlsketch as jl
signal.signal(signal.SIGINT, signal.default_int_handler)
def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)
text = sp.random_array((20_000, 2**30), density=2**-24, format="csr", rng=0)
try:
    print(flush=True)
    while True:
        {call}
except KeyboardInterrupt:
    print(flush=True)
"""

WIDE = ["Gaussian", "Rademacher", "Achlioptas", "SparseJL", "CountSketch", "SRHT"]
LONG_CALLS = {
    "a long batch, slowest family": [
        *(f"jl.{name}(2**16, 512, seed=0).transform(ones(2**18, 2**16))" for name in WIDE),
        "jl.FJLT(2**16, 512, seed=0).transform(ones(2**18, 2**16))",
        "jl.Rotation(4096, seed=0).transform(ones(2**17, 4096))",
    ],
    "one long vector, slowest family": [
        *(f"jl.{name}(2**40, 512, seed=0).transform(ones(2**40))" for name in WIDE),
        "jl.FJLT(2**28, 512, seed=0).transform(ones(2**28))",
        "jl.Rotation(2**28, seed=0).transform(ones(2**28))",
    ],
    "sparse input, slowest of Gaussian, SparseJL and SRHT": [
        f"jl.{name}(2**30, 4096, seed=0).transform(text)"
        for name in ("Gaussian", "SparseJL", "SRHT")
    ],
    "`fwht`, slower of a batch and one vector": [
        "jl.fwht(ones(2**17, 4096))",
        "jl.fwht(ones(2**29))",
    ],
    "`hash_tokens`": ["jl.hash_tokens(itertools.repeat(['token'] * 100))"],
}

CALLS = """
p, x = jl.SRHT(4096, 512, seed=0), np.ones(4096, np.float32)
def serve(count):
    for _ in range(count):
        p.transform(x)
serve(1000)
"""


def seconds_reported(program):
    # As in an installed package, modules are compiled once.
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    return float(subprocess.check_output([sys.executable, "-c", program], env=variables))


def ctrl_c_seconds(call):
    command = [sys.executable, "-c", INTERRUPTED.format(call=call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(0.17)
        start = time.perf_counter()
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline(), f"{call} was not stopped by KeyboardInterrupt"
        return time.perf_counter() - start


def one_vector_through_artifacts():
    for d, k in [(768, 128), (4096, 512)]:
        p, x, scale = jl.SRHT(d, k, seed=0), normal(d), np.linspace(1, 2, d)
        scaled = x * scale
        for title, steps, prepared in [
            ("no steps", {}, x),
            (
                "`scale` and `normalize`",
                {"scale": scale, "normalize": True},
                scaled / np.linalg.norm(scaled),
            ),
        ]:
            yield Race(
                f"One vector through an `Artifact` with {title}, {d} -> {k}",
                functools.partial(jl.Artifact(p, **steps).transform, x),
                "the bare map",
                functools.partial(p.transform, prepared.astype(np.float32)),
                same,
                target=0.5,
            )


def rows():
    yield from one_vector_through_artifacts()
    seconds = statistics.median(seconds_reported(IMPORT) for _ in range(15))
    yield Figure("`import jlsketch`, after NumPy", 1e3 * seconds, "ms", at_most=30)
    for job, calls in LONG_CALLS.items():
        seconds = max(map(ctrl_c_seconds, calls))
        yield Figure(f"Ctrl-C delay: {job}", 1e3 * seconds, "ms", at_most=1000)
    seconds = seconds_reported(IDLE)
    yield Figure("CPU time in the 3 s after a threaded call", 1e3 * seconds, "ms", at_most=5)
    megabytes = extra_megabytes(CALLS, "serve(10**6)")
    yield Figure("Memory growth over a million calls, SRHT 4096 -> 512", megabytes, "MB", at_most=1)
