"""Memory stays flat below the stated limits, and input past them is refused at once."""

import subprocess
import sys

import numpy as np
import pytest

import jlsketch as jl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc")

CAPPED = """
import resource
import numpy as np, pytest, scipy.sparse as sp
import jlsketch as jl
{setup}
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000, resource.RLIM_INFINITY))
{statement}
"""


def run_in_50_megabytes(statement, setup=""):
    program = CAPPED.format(setup=setup, statement=statement)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_huge_matrix_is_never_made():
    run_in_50_megabytes("""
for d in (2**30, 2**62):
    x = sp.csr_array(([1.0, 2, 2], ([0, 0, 0], [0, 77, d - 1])), (1, d))
    for family in (jl.Gaussian, jl.Rademacher, jl.Achlioptas, jl.SparseJL, jl.SRHT):
        assert 5 < np.sum(family(d, 256, seed=0).transform(x) ** 2) < 13
""")


def test_a_sparse_matrix_is_never_made_dense():
    run_in_50_megabytes(
        setup="tall = sp.random_array((10**6, 20), density=5e-5, format='csr', rng=0)",
        statement="jl.CountSketch(10**6, 400, seed=0).transform(tall, axis=0, threads=1)",
    )


def test_memmap_to_memmap_copies_neither(tmp_path):
    run_in_50_megabytes(
        setup=f"""
x = np.lib.format.open_memmap({str(tmp_path / "x.npy")!r}, "w+", np.float16, (140_000, 256))
y = np.lib.format.open_memmap({str(tmp_path / "y.npy")!r}, "w+", np.float32, (140_000, 128))
x[-1] = 1
p = jl.SRHT(256, 128, seed=0)
""",
        statement="assert (p.transform(x, out=y, threads=1)[-1] == p.transform(x[-1])).all()",
    )


def test_input_is_never_copied_whole():
    run_in_50_megabytes(
        setup="x = np.ones((8192, 8192), np.float16)",
        statement="""
for family in (jl.SRHT, jl.FJLT, jl.SparseJL, jl.Rademacher, jl.Gaussian):
    for view in (x, x.T, x[::-1, ::-1]):
        y = family(8192, 16, seed=0).transform(view, threads=1)
        np.testing.assert_allclose(y[0], y[-1], atol=1e-2)
""",
    )


def test_input_past_the_limits_is_refused():
    run_in_50_megabytes("""
many = np.broadcast_to(np.float32(1), (2**40, 8))
for error, call in [
    (ValueError, lambda: jl.Gaussian(2**62 + 1, 8, seed=0)),
    (ValueError, lambda: jl.SparseJL(8, 2**31, seed=0)),
    (ValueError, lambda: jl.SRHT(8, 2**28 + 1, seed=0)),
    (ValueError, lambda: jl.SRHT(8, 8, seed=0, block_size=2**31)),
    (ValueError, lambda: jl.FJLT(2**30 + 1, 8, seed=0)),
    (ValueError, lambda: jl.Rotation(2**30 + 1, seed=0)),
    (ValueError, lambda: jl.fwht([1.0], 2**37)),
    (ValueError, lambda: jl.hash_tokens([["a"]], 2**31 + 1)),
    (ValueError, lambda: jl.CountSketch(2**31 + 1, 8, seed=0).to_sparse()),
    (ValueError, lambda: jl.Gaussian(2**62, 8, seed=0).to_dense()),
    (ValueError, lambda: jl.Gaussian(9, 2**30, seed=0).transform(many)),
    (MemoryError, lambda: jl.Gaussian(8, 8, seed=0).transform(many)),
    (MemoryError, lambda: jl.SRHT(8, 8, seed=0, block_size=2**30).transform(many[0])),
]:
    with pytest.raises(error):
        call()
""")


def test_more_than_two_to_the_31_elements():
    """The input is mostly untouched zero pages, so it takes little real memory."""
    x = np.zeros((2**19 + 3, 4096), np.uint8)
    x[-1] = np.arange(4096) % 251
    p = jl.SRHT(4096, 8, seed=0)
    y = p.transform(x)
    np.testing.assert_array_equal(y[-1], p.transform(x[-1]))
    assert not y[:-1].any()

    long = jl.SRHT(x.size, 8, seed=0)
    expected = long.transform(x[-1], start=x.size - 4096)
    np.testing.assert_array_equal(long.transform(x.ravel()), expected)
