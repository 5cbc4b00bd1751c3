"""Shards, labels from a second file, and tables as the input of every tool."""

import json
import mmap
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import jlsketch as jl

WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
}


@pytest.fixture
def frame(E):
    return pd.DataFrame(E).add_prefix("x").assign(id=np.arange(150) * 2)


def save(path, frame):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    WRITERS[Path(path).suffix[1:]](frame, path)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_folder_as_spark_writes_it(E, frame, kind):
    for number, rows in [
        (2, slice(50)),
        (3, slice(0)),
        (10, slice(50, 149)),
        (11, slice(149, 150)),
    ]:
        save(f"out/part-{number}.{kind}", frame[rows][frame.columns[:: 1 if number < 10 else -1]])
    for name in ("_SUCCESS", f".part-2.{kind}.crc", "README.md"):
        Path("out", name).write_text("x")
    for source in ("out", Path("out"), f"out/*.{kind}", f"**/part-*.{kind}"):
        table = jl.read(source)
        assert_array_equal(table.vectors, E)
        assert_array_equal(table.labels["id"], frame["id"])
    listed = jl.read([f"out/part-11.{kind}", f"out/part-2.{kind}"])
    assert_array_equal(listed, E[np.r_[149, :50], ::-1])


def test_partitions_become_labels(E, frame):
    save("out/lang=en/part-0.parquet", frame[:100])
    save("out/lang=fr%20CA/part-0.parquet", frame[100:])
    table = jl.read("out", keep="lang")
    assert_array_equal(table, E)
    assert table.labels["lang"].tolist() == ["en"] * 100 + ["fr CA"] * 50
    assert [block.labels["lang"][0] for block in table.blocks()] == ["en", "fr CA"]


def test_folders_as_hugging_face_writes_them(E, frame):
    save("hub/data/train-00000-of-00002.parquet", frame[:100])
    with pytest.raises(ValueError, match="holds 1 of the 2 shards of 'data/train'"):
        jl.read("hub")
    save("hub/data/train-00001-of-00002.parquet", frame[100:])
    assert_array_equal(jl.read("hub"), E)
    save("hub/data/test-00000-of-00001.parquet", frame[:5])
    with pytest.raises(ValueError, match="holds the splits 'data/test', 'data/train'"):
        jl.read("hub")

    save("saved/data.feather", frame)
    save("saved/cache-1.feather", frame[:5])
    Path("saved/dataset_info.json").write_text("{}")
    Path("saved/state.json").write_text(json.dumps({"_data_files": [{"filename": "data.feather"}]}))
    assert_array_equal(jl.read("saved"), E)


def test_types_widen_across_shards(E):
    ids = [list(range(100)), [f"a{i}" for i in range(50)]]
    pq.write_table(pa.table({"id": ids[0], "v": list(E[:100].astype("f4"))}), "a.parquet")
    pq.write_table(pa.table({"id": ids[1], "v": list(E[100:])}), "b.parquet")
    table = jl.read("*.parquet")
    assert_array_equal(table.vectors, np.vstack([E[:100].astype("f4"), E[100:]]), strict=True)
    assert table.labels["id"].tolist() == [*map(str, ids[0]), *ids[1]]


def test_the_index_of_a_frame_that_was_cut_into_shards(frame):
    frame[:100].to_parquet("a.parquet")
    frame[100:].to_parquet("b.parquet")
    assert_array_equal(jl.read("*.parquet").labels["__index_level_0__"], np.arange(150))


def test_svmlight_shards_share_their_numbering():
    Path("a.svm").write_text("1 1:1\n")
    Path("b.svm").write_text("2 0:2 2:3\n")
    assert jl.read("*.svm").vectors.toarray().tolist() == [[0, 1, 0], [2, 0, 3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="x3"), r"b\.parquet: there is no column 'x3'"),
        (lambda f: f.assign(x16=0.5), r"b\.parquet and a\.parquet differ in the columns 'x16'"),
        (lambda f: f.drop(columns="id"), "differ in the columns 'id'"),
        (lambda f: f.assign(x3=np.inf), r"b\.parquet: row 0, column 'x3' is inf"),
    ],
)
def test_shards_that_disagree_are_refused_by_name(frame, change, message):
    save("a.parquet", frame)
    save("b.parquet", change(frame))
    with pytest.raises(ValueError, match=message):
        jl.read("*.parquet")


def test_other_mistakes(E, frame):
    np.save("a.npy", E)
    np.save("b.npy", E[:, :15])
    save("c.csv", frame)
    for source, options, kind, message in [
        ("*.npy", {}, ValueError, r"b\.npy has 15 features, but a\.npy has 16"),
        (".", {}, ValueError, "mixes 'b.npy', 'c.csv'"),
        ("*.pq", {}, FileNotFoundError, r"\*\.pq: there is no such file"),
        ([], {}, ValueError, "empty"),
        (3, {}, TypeError, "must be a path"),
        ("c.csv", {"column": 3}, TypeError, "column must be a name"),
        ("c.csv", {"format": "xls"}, ValueError, "format must be one of"),
        ("c.csv", {"delimiter": ",,"}, ValueError, "one character"),
    ]:
        with pytest.raises(kind, match=message):
            jl.read(source, **options)
    assert_array_equal(jl.read(".", format="csv"), E)


@pytest.mark.usefixtures("any_pieces")
@pytest.mark.parametrize("vectors", ["a.npy", "a.txt"])
def test_labels_from_a_second_file(E, vectors):
    np.save("a.npy", E)
    np.savetxt("a.txt", E)
    words = [f"w, {i}" for i in range(150)]
    Path("words.txt").write_text("\ufeff" + "\r\n".join(words) + "\r\n\r\n")
    np.save("words.npy", words)
    pd.DataFrame({"label": words, "n": range(150)}).to_csv("words.csv", sep=";", index=False)
    pd.DataFrame({"label": words}).to_csv("words.tsv", sep="\t", index=False)
    pd.DataFrame({"label": words}).to_parquet("words.parquet")
    for name in Path().glob("words.*"):
        table = jl.read(vectors, labels=name)
        assert table.labels["label"].tolist() == words
        assert np.concatenate([block.labels["label"] for block in table.blocks()]).tolist() == words
    for count in (149, 151):
        Path("odd.txt").write_text("x\n" * count)
        with pytest.raises(ValueError, match=f"there are {count} labels, but .* has 150 rows"):
            jl.read(vectors, labels="odd.txt")


def test_tools_read_a_large_table_from_disk(E, monkeypatch):
    monkeypatch.setattr("jlsketch.io.table.MOST_IN_MEMORY", 3000)
    pq.write_table(pa.table({"v": list(E)}), "a.parquet", row_group_size=20)
    table, p = jl.read("a.parquet"), jl.SRHT(16, 8, seed=0)
    assert_array_equal(jl.Index(table).search(E), jl.Index(E).search(E))
    assert jl.audit(table, p).max_distortion == jl.audit(E, p).max_distortion
    owner = table.vectors
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner, mmap.mmap)


def test_features_are_matched_by_name(E, frame):
    save("a.csv", frame)
    save("b.csv", frame[frame.columns[::-1]])
    assert_array_equal(
        jl.Index(jl.read("a.csv")).search(jl.read("b.csv"), 1)[0].ravel(), range(150)
    )
    artifact = jl.Artifact(jl.SRHT(16, 8, seed=0), feature_names=jl.read("a.csv").feature_names)
    assert_array_equal(artifact.transform(jl.read("b.csv")), artifact.transform(E))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("expression_converted.tsv", (32, 1000)),
        ("glove_50d_sample.txt", (76, 50)),
        ("graphrag_text_units.parquet", (42, 3072)),
        ("heart_scale.svm", (270, 13)),
        ("jgl009.mtx", (9, 9)),
        ("karate.emb", (34, 128)),
        ("lee_fasttext.vec", (1762, 10)),
        ("lund_a.mtx", (147, 147)),
        ("toy-model.vec", (22, 5)),
        ("two_countries.csv", (2, 112)),
        ("olive.csv", "line 2 has 12 fields, not 11"),
        ("worldbank_fertility.csv", "line 3, column '1960' is empty"),
    ],
)
def test_public_files(shared, name, expected):
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            jl.read(shared / "data/formats" / name)
    else:
        assert jl.read(shared / "data/formats" / name).vectors.shape == expected
