"""Saved indexes: what they hold, and what damage, crashes and other writers do to them."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
import zarr
from numpy.testing import assert_array_equal

import jlsketch as jl
from jlsketch.search.saving import folder as saving

RNG = np.random.default_rng(0)
X = RNG.standard_normal((5000, 4), np.float32) @ RNG.standard_normal((4, 48), np.float32)
P = jl.SRHT(48, 24, seed=0)
NAMED = {"ids": [f"é{i}" for i in range(5000)], "labels": {"odd": np.arange(5000) % 2}}
KINDS = {
    "codes": lambda: jl.Index(X, metric="cosine", bits=2, n_components=40, **NAMED),
    "estimates": lambda: jl.Index(X, rerank=False, metric="cosine", **NAMED),
    "floats": lambda: jl.Index(X, P, metric="inner_product", **NAMED),
    "far float16": lambda: jl.Index(X + 1e4, jl.Artifact(P, search={"dtype": "float16"}), **NAMED),
    "sparse": lambda: jl.Index(sp.csr_array(X), **NAMED),
    "projected sparse": lambda: jl.Index(sp.csr_array(X + 1e5), n_components=24, **NAMED),
    "bfloat16": lambda: jl.Index(X.astype(ml_dtypes.bfloat16), **NAMED),
    "big-endian": lambda: jl.Index(np.asfortranarray(X.astype(">f8")), **NAMED),
    "zarr": lambda: jl.Index(zarr.create_array({}, data=X), **NAMED),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(folder="ix"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def answers(index):
    found = [index.search(X[:9], where=where) for where in (None, {"odd": 1})]
    return [part.tolist() for pair in found for part in pair]


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_index_answers_as_the_saved_one(kind):
    index = KINDS[kind]()
    index.remove(["é0", "é7"])
    index.add(X[:3], ["é1", "new", ""])
    index.save("ix")
    loaded = jl.Index.load("ix")
    loaded.verify()
    assert (answers(loaded), loaded.settings()) == (answers(index), index.settings())
    loaded.remove(NAMED["ids"][1000:])
    loaded.save("other")
    assert answers(jl.Index.load("other")) == answers(loaded)
    assert sum(map(len, files("other").values())) < 0.3 * sum(map(len, files().values()))


def test_a_save_writes_only_what_is_new_and_readers_keep_their_snapshot():
    jl.Index(X).save("ix")
    reader, writer, before = jl.Index.load("ix"), jl.Index.load("ix"), files()
    writer.add(X[0])
    writer.remove(0)
    writer.save("ix")
    assert sum(len(data) for name, data in files().items() if before.get(name) != data) < 4000
    writer.remove(range(1, 4000))
    writer.save("ix")
    assert before.keys() & files().keys() == {"index.json", "lock"}
    assert (reader.search(X[0], 1)[0], jl.Index.load("ix").search(X[0], 1)[0]) == (0, 5000)


def test_any_damaged_byte_is_refused_by_name():
    index = KINDS["codes"]()
    index.remove("é3")
    index.save("ix")
    expected = answers(index)
    for name, data in files().items():
        places = np.linspace(0, len(data) - 2, 40, dtype=int) if data else []
        flipped = [data[:i] + bytes([data[i] ^ 4]) + data[i + 1 :] for i in places]
        for damaged in [*flipped, data[: len(data) // 2]] if data else []:
            Path("ix", name).unlink()
            Path("ix", name).write_bytes(damaged)
            with pytest.raises(ValueError, match=name):
                jl.Index.load("ix").verify()
            try:
                found = answers(jl.Index.load("ix"))
            except ValueError:
                continue
            assert found == expected
        Path("ix", name).unlink()
        Path("ix", name).write_bytes(data)


def test_a_file_that_is_missing_or_shrinks():
    jl.Index(X).save("ix")
    (path,) = Path("ix").glob("*.segment")
    index = jl.Index.load("ix")
    index.search(X[0])
    os.truncate(path, 100)
    for call in (index.search, lambda _: index.get(4999), lambda _: index.save("other")):
        with pytest.raises(ValueError, match=f"{path.name} has been written to"):
            call(X[0])
    path.unlink()
    with pytest.raises(ValueError, match=f"{path.name} is missing"):
        jl.Index.load("ix")


@pytest.mark.parametrize("rows", [slice(None), slice(700, 4000)])
def test_linked_originals(rows):
    np.save("X.npy", X)
    index = jl.Index(np.load("X.npy", mmap_mode="r")[rows])
    index.add(-X[0])
    index.save("ix", originals="link")
    for removed in ([], range(1000)):
        index = jl.Index.load("ix")
        index.remove(removed)
        index.save("ix", originals="link")
        assert sum(map(len, files().values())) < X.nbytes / 4
        assert_array_equal(jl.Index.load("ix").get(2000), X[rows][2000])
    index.save("copy")

    np.load("X.npy", mmap_mode="r+")[rows][2000, 5] += 1e-3
    for call in (jl.Index.verify, lambda i: i.search(X[rows][2000]), lambda i: i.get(2000)):
        with pytest.raises(ValueError, match=r"X\.npy: row 2000 does not match its checksum"):
            call(jl.Index.load("ix"))
    Path("X.npy").unlink()
    assert jl.Index.load("copy").search(X[rows][2000], 1)[0] == 2000


def test_only_a_mapped_file_can_be_linked():
    np.save("X.npy", X)
    changed = np.load("X.npy", mmap_mode="c")
    changed[7] = 0
    for rows in (X, np.load("X.npy", mmap_mode="r")[::2], changed):
        with pytest.raises(ValueError, match=r"memory map of a file|no longer holds"):
            jl.Index(rows).save("ix", originals="link")
    assert list(files()) == ["lock"]


def test_other_files_and_other_writers_are_refused():
    Path("notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"holds 'notes\.txt'"):
        jl.Index(X).save(".")
    jl.Index(X).save("ix")
    first, second = jl.Index.load("ix"), jl.Index.load("ix")
    with saving._locked(Path("ix")), pytest.raises(ValueError, match="another writer is saving"):
        first.save("ix")
    first.remove(1)
    first.save("ix")
    for index in (second, jl.Index(X)):
        with pytest.raises(ValueError, match="another writer has saved to it"):
            index.save("ix")
    assert len(jl.Index.load("ix")) == 4999
    (third := jl.Index(X[:100])).save("ix", replace=True)
    third.remove(0)
    third.save("ix")
    assert len(jl.Index.load("ix")) == 99
    with pytest.raises(ValueError, match=r"notes\.txt"):
        third.save(".", replace=True)


def test_a_full_disk_leaves_the_last_index_whole():
    resource = pytest.importorskip("resource")
    index = jl.Index(X[:100])
    index.save("ix")
    index.add(X[100:])
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match="what it held is still whole"):
            index.save("ix")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files() == before
    index.save("ix")
    assert len(jl.Index.load("ix")) == 5000


# For each number that it is sent, a child saves an update and is killed at that system call.
KILLER = """
import os, signal, sys
import numpy as np
import jlsketch as jl

def kill_at(frame, event, function):
    global left
    names = "open", "write", "flush", "fsync", "replace", "unlink", "flock"
    if event == "c_call" and function.__name__ in names and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)

jl.Index.load("start")
for line in sys.stdin:
    if not (child := os.fork()):
        left, index = int(line), jl.Index.load("ix")
        index.remove([0, *range(4000, 5000)])
        index.add(index.get([1, 2]))
        sys.setprofile(kill_at)
        index.save("ix")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_save_that_is_killed_at_any_point_leaves_a_whole_index():
    index = jl.Index(X[:4000])
    index.add(X[4000:])
    index.save("start")
    sizes, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:
        for calls in itertools.count():
            shutil.rmtree("ix", ignore_errors=True)
            shutil.copytree("start", "ix")
            print(calls, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            survivor = jl.Index.load("ix")
            survivor.verify()
            sizes.append(len(survivor))
            survivor.save("ix")  # the lock has gone, and this clears what was left
            assert len(files()) == {5000: 4, 4001: 5}[len(survivor)]
            if status != -signal.SIGKILL:
                break
    assert status == 0
    assert sizes == sorted(sizes, reverse=True)
    assert sizes.count(5000) > 10 < sizes.count(4001) + 8
