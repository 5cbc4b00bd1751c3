import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from strategies import assert_same_bits, every_family, make

import jlsketch as jl

pytestmark = pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python"
)


@every_family
def test_eight_threads_share_a_map_without_the_gil(family):
    assert not sys._is_gil_enabled()
    x = np.random.default_rng(0).standard_normal((50, 700))
    p = make(family, 700, 60)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(p.transform, [x] * 200))
    for result in results:
        assert_same_bits(result, make(family, 700, 60).transform(x, threads=1))


def test_eight_threads_hash_the_same_documents():
    docs = [[f"é{i % 97}", ("w", 2.0)] for i in range(2000)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(jl.hash_tokens, [docs] * 40))
    assert all((result != jl.hash_tokens(docs)).nnz == 0 for result in results)
