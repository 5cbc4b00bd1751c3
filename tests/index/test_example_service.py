"""The example's search, add and remove. test_service.py runs it under a real server."""

import runpy
from pathlib import Path

import pytest
from fastapi.testclient import TestClient


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("JLSKETCH_INDEX", str(tmp_path / "ix"))
    example = str(Path(__file__).parents[2] / "examples" / "service.py")
    return lambda: TestClient(runpy.run_path(example)["app"])


def test_it_restarts_from_its_saved_index(start):
    service = start()
    rows = {"vectors": [[1, 0.1], [0, 1], [1, 1]], "ids": [*"abc"], "labels": {"n": [1, 2, 2]}}
    assert service.post("/add", json=rows).json() == {"ids": [*"abc"], "rows": 3}
    assert service.post("/remove", json={"ids": ["c"]}).json() == {"rows": 2}
    assert service.post("/remove", json={"ids": ["c"]}).status_code == 404
    assert service.post("/add", json={"vectors": [[1, 2]]}).status_code == 422
    for each in (service, start()):
        assert each.post("/search", json={"vectors": [[1, 0]]}).json()["ids"] == [["a", "b"]]
        query = {"vectors": [[1, 0]], "where": {"n": 2}}
        assert each.post("/search", json=query).json() == {"ids": [["b"]], "values": [[1]]}
