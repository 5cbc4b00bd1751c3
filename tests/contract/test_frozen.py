"""What users stored under format 1 must mean the same for ever. Never regenerate these fixtures."""

import json
import pickle

import frozen
import numpy as np
import oracle
import pytest

import jlsketch as jl
from jlsketch.maps import FAMILIES

pinned = pytest.mark.parametrize("line", frozen.PINNED, ids=lambda line: line[0])
SPECS = [name for name, *_ in frozen.PINNED if name.startswith("jlsketch")]


@pinned
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_digests(line, threads):
    assert frozen.digests_of_jlsketch(line[0], threads) == line[1:]


@pinned
def test_the_oracle_gives_the_same_digests(line):
    name, *expected = line

    def encode(x, *settings):
        return oracle.Quantizer(x.shape[1], *settings).encode(x)

    if name.startswith("codes"):
        assert frozen.digests_of_codes(name, encode) == expected
    elif name.startswith("fwht"):
        assert frozen.digests(name, None, oracle.fwht, int(name.split()[1])) == expected
    else:
        p = oracle.Map(name)
        assert frozen.digests(name, p.matrix, p.transform, p.d) == expected


def test_pickles_of_every_family_open():
    maps = pickle.loads((frozen.FOLDER / "maps.pickle").read_bytes())
    assert [p.spec for p in maps] == SPECS
    assert {type(p) for p in maps} == set(FAMILIES.values())
    assert maps == [jl.from_spec(spec) for spec in SPECS]


def test_artifacts_of_every_family_open():
    recorded = json.loads((frozen.FOLDER / "artifact_results.json").read_text())
    pickled = pickle.loads((frozen.FOLDER / "artifacts.pickle").read_bytes())
    assert recorded.keys() == pickled.keys() == FAMILIES.keys()
    for family, case in recorded.items():
        artifact = jl.Artifact.load(frozen.FOLDER / f"{family}.json")
        assert artifact == pickled[family]
        assert artifact.to_dict() == json.loads((frozen.FOLDER / f"{family}.json").read_text())
        np.testing.assert_allclose(artifact.transform(case["input"]), case["result"], atol=1e-6)


def test_a_quantizer_opens():
    q = jl.Quantizer(5, seed=2**64 - 1, bits=2, n_components=4, center=[0.1, 0, -3, 1e-9, 7])
    assert jl.Quantizer.load(frozen.FOLDER / "quantizer.json") == q
    assert pickle.loads((frozen.FOLDER / "quantizer.pickle").read_bytes()) == q
    assert q.to_dict() == json.loads((frozen.FOLDER / "quantizer.json").read_text())


def test_philox_gives_the_published_answers(reference):
    vectors = reference("philox4x32_10")
    assert len(vectors) == 3
    for vector in vectors:
        counter, key, expected = (
            [int(w, 16) for w in vector[f]] for f in ("counter", "key", "expected")
        )
        np.testing.assert_array_equal(oracle.philox(counter, key), expected)
