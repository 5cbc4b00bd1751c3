import numpy as np
import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["whole", "in pieces"])
def any_pieces(request, monkeypatch):
    """Text is also cut every few lines, and decoded vectors go to disk."""
    if request.param == "in pieces":
        monkeypatch.setattr("jlsketch.io.readers.text.PIECE_BYTES", 5000)
        monkeypatch.setattr("jlsketch.io.table.MOST_IN_MEMORY", 3000)


@pytest.fixture
def E():
    return np.random.default_rng(0).standard_normal((150, 16)).round(6)
