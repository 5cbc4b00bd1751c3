import pytest


@pytest.fixture
def short_segments(monkeypatch):
    """A few hundred rows then go through every stage: tail, codes, merges and copies."""
    monkeypatch.setattr("jlsketch.search.snapshot.SHORTEST_TAIL", 8)
    monkeypatch.setattr("jlsketch.search.snapshot.FEWEST_ENCODED", 16)
    monkeypatch.setattr("jlsketch.search.filters._FEWEST_WORTH_COPYING", 16)
    monkeypatch.setattr("jlsketch.search.filters._QUERIES_A_COPY", 20)
