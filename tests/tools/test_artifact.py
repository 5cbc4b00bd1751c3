import copy
import dataclasses
import hashlib
import json
import os
import pickle
import struct
import tracemalloc

import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jlsketch as jl

X = np.random.default_rng(0).standard_normal((40, 4))
NAMES = ["age", "größe", "<b>", "x y"]
P = jl.Gaussian(4, 3, seed=2**64 - 1)
FULL = jl.Artifact(
    P,
    feature_names=NAMES,
    scale=[1, 0.1, -2, 0],
    normalize=True,
    search={"metric": "cosine", "top": 5, "recall": 0.9},
    baseline=jl.audit(X, P),
)


def encoded(value):
    """The bytes under the checksum, as docs/format.md defines them."""
    if value is None or isinstance(value, bool):
        return {None: b"n", True: b"t", False: b"f"}[value]
    if isinstance(value, int | float):
        return b"d" + struct.pack("<d", value or 0.0)
    if isinstance(value, str):
        return b"s" + struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return b"a" + struct.pack("<Q", len(value)) + b"".join(map(encoded, value))
    return b"o" + encoded([list(item) for item in sorted(value.items())])


def sealed(content):
    body = {key: value for key, value in content.items() if key != "checksum"}
    return body | {"checksum": hashlib.sha256(encoded(body)).hexdigest()}


@pytest.mark.parametrize("store", [np.asarray, np.ndarray.tolist, sp.csr_array, sp.coo_matrix])
def test_scales_then_normalises_then_projects(store):
    data = np.vstack([X, np.zeros(4)])
    scaled = X * [1, 0.1, -2, 0]
    expected = P.transform(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))
    assert_allclose(FULL.transform(store(data)), np.vstack([expected, np.zeros(3)]), atol=1e-12)
    assert_array_equal(data[:-1], X)


def test_vectors_empty_batches_and_result_types():
    artifact = jl.Artifact(P, scale=2)
    assert_allclose(artifact.transform(X[0]), 2 * P.transform(X[0]))
    assert artifact.transform(X[:0]).shape == (0, 3)
    assert FULL.transform(X.astype(np.float16)).dtype == np.float32


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("size", [np.float32(1e-30), np.float32(1e38), 1e-200, 5e307])
def test_normalises_rows_whose_squares_do_not_fit(store, size):
    artifact, data = jl.Artifact(P, normalize=True), (X * size).astype(type(size))
    assert_allclose(artifact.transform(store(data)), artifact.transform(X), atol=1e-5)
    assert_allclose(artifact.transform(data[0]), artifact.transform(X[0]), atol=1e-5)


def test_a_scale_that_float32_cannot_hold_is_refused():
    for data in (np.float32(X), np.float32(X[0])):
        with pytest.raises(ValueError, match="1e-50 does not fit float32"):
            jl.Artifact(P, scale=1e-50).transform(data)
        with pytest.raises(ValueError, match="row 0 of X has a result that overflows float32"):
            jl.Artifact(P, scale=1e30).transform(1e30 * data)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 31, 32, 700])
def test_the_steps_have_the_documented_arithmetic(dtype, width):
    data, scale = np.random.default_rng(0).standard_normal((2, 5, width))
    p = jl.SRHT(width, 8, seed=0)
    artifact = jl.Artifact(p, scale=scale[0], normalize=True)
    scaled = data.astype(dtype) * scale[0].astype(dtype)
    expected = p.transform(scaled / np.sqrt(oracle.ordered_sum(scaled * scaled))[:, None])
    assert_array_equal(artifact.transform(data.astype(dtype)), expected)
    assert_array_equal(artifact.transform(data[3].astype(dtype)), expected[3])


def test_sparse_duplicates_add_as_floats():
    data = sp.coo_array((np.uint8([200, 200]), ([0, 0], [1, 1])), shape=(1, 4))
    assert_allclose(jl.Artifact(P).transform(data), P.transform([[0, 400, 0, 0]]), rtol=1e-6)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=NAMES).assign(note="text")
    shuffled = frame[frame.columns[::-1]].astype({"age": "Float64"})
    assert_allclose(FULL.transform(shuffled), FULL.transform(X))
    assert_allclose(FULL.transform(shuffled.iloc[3]), FULL.transform(X[3]))
    with pytest.raises(ValueError, match="lacks the columns 'größe'"):
        FULL.transform(frame.drop(columns="größe"))
    with pytest.raises(ValueError, match="repeats the columns 'age'"):
        FULL.transform(pd.concat([frame, frame["age"]], axis=1))
    with pytest.raises(TypeError, match="column 'age'"):
        FULL.transform(frame.assign(age="old"))


def test_a_series_of_scales_is_matched_by_name():
    scale = pd.Series([1, 2, 3, 4], index=NAMES[::-1])
    assert jl.Artifact(P, feature_names=NAMES, scale=scale).scale.tolist() == [4, 3, 2, 1]


def test_hashes_documents():
    p, documents = jl.SparseJL(512, 16, seed=0), [["a", "b", "a"], [], ["c"]]
    artifact = jl.Artifact.from_dict(jl.Artifact(p, hashing={"seed": 3, "signed": False}).to_dict())
    hashed = jl.hash_tokens(documents, 512, seed=3, signed=False)
    assert_array_equal(artifact.transform(iter(documents)), p.transform(hashed))
    assert_array_equal(artifact.transform(pd.Series(documents)), artifact.transform(hashed))


def test_a_bad_row_is_named_from_the_start_of_the_data():
    data = np.ones((9000, 2048), np.float32)
    data[8999, 5] = np.nan
    with pytest.raises(ValueError, match="row 8999 of X"):
        jl.Artifact(jl.CountSketch(2048, 8, seed=0), normalize=True).transform(data)


def test_a_memmap_is_not_copied(tmp_path):
    data = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (100_000, 1024))
    artifact = jl.Artifact(jl.Gaussian(1024, 2, seed=0), scale=2)
    tracemalloc.start()
    artifact.transform(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 2


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"feature_names": "abcd"}, TypeError, "sequence of names"),
        ({"feature_names": ["a"]}, ValueError, "1 feature_names; the map takes 4"),
        ({"feature_names": list("abca")}, ValueError, "repeats 'a'"),
        ({"feature_names": NAMES, "hashing": {}}, ValueError, "not both"),
        ({"hashing": {"n_features": 8}}, ValueError, "8 features, not 4"),
        ({"hashing": {"salt": 1}}, ValueError, "no setting 'salt'"),
        ({"scale": [1, 2]}, ValueError, "one number or 4"),
        ({"scale": [1, 2, np.inf, 4]}, ValueError, "feature 2"),
        ({"normalize": "l2"}, TypeError, "True or False"),
        ({"search": {"top": 5, "candidates": 4}}, ValueError, "at least 5, not 4"),
        ({"baseline": jl.audit(X, jl.Gaussian(4, 3, seed=1))}, ValueError, "baseline is of"),
    ],
)
def test_bad_settings(keywords, error, message):
    with pytest.raises(error, match=message):
        jl.Artifact(P, **keywords)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (X[:, :3], ValueError, "3 features; expected 4"),
        (X[None], ValueError, "shape"),
        (X + 0j, TypeError, "complex128"),
        (np.ma.masked_less(X, 0), TypeError, "masked"),
        (sp.csr_array(([1.0], [9], [0, 1]), shape=(1, 4)), ValueError, "ind"),
    ],
)
def test_bad_data(data, error, message):
    with pytest.raises(error, match=message):
        FULL.transform(data)


def test_round_trips(tmp_path):
    FULL.save(tmp_path / "map.json")
    loaded = jl.Artifact.load(tmp_path / "map.json")
    assert loaded == FULL == pickle.loads(pickle.dumps(FULL)) == copy.deepcopy(FULL)
    assert loaded != jl.Artifact(P)
    assert_array_equal(loaded.transform(X), FULL.transform(X))
    with pytest.raises(AttributeError):
        loaded.normalize = False


def test_the_file_is_as_documented():
    content = FULL.to_dict()
    columns = P.to_dense(np.float32).T[[0, 1, 2, 3]].astype("<f4")
    assert content["fingerprint"] == hashlib.sha256(columns.tobytes()).hexdigest()
    assert content == sealed(content)


def test_reformatting_is_not_an_edit(tmp_path):
    text = json.dumps(FULL.to_dict(), sort_keys=True, ensure_ascii=False).replace("-2.0", "-2")
    (tmp_path / "map.json").write_text(text, "utf-8-sig")
    assert jl.Artifact.load(tmp_path / "map.json") == FULL


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "unknown artifact version 3"),
        ('"version": 2', '"version": true', "unknown artifact version True"),
        ("jlsketch-artifact", "other", "not an artifact"),
        ("n_components=3", "n_components=2", "edited"),
        ('"normalize": true', '"normalize": false', "edited"),
        ('"normalize": true', '"normalize": false, "normalize": true', "repeated fields"),
        ('"normalize"', '"normalise"', "unknown fields: 'normalise', 'normalize'"),
        ('"hashing": null,', '"hashing": null', "invalid JSON"),
        ("null", "[" * 100_000, "invalid JSON"),
    ],
    ids=range(9),
)
def test_edits_are_refused(tmp_path, old, new, message):
    (tmp_path / "map.json").write_text(json.dumps(FULL.to_dict()).replace(old, new))
    with pytest.raises(ValueError, match=f"map.json: .*{message}"):
        jl.Artifact.load(tmp_path / "map.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"map": jl.Gaussian(4, 3, seed=1).spec}, "fingerprint"),
        ({"search": {"top": 5}}, "search is incomplete"),
        ({"feature_names": [1, 2, 3, 4]}, "feature_names is"),
    ],
)
def test_a_right_checksum_is_not_enough(change, message):
    with pytest.raises(ValueError, match=message):
        jl.Artifact.from_dict(sealed(FULL.to_dict() | change))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=5,
)


@settings(max_examples=400)
@given(st.data(), JSON)
def test_any_field_is_refused_or_read_as_written(data, value):
    content = FULL.to_dict() | {"feature_names": None}
    content["hashing"] = {"n_features": 4, "seed": 0, "signed": True}
    sections = [content[name] for name in ("search", "baseline", "hashing")]
    holder = data.draw(st.sampled_from([content, *sections, content["baseline"]["statistics"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    content = sealed(content)
    try:
        artifact = jl.Artifact.from_dict(content)
    except ValueError:
        return
    assert artifact.to_dict()["checksum"] == content["checksum"]


@settings(max_examples=300)
@given(st.data(), st.binary(max_size=3), st.integers(0, 3))
def test_damaged_bytes_never_load_as_another_artifact(tmp_path, data, inserted, removed):
    text = json.dumps(FULL.to_dict()).encode()
    at = data.draw(st.integers(0, len(text)))
    (tmp_path / "map.json").write_bytes(text[:at] + inserted + text[at + removed :])
    try:
        artifact = jl.Artifact.load(tmp_path / "map.json")
    except ValueError:
        return
    assert artifact == FULL


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    path = tmp_path / "map.json"
    FULL.save(path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        jl.Artifact(P).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert jl.Artifact.load(path) == FULL


def test_a_new_setting_leaves_version_1_files_readable(monkeypatch):
    content = FULL.to_dict()
    later = dataclasses.make_dataclass(
        "SearchSettings", [("shards", int, 1)], bases=(type(FULL.search),), frozen=True
    )
    monkeypatch.setattr("jlsketch.pipeline.artifact.SearchSettings", later)
    assert jl.Artifact.from_dict(content).to_dict() == content


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX files")
@pytest.mark.parametrize("write", [FULL.save, jl.audit(X, P).to_html])
def test_only_regular_files_are_replaced_and_they_keep_their_owner(tmp_path, monkeypatch, write):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="pipe is not a regular file"):
        write(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()

    if os.geteuid() != 0:
        pytest.skip("only root can make another user's file")
    theirs = tmp_path / "theirs"
    theirs.touch(0o640)
    os.chown(theirs, 1234, 5678)
    write(theirs)
    after = theirs.stat()
    assert (after.st_uid, after.st_gid, after.st_mode & 0o777) == (1234, 5678, 0o640)

    def not_allowed(*arguments):
        raise PermissionError

    theirs.write_text("old")
    monkeypatch.setattr(os, "chown", not_allowed)
    with pytest.raises(PermissionError, match="belongs to user 1234"):
        write(theirs)
    assert theirs.read_text() == "old"
