import os
import signal
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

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
