"""Life inside a long-running process. Whatever could hang or kill one runs in a child."""

import os
import re
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import httpx2
import numpy as np
import psutil
import pytest
import scipy.sparse as sp
from strategies import assert_same_bits, make, values

import jlsketch as jl
from jlsketch.maps import FAMILIES

PATIENCE = 120  # seconds; only a hang takes this long
PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import jlsketch as jl
"""
# Enough work for the pool to be used.
THREADED = """
import psutil
process = psutil.Process()
p = jl.SRHT(4096, 256, seed=0)
X = np.random.default_rng(0).standard_normal((1024, 4096), np.float32)
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or POSIX signals")
each_family = pytest.mark.parametrize("family", FAMILIES)


def run(*parts, prelude=PRELUDE, **variables):
    """Runs a program in a new interpreter, with no thread counts set but `variables`."""
    inherited = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    return subprocess.run(
        [sys.executable, "-c", "\n".join(map(textwrap.dedent, [prelude, *parts]))],
        env={**inherited, "OPENBLAS_NUM_THREADS": "1", **variables},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def output_of(*parts, **options):
    done = run(*parts, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_import_loads_numpy_only():
    program = """
        import sys, numpy
        before = set(sys.modules)
        import jlsketch
        jlsketch.SRHT(8, 4, seed=0).transform(numpy.ones(8))
        print(*{name.split(".")[0] for name in set(sys.modules) - before})
    """
    assert set(output_of(program, prelude="")) - {"numpy", *sys.stdlib_module_names} == {"jlsketch"}


@each_family
def test_threads_share_one_map_from_its_first_call(family):
    rng = np.random.default_rng(0)
    X = values(rng, (300, 1000), "f4")
    jobs = [
        lambda p, threads: p.transform(X, threads=threads),
        lambda p, threads: p.transform(X[0].astype("f8"), threads=threads),
        lambda p, threads: p.transform(sp.csr_array(X * (X > 2)), threads=threads),
        lambda p, threads: p.adjoint(X[:, : p.n_components], threads=threads),
    ]
    expected = [job(make(family, 1000, 200), 1) for job in jobs]
    shared_map, start = make(family, 1000, 200), Barrier(8)

    def work(number):
        start.wait(PATIENCE)
        for turn in range(number, number + 12):
            assert_same_bits(jobs[turn % 4](shared_map, 1 + number % 3), expected[turn % 4])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.parametrize("method", [pytest.param("fork", marks=posix_only), "spawn"])
def test_multiprocessing_between_threaded_calls(method):
    program = f"""
        import functools, multiprocessing
        project = functools.partial(p.transform, threads=3)
        before = project(X)
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            parts = pool.map_async(project, np.split(X, 2)).get({PATIENCE / 2})
        print(np.vstack(parts).tobytes() == before.tobytes() == project(X).tobytes())
    """
    # Since 3.12, Python warns of any fork in a process that has threads.
    assert output_of(THREADED, program, PYTHONWARNINGS="ignore::DeprecationWarning") == ["True"]


@posix_only
def test_fork_while_another_thread_builds_tables_and_uses_the_pool():
    specs = [make(family, 4096, 256).spec for family in FAMILIES]
    program = f"""
        import itertools
        specs = {specs}
        X = X[:64]
        expected = {{spec: jl.from_spec(spec).transform(X).tobytes() for spec in specs}}

        def churn():
            global p
            for spec in itertools.cycle(specs):
                p = jl.from_spec(spec)
                p.transform(X, threads=3)

        threading.Thread(target=churn, daemon=True).start()
        for _ in range(40):
            time.sleep(0.002)
            if (child := os.fork()) == 0:
                signal.alarm({PATIENCE // 4})
                os._exit(p.transform(X, threads=3).tobytes() != expected[p.spec])
            assert os.waitpid(child, 0)[1] == 0
    """
    assert output_of(THREADED, program, PYTHONWARNINGS="ignore::DeprecationWarning") == []


def test_idle_workers_use_no_cpu_then_exit_and_come_back():
    program = """
        alone = process.num_threads()
        expected = p.transform(X, threads=4)
        print(process.num_threads() > alone)
        others = time.process_time() - time.thread_time()
        while process.num_threads() > alone:
            time.sleep(0.1)
        print(time.process_time() - time.thread_time() - others)
        print(np.array_equal(p.transform(X, threads=4), expected), process.num_threads() > alone)
    """
    started, cpu_seconds, *again = output_of(THREADED, program)
    assert [started, *again] == ["True"] * 3
    assert float(cpu_seconds) < 0.1  # CPU time, which other processes do not add to


@pytest.mark.parametrize(
    "imports",
    [
        "jlsketch, threadpoolctl",
        "threadpoolctl, jlsketch",
        "importlib, jlsketch; importlib.reload(jlsketch); import threadpoolctl",
        "importlib.util as u, jlsketch; u.find_spec('threadpoolctl'); import threadpoolctl",
    ],
)
def test_threadpoolctl_limits(imports):
    program = """
        def report():
            (ours,) = threadpoolctl.ThreadpoolController().select(user_api="jlsketch").info()
            assert ours["version"] == jl.__version__
            p.transform(X)
            print(f"{ours['num_threads']}/{process.num_threads() - others}")

        others = process.num_threads() - 1
        with threadpoolctl.threadpool_limits(1):
            report()
        with threadpoolctl.threadpool_limits(2, user_api="jlsketch"):
            report()
        with threadpoolctl.threadpool_limits(1, user_api="blas"):
            report()
        report()
    """
    reports = output_of(
        PRELUDE, THREADED, program, prelude=f"import {imports}", JLSKETCH_NUM_THREADS="3"
    )
    assert reports == ["1/1", "2/2", "3/3", "3/3"]


@pytest.mark.parametrize(
    ("variables", "argument", "expected"),
    [
        ({"JLSKETCH_NUM_THREADS": "3", "OMP_NUM_THREADS": "5"}, None, 3),
        ({"JLSKETCH_NUM_THREADS": "", "OMP_NUM_THREADS": "5"}, None, 5),
        ({"OMP_NUM_THREADS": "4,2"}, None, 4),
        ({"JLSKETCH_NUM_THREADS": "1"}, 3, 3),
        ({"JLSKETCH_NUM_THREADS": "4"}, 1, 1),
    ],
)
def test_threads_really_used(variables, argument, expected):
    program = f"""
        others = process.num_threads() - 1
        p.transform(X[0])
        print(process.num_threads() - others)
        p.transform(X, threads={argument})
        print(process.num_threads() - others)
    """
    assert output_of(THREADED, program, **variables) == ["1", str(expected)]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity masks")
def test_affinity_decides_when_no_variable_does():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    program = "print(jl.info()['threads'])"
    assert output_of(PRELUDE, program, prelude=pin, OMP_NUM_THREADS="many") == ["1"]


@pytest.mark.parametrize("count", ["0", "-2", "many"])
def test_a_bad_thread_count_fails_the_import(count):
    error = run(JLSKETCH_NUM_THREADS=count).stderr
    assert f"JLSKETCH_NUM_THREADS must be 1 or more, got '{count}'" in error


# The timer counts CPU time, so it fires inside the call however busy the machine is.
INTERRUPTED = """
def interrupted(call, *arguments, **options):
    signal.signal(signal.SIGPROF, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.setitimer(signal.ITIMER_PROF, 0.01)
    try:
        call(*arguments, **options)
    except KeyboardInterrupt:
        return True
    return False
"""


@posix_only
@pytest.mark.parametrize("name", [*FAMILIES, "fwht"])
def test_ctrl_c_leaves_a_batch_unfinished_and_the_map_usable(name):
    spec = name in FAMILIES and make(name, 1024, 1024).spec
    program = f"""
        calls = [jl.fwht]
        if {spec!r}:
            p = jl.from_spec({spec!r})
            calls = [p.transform, p.adjoint]
        x = np.random.default_rng(0).standard_normal(1024, np.float32)
        X = np.broadcast_to(x, (2**19, 1024))
        for call in calls:
            expected = call(x)
            for threads in 1, 2:
                out = np.zeros(X.shape, X.dtype)  # takes memory only as it is written
                assert interrupted(call, X, out=out, threads=threads)
                assert not np.allclose(out[-1], expected, atol=1e-3), "the call ran to its end"
                assert np.allclose(call(X[:1000], threads=threads), expected, atol=1e-3)
    """
    assert output_of(INTERRUPTED, program) == []


@posix_only
@pytest.mark.parametrize(
    "family", ["gaussian", "rademacher", "achlioptas", "sparsejl", "countsketch", "srht"]
)
def test_ctrl_c_stops_one_vector_that_would_take_hours(family):
    program = f"""
        p = jl.from_spec({make(family, 2**44, 64).spec!r})
        x = np.broadcast_to(np.float32(1), 2**44)
        print(*(interrupted(p.transform, x, threads=threads) for threads in (1, 2)))
    """
    assert output_of(INTERRUPTED, program) == ["True", "True"]


@posix_only
def test_ctrl_c_stops_the_conversion_of_one_long_vector():
    program = """
        out = np.zeros(2**29, np.float32)
        assert interrupted(jl.fwht, np.broadcast_to(np.int8(1), out.shape), out=out, threads=1)
        assert out[-1] == 0, "all of the input was converted first"
    """
    assert output_of(INTERRUPTED, program) == []


@posix_only
def test_ctrl_c_stops_endless_hashing():
    # No Python code runs in these iterators, so only the core can notice the signal.
    program = """
        from itertools import repeat
        from operator import length_hint
        tokens, documents = repeat("token", 10**8), repeat((), 10**8)
        print(interrupted(jl.hash_tokens, [tokens]), length_hint(tokens) > 0)
        print(interrupted(jl.hash_tokens, documents), length_hint(documents) > 0)
    """
    assert output_of(INTERRUPTED, program) == ["True"] * 4


@posix_only
@pytest.mark.parametrize("call", ["jl.fwht", "jl.Rotation(4096, seed=0).transform"])
def test_ctrl_c_never_leaves_data_half_transformed(call):
    program = f"""
        call = {call}
        x = np.random.default_rng(0).standard_normal(4096, np.float32)
        X = np.empty((4096, 2**14), np.float32).T  # a slow layout, so that the call is long
        X[:] = x
        print(interrupted(call, X, out=X, threads=1))
        print((X == x).all() or (X == call(x)).all())
    """
    assert output_of(INTERRUPTED, program) == ["True", "True"]


@pytest.mark.parametrize(
    "call",
    [
        "jl.Gaussian(2**44, 64, seed=0).transform(np.broadcast_to(1.0, 2**44), threads=2)",
        "jl.fwht(np.ones(2**12))",
        "jl.hash_tokens([['token'] * 2**19])",
        "jl.hash_tokens((time.sleep(0.001) or 'token' for _ in range(9)) for _ in range(10**6))",
    ],
    ids=["long call", "short calls", "hashing a list", "hashing a generator"],
)
def test_exit_with_a_daemon_thread_inside_a_call(call):
    program = f"""
        class SlowExit:  # gives the thread time to ask for the GIL during shutdown
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        def work():
            while True:
                started.set()
                {call}

        jl.hash_tokens([])  # imports SciPy
        started, sys.modules["slow_exit"] = threading.Event(), SlowExit()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        time.sleep(0.05)
    """
    assert output_of(program) == []


def test_a_million_calls_take_no_more_memory():
    specs = [make(family, 16, 8).spec for family in FAMILIES]
    program = f"""
        import contextlib, psutil, scipy.sparse
        maps = [jl.from_spec(spec) for spec in {specs}]
        x, bad, rows = np.ones(16), np.full(16, np.nan), scipy.sparse.eye_array(16, format="csr")

        def serve(rounds):
            for _ in range(rounds):
                for p in maps:
                    for _ in range(25):
                        p.adjoint(p.transform(x)), jl.fwht(x)
                    jl.from_spec(p.spec).transform(rows)
                    with contextlib.suppress(ValueError):
                        p.transform(bad)
                jl.hash_tokens([["a", ("b", "c")], {{"d": 2.0}}])
            return psutil.Process().memory_info().rss

        warm = serve(100)
        print(serve(10**6 // (75 * len(maps)) + 1) - warm)
    """
    assert int(*output_of(program)) < 10**6  # under a byte a call


SERVED = jl.SRHT(6, 4, seed=7)


@pytest.fixture(scope="module")
def post():
    """Posts JSON text to the example service, which runs two workers on a free loopback port."""
    examples = Path(__file__).parents[1] / "examples"
    options = ["--host=127.0.0.1", "--port=0", "--workers=2", "--no-access-log"]
    with subprocess.Popen(
        [sys.executable, "-m", "uvicorn", f"--app-dir={examples}", "service:app", *options],
        env={**os.environ, "JLSKETCH_SPEC": SERVED.spec},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            log = ""
            while log.count("startup complete") < 2:
                log += (line := server.stderr.readline())
                assert line, log
                assert "Traceback" not in line, log
            url = re.search(r"http://127\.0\.0\.1:\d+", log)[0] + "/project"
            # A new connection each time, so that either worker may take it.
            headers = {"Connection": "close", "Content-Type": "application/json"}
            with httpx2.Client(headers=headers, timeout=PATIENCE, trust_env=False) as client:
                yield lambda vectors: client.post(url, content=f'{{"vectors": {vectors}}}')
        finally:
            server.terminate()
            server.communicate(timeout=PATIENCE)


@posix_only
def test_both_workers_of_the_example_agree(post):
    X = values(np.random.default_rng(0), (5, 6), "f8")
    first = post(X.tolist()).json()
    worker = psutil.Process(first["worker"])
    assert worker.parent().ppid() == os.getpid()
    worker.send_signal(signal.SIGSTOP)  # the other one must now answer
    try:
        second = post(X.tolist()).json()
    finally:
        worker.send_signal(signal.SIGCONT)
    assert first["worker"] != second["worker"]
    for answer in first, second:
        assert answer["spec"] == SERVED.spec
        assert_same_bits(np.array(answer["vectors"]), SERVED.transform(X))


@pytest.mark.parametrize(
    ("vectors", "status", "words"),
    [
        ([], 200, '"vectors":[]'),
        ([[1] * 6, [1] * 5], 422, "vector 1 has 5 features, not 6"),
        ("[[1, 2, 3, 4, 5, NaN]]", 422, "NaN"),
        ('[["one"]]', 422, "valid number"),
        pytest.param([[1] * 6] * 1025, 413, "at most 1024 vectors", id="too many"),
    ],
)
def test_the_example_checks_requests(post, vectors, status, words):
    response = post(vectors)
    assert response.status_code == status
    assert words in response.text
