"""A faulty writer can seal any manifest. Whatever it says, the index works or raises ValueError."""

import copy
import json
import os

import numpy as np
import pytest
import scipy.sparse as sp

import jlsketch as jl
from jlsketch._support import sealed

X = np.random.default_rng(0).standard_normal((700, 40), np.float32)
NAMED = {"ids": [f"r{i}" for i in range(len(X))], "labels": {"odd": np.arange(len(X)) % 2}}
ODD_VALUES = [None, True, -1, -(2**30), 0, 1, 64, 2**40, 2**70, 0.5, "", "x", "<i8", "|u1", "|O"]
ODD_VALUES += [[], [0], [3], [-1], [700, 1], [2**40, 2**40], {}]
# The suite tries this share of the changes. JLSKETCH_FORGERIES=1 tries all.
SHARE = float(os.environ.get("JLSKETCH_FORGERIES", 0.05))


def saved(kind, folder):
    np.save(folder.with_suffix(".npy"), X)
    index = {
        "codes": lambda: jl.Index(X, **NAMED),
        "linked": lambda: jl.Index(np.load(folder.with_suffix(".npy"), mmap_mode="r"), **NAMED),
        "estimates": lambda: jl.Index(X, rerank=False, **NAMED),
        "floats": lambda: jl.Index(X + 9, jl.SRHT(40, 16, seed=0), metric="inner_product", **NAMED),
        "sparse": lambda: jl.Index(sp.csr_array(X + 9), n_components=16, **NAMED),
    }[kind]()
    index.remove("r5")
    index.save(folder, originals="link" if kind == "linked" else "copy")
    content = json.loads((folder / "index.json").read_text())
    del content["checksum"]
    return content


def places(value, path=()):
    """The path of each value inside a JSON value."""
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        if key != "artifact":  # it has a checksum, and tests, of its own
            yield (*path, key)
            yield from places(value[key], (*path, key))


def changed(content, path, value):
    """Without checksums of arrays, so that one array's bytes can pass for another's."""
    inner = content = copy.deepcopy(content)
    for array in content["segments"][0]["file"]["arrays"].values():
        array["crc32"] = None
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return content


def use(folder):
    index = jl.Index.load(folder)
    index.search(X[:2], 3)
    index.search(X[0], 3, where={"odd": 1})
    index.within(X[0], 1)
    index.labels("r7")
    if index.settings()["rerank"]:
        index.get("r7")
    index.add(X[:1], ids=["new"])
    index.remove(NAMED["ids"][10:200])
    index.search(X[0], 3)


@pytest.mark.parametrize("kind", ["codes", "linked", "estimates", "floats", "sparse"])
def test_no_manifest_crashes_or_confuses(kind, tmp_path):
    content, rng = saved(kind, folder := tmp_path / "index"), np.random.default_rng(0)
    use(folder)
    offsets = [array["offset"] for array in content["segments"][0]["file"]["arrays"].values()]
    others, refused = [], 0
    for path in places(content):
        for value in ODD_VALUES + (offsets if path[-1] == "offset" else []):
            if rng.random() >= SHARE:
                continue
            (folder / "index.json").write_text(
                json.dumps(sealed.seal(changed(content, path, value)))
            )
            try:
                use(folder)
            except ValueError:
                refused += 1
            except Exception as error:
                others.append(f"{path} = {value!r}: {error!r}")
    assert refused > 0
    assert not others, "\n".join(others)


def test_an_array_cannot_start_before_its_file(tmp_path):
    content = saved("codes", folder := tmp_path / "index")
    path = "segments", 0, "file", "arrays", "originals", "offset"
    (folder / "index.json").write_text(json.dumps(sealed.seal(changed(content, path, -(2**30)))))
    with pytest.raises(ValueError, match=r"index\.json.*offset"):
        jl.Index.load(folder)
