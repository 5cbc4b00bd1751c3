import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits


@pytest.fixture(params=["built in", "file"])
def run(request, tmp_path, monkeypatch, capsys):
    np.savez(tmp_path / "digits.npz", X=load_digits().data.astype(np.uint8))
    arguments = [str(tmp_path / "digits.npz")] if request.param == "file" else []

    def output_of(name):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(Path(__file__).parents[2] / "examples" / name, run_name="__main__")
        return capsys.readouterr().out

    return output_of


def test_nearest_neighbours(run):
    assert "row 0, at 0\n" in run("nearest_neighbours.py")


def test_kmeans(run):
    costs = [float(cost) for cost in re.findall(r"([\d.]+) times", run("kmeans.py"))]
    assert costs[-1] < 1.1 < costs[0]


def test_lsh(run):
    errors = [float(error) for error in re.findall(r"([\d.]+) degrees", run("lsh.py"))]
    # At right angles, the estimate's standard deviation is 90 degrees over the root of the bits.
    assert (np.array(errors) < 90 / np.sqrt([64, 256, 1024])).all()
