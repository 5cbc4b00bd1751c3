import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import jlsketch as jl

pytestmark = pytest.mark.usefixtures("small_blocks", "X")

OUTPUTS = ["out.npy", "out.fvecs", "out.parquet"]


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_replacing_needs_force_and_keeps_the_mode(cli):
    Path("out.npy").touch(0o600)
    assert "--force" in cli.refuses("project in.npy out.npy -k 8")
    cli("project in.npy out.npy -k 8 --force")
    assert np.load("out.npy").shape == (50, 8)
    assert Path("out.npy").stat().st_mode & 0o777 == 0o600


def test_an_input_is_never_an_output(cli):
    cli("project in.npy out.npy -k 8 --save-map map.json")
    Path("soft.npy").symlink_to("in.npy")
    Path("hard.npy").hardlink_to("in.npy")
    before = files()
    for name in ("in.npy", "soft.npy", "hard.npy"):
        assert "is an input" in cli.refuses("project -k 8 --force in.npy", name)
    assert "is an input" in cli.refuses("audit in.npy --map map.json --report map.json --force")
    assert "its own" in cli.refuses("project in.npy a.npy -k 8 --save-map ./a.npy")
    assert files() == before


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_bad_row_changes_nothing(cli, X, output):
    X[40, 3] = np.inf
    np.save("in.npy", X)
    Path(output).write_text("old")
    before = files()
    error = cli.refuses(f"project in.npy {output} -k 8 --save-map map.json --force")
    assert "row 40, column 3 is inf" in error
    assert files() == before


@pytest.mark.parametrize("output", OUTPUTS)
def test_running_out_of_space_changes_nothing(cli, output):
    resource = pytest.importorskip("resource")
    Path(output).write_text("old")
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        error = cli.refuses(f"project in.npy {output} -k 64 --save-map map.json --force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "nothing was written" in error
    assert files() == before


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_changes_nothing(cli, monkeypatch, output, ending):
    transform, calls = jl.Artifact.transform, []

    def interrupted_midway(artifact, X):
        calls.append(X)
        if len(calls) == 4:
            os.kill(os.getpid(), ending)
        return transform(artifact, X)

    monkeypatch.setattr(jl.Artifact, "transform", interrupted_midway)
    Path(output).write_text("old")
    before, handler = files(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        cli(f"project in.npy {output} -k 8 --save-map map.json --force", status=130)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert files() == before


def test_an_output_that_cannot_fit_is_refused_at_once(cli):
    sp.save_npz("tall.npz", sp.csr_array((10**7, 5)))
    assert "are free" in cli.refuses(f"project tall.npz out.npy -k {2**28} --family gaussian")


def test_progress_shows_only_on_a_terminal(cli, monkeypatch):
    assert not cli("project in.npy a.npy -k 8").err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "0/50" in cli("project in.npy b.npy -k 8").err


def test_fvecs_refuses_what_float32_cannot_hold(cli):
    np.save("big.npy", [[1.0, 2.0], [1e100, 0.0]])
    assert "row 1 overflows" in cli.refuses("project big.npy out.fvecs -k 2")


def test_a_second_signal_does_not_stop_the_clean_up(cli, monkeypatch):
    remove = shutil.rmtree

    def signalled(*arguments, **options):
        os.kill(os.getpid(), signal.SIGTERM)
        remove(*arguments, **options)

    monkeypatch.setattr("shutil.rmtree", signalled)
    monkeypatch.setattr(jl.Artifact, "transform", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    cli("project in.npy out.npy -k 8 --save-map map.json", status=130)
    assert list(files()) == ["in.npy"]


def test_a_closed_pipe_has_its_own_status(cli):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    command = [sys.executable, "-m", "jlsketch", "info"]
    done = subprocess.run(command, stdout=writing_end, stderr=subprocess.PIPE)
    os.close(writing_end)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="it relies on glibc's stacks")
@pytest.mark.parametrize("name", ["in.npy", "a.csv", "a.jsonl", "a.parquet"])
def test_it_works_where_no_thread_can_start(cli, X, name):
    frame = pd.DataFrame(X).add_prefix("x")
    frame.to_csv("a.csv")
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet")
    # Each new thread would get a stack as large as this limit, which no machine can map.
    script = f'ulimit -s {2**40} && exec "$0" -m jlsketch project {name} out.npy -k 8'
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(["sh", "-c", script, sys.executable], env=environment, check=True)
    assert_allclose(np.load("out.npy"), jl.SRHT(20, 8, seed=0).transform(X), atol=1e-5)


def test_a_forgotten_output_does_not_replace_a_shard(cli, X):
    np.save("more.npy", X[:9])
    before = files()
    assert "name the output with -o" in cli.refuses("project in.npy more.npy -k 8 --force")
    assert "is an input" in cli.refuses("project . -o more.npy -k 8 --force")
    assert files() == before
    cli("project in.npy more.npy -o out.npy -k 8")
    expected = jl.SRHT(20, 8, seed=0).transform(np.vstack([X, X[:9]]))
    assert_array_equal(np.load("out.npy"), expected)
    cli("project in.npy out.npy -k 8 --force")
    cli("project in.npy -o more.npy -k 8 --force")


def test_the_type_is_the_one_asked_for_or_tuned(cli, X):
    p = jl.SRHT(20, 8, seed=0)
    jl.Artifact(p, search={"dtype": "float16"}).save("map.json")
    cli("project in.npy a.npy --map map.json")
    assert_array_equal(np.load("a.npy"), p.transform(X).astype(np.float16), strict=True)
    cli("project in.npy a.parquet --map map.json")
    assert_array_equal(jl.read("a.parquet").vectors, np.load("a.npy"), strict=True)
    cli("project in.npy b.npy --map map.json --dtype float64")
    assert np.load("b.npy").dtype == np.float64
    for scale, message in [(1e-8, "row 0 vanishes in float16"), (1e8, "row 0 overflows float16")]:
        np.save("scaled.npy", scale * X)
        assert message in cli.refuses("project scaled.npy c.npy --map map.json")


def test_ids_that_turn_out_to_be_text(cli, X, monkeypatch):
    monkeypatch.setattr("jlsketch.io.readers.text.PIECE_BYTES", 1500)
    labels = {"id": [*map(str, range(49)), "007"], "key": [*map(str, range(30)), *"x" * 20]}
    pd.DataFrame(X).add_prefix("x").assign(**labels).to_csv("a.csv", index=False)
    cli("project a.csv out.parquet -k 8")
    table = jl.read("out.parquet")
    assert {name: values.tolist() for name, values in table.labels.items()} == labels
    assert_allclose(table, jl.SRHT(20, 8, seed=0).transform(X), atol=1e-5)
    assert sorted(files()) == ["a.csv", "in.npy", "out.parquet"]
