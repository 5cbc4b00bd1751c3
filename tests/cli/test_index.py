import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jlsketch as jl


@pytest.fixture
def docs(X):
    columns = {"id": [f"d{i}" for i in range(50)], "year": 2000 + np.arange(50) % 2}
    frame = pd.DataFrame(columns | {"tags": [["a"]] * 50, "embedding": list(X)})
    frame[:40].to_parquet("docs.parquet", index=False)
    frame[38:].to_parquet("more.parquet", index=False)
    return frame


def test_build_add_remove_and_search(cli, X, docs):
    cli("index build docs.parquet -o ix --metric cosine")
    assert "--force" in cli.refuses("index build docs.parquet -o ix")
    counts = cli.json("index add ix more.parquet")
    assert (counts["added"], counts["replaced"]) == (10, 2)
    Path("gone.txt").write_text("d3\r\n\r\nd4\r\n")
    assert "no row with the id 'd99'" in cli.refuses("index remove ix d1 d99")
    assert cli.json("index remove ix d2 --from gone.txt")["n_rows"] == 47
    assert cli.json("info ix") == jl.Index.load("ix").settings()
    assert cli.json("index verify ix")["verified"] == 47

    found = cli.json("search ix more.parquet --top 2 --where year=2001")["results"]
    expected = {
        "query": "d39",
        "rank": 1,
        "id": "d39",
        "distance": 0,
        "year": 2001,
        "tags": '["a"]',
    }
    assert (len(found), found[2]) == (24, expected)
    cli("search ix in.npy --radius 0 -o found.parquet")
    table = pd.read_parquet("found.parquet")
    assert table["id"].tolist() == [f"d{i}" for i in table["query"]] != []
    assert "d39" in cli("search ix more.parquet").out
    assert "no label 'yr'" in cli.refuses("search ix in.npy --where yr=1")


def test_a_linked_file_stays_linked(cli, X):
    cli("index build in.npy -o ix --link")
    cli("index remove ix 7")
    assert "not a valid integer" in cli.refuses("index remove ix x")
    np.save("in.npy", -X)
    assert "in.npy: row 0 does not match" in cli.refuses("index verify ix")
    cli("index build in.npy -o ix --force")
    cli("index verify ix")


def test_pairs(cli, docs):
    cli("pairs docs.parquet more.parquet --radius 0 -o pairs.jsonl")
    found = [json.loads(line) for line in Path("pairs.jsonl").read_text().splitlines()]
    assert [(row["first"], row["second"], row["second_year"]) for row in found] == [
        ("d38", "d38", 2000),
        ("d39", "d39", 2001),
    ]
    assert "Nothing" in cli("pairs in.npy --radius 0").out
    assert "--max-pairs 3 " in cli.refuses("pairs in.npy --radius 99 --max-pairs 3")
