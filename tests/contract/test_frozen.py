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


def test_a_version_2_artifact_opens_and_its_statistics_mean_the_same():
    artifact = jl.Artifact.load(frozen.FOLDER / "version2.json")
    assert artifact.to_dict() == json.loads((frozen.FOLDER / "version2.json").read_text())
    assert (artifact.search.n_rows, artifact.first_index) == (5000, 1)
    stored = artifact.baseline.statistics
    fresh = jl.audit(frozen.rows(), artifact).baseline.statistics
    for name in ("zero_share", "repeat_share", "lengths", "distances", "center", "mean", "moments"):
        np.testing.assert_allclose(getattr(fresh, name), getattr(stored, name), atol=1e-6)


@pytest.mark.parametrize("name", ["codes", "estimates", "floats"])
def test_a_saved_index_opens_and_is_written_alike(name, tmp_path):
    def without_names(folder):
        content = json.loads((folder / "index.json").read_text())
        for file in (
            it[kind] for it in content["segments"] for kind in ("file", "live") if it[kind]
        ):
            file["name"] = (folder / file["name"]).read_bytes()
        return content | {"revision": None, "checksum": None}

    built, stored = frozen.index(name), jl.Index.load(frozen.FOLDER / f"{name}.index")
    stored.verify()
    queries = frozen.rows()[::40] + 1
    for ours, theirs in zip(built.search(queries), stored.search(queries), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    ids = stored.search(queries[0], where={"third": 1})[0]
    assert stored.labels(ids)["third"].tolist() == [1] * 10
    built.save(tmp_path)
    assert without_names(tmp_path) == without_names(frozen.FOLDER / f"{name}.index")


def test_philox_gives_the_published_answers(reference):
    vectors = reference("philox4x32_10")
    assert len(vectors) == 3
    for vector in vectors:
        counter, key, expected = (
            [int(w, 16) for w in vector[f]] for f in ("counter", "key", "expected")
        )
        np.testing.assert_array_equal(oracle.philox(counter, key), expected)
