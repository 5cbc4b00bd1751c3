import json
from typing import NamedTuple

import numpy as np
import pytest

from jlsketch.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Shell:
    """Runs commands in this process. A command is a line split at spaces, then any more words."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, *words, status=0):
        outcome = Outcome(main([*line.split(), *map(str, words)]), *self._capsys.readouterr())
        assert outcome.status == status, outcome
        return outcome

    def json(self, line, *words, status=0):
        return json.loads(self(line, *words, "--json", status=status).out)

    def refuses(self, line, *words):
        _, out, err = self(line, *words, status=2)
        assert not out
        assert err.count("\n") == 1
        return err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


@pytest.fixture
def X(cli):
    """A matrix that is also in.npy."""
    matrix = np.random.default_rng(0).standard_normal((50, 20), np.float32)
    np.save("in.npy", matrix)
    return matrix


@pytest.fixture
def small_blocks(monkeypatch):
    """Seven rows to a block."""
    monkeypatch.setattr("jlsketch.data.blocks.LARGE", 2 * 7 * 64)
