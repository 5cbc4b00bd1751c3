from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import jlsketch as jl

pytestmark = pytest.mark.usefixtures("small_blocks")

P = jl.SRHT(20, 8, seed=0)


def save_vecs(path, X):
    Path(path).write_bytes(b"".join(np.int32(len(x)).tobytes() + x.tobytes() for x in X))


def save_lists(path, rows, **others):
    pq.write_table(pa.table({**others, "v": list(rows)}), path, row_group_size=11)


def save_tensors(path, X):
    pq.write_table(pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(X)}), path)


DENSE = [
    ("a.npy", np.save),
    ("a.npy", lambda path, X: np.save(path, np.asfortranarray(X.astype(">f4")))),
    ("a.npz", lambda path, X: np.savez(path, X=X, y=np.arange(50))),
    ("A.FVECS", save_vecs),
    ("it's[1]*.parquet", save_lists),
    ("a.parquet", save_tensors),
    ("a.parquet", lambda path, X: pd.DataFrame(X, index=np.arange(50) ** 2).to_parquet(path)),
    ("it's[1]*.csv", lambda path, X: pd.DataFrame(X).to_csv(path)),
    ("a.csv.gz", lambda path, X: pd.DataFrame(X).to_csv(path, index=False)),
    ("a.txt", np.savetxt),
    ("a.mtx", scipy.io.mmwrite),
]


@pytest.mark.parametrize(("name", "save"), DENSE)
def test_dense_formats_give_the_result_of_the_python_api(cli, X, name, save):
    save(name, X)
    assert P.spec in cli("project -k 8", name, "out.npy").out
    assert_allclose(np.load("out.npy"), P.transform(X), atol=1e-5)


@pytest.mark.parametrize(("name", "save"), [("a.npz", sp.save_npz), ("a.mtx", scipy.io.mmwrite)])
def test_sparse_input_gets_sparsejl(cli, X, name, save):
    save(name, sp.csc_array(X * (X > 1)))
    cli("project -k 8", name, "out.npy")
    expected = jl.SparseJL(20, 8, seed=0).transform(X * (X > 1))
    assert_allclose(np.load("out.npy"), expected, atol=1e-5)


def test_bvecs_to_fvecs(cli):
    X = np.random.default_rng(0).integers(0, 256, (30, 20), np.uint8)
    save_vecs("a.bvecs", X)
    save_vecs("expected", P.transform(X))
    cli("project a.bvecs out.fvecs -k 8")
    assert Path("out.fvecs").read_bytes() == Path("expected").read_bytes()


def test_parquet_output_keeps_labels_and_the_spec(cli, X):
    labels = {"id": list(range(50)), "tags": [["a"] * (i % 3) for i in range(50)]}
    save_lists("a.parquet", X, **labels)
    cli("project a.parquet out.parquet -k 8")
    table = pq.read_table("out.parquet")
    assert table.drop_columns("v").to_pydict() == labels
    assert_array_equal(table["v"].to_pylist(), P.transform(X))
    assert table.schema.metadata[b"jlsketch.spec"].decode() == P.spec
    assert cli.json("info out.parquet")["map"] == P.spec


def test_several_matrices_need_a_choice(cli, X):
    save_lists("a.parquet", X, w=list(-X))
    np.savez("a.npz", v=X, w=-X)
    for name in ("a.parquet", "a.npz"):
        assert "--column" in cli.refuses("project -k 8", name, "out.npy")
        cli("project -k 8 --column w --force", name, "out.npy")
        assert_array_equal(np.load("out.npy"), P.transform(-X))
        Path("out.npy").unlink()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (None, "row 33, column 'v' is empty"),
        ([1.0], "row 33, column 'v' has 1 values, not 20"),
        ([1.0] * 19 + [None], "row 33, column 'v': value 19 is empty"),
        ([1.0] * 19 + [np.nan], "row 33, column 19 is NaN"),
    ],
)
@pytest.mark.parametrize("command", ["project a.parquet out.npy", "audit a.parquet"])
def test_bad_lists_are_named(cli, X, row, message, command):
    rows = X.tolist()
    rows[33] = row
    save_lists("a.parquet", rows)
    assert message in cli.refuses(f"{command} -k 8")


@pytest.mark.parametrize("command", ["project a.fvecs out.npy", "audit a.fvecs"])
def test_ragged_fvecs(cli, X, command):
    save_vecs("a.fvecs", [*X[:30], X[30, :19], np.append(X[31], X[0, 0])])
    assert "row 30 has 19 values, not 20" in cli.refuses(f"{command} -k 8")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.fvecs", "a.parquet", "a.mtx", "a.csv.gz"])
@pytest.mark.parametrize("kept", [0, 3, 301])
def test_truncated_files_are_refused(cli, X, name, kept):
    {key.lower(): save for key, save in DENSE}[name](name, X)
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    assert name in cli.refuses("project -k 8", name, "out.npy")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_nothing_is_unpickled(cli, name, save):
    save(name, np.array([[Trap()]]))
    assert "plain numbers" in cli.refuses("project -k 8", name, "out.npy")
    assert not Path("unpickled").exists()


def test_a_chosen_array_is_read_beside_pickled_ones(cli, X):
    np.savez("a.npz", X=X, ids=np.array([Trap()] * 50))
    assert "'ids'" in cli("project a.npz out.npy -k 8 --column X").err
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("coordinate real general\n2 2 1\n1 1 3.5e", "3.5e"),
        ("coordinate real general\n2 2 1\n1 1 3,5\n", "3,5"),
        ("coordinate real general\n2 2 1\n1 1 3\x005\n", "convert"),
        ("coordinate integer general\n2 2 1\n1 1 3.5\n", "3.5"),
        ("coordinate real general\n2 2 1\n3 1 3.5\n", "out of bounds"),
        ("coordinate real general\n2 2 1\n", "there are 0 entries"),
        ("array real general\n0 2\n", "0 x 2"),
        ("array real symmetric\n2 40\n1\n2\n3\n", "2 x 40"),
        ("array real symmetric\n2 2\n1\n2\n", "promises 3"),
    ],
)
def test_damaged_matrix_market(cli, text, message):
    Path("a.mtx").write_text(f"%%MatrixMarket matrix {text}")
    assert message in cli.refuses("project a.mtx out.npy -k 2")


def test_matrix_market_without_a_last_line_break(cli):
    Path("a.mtx").write_text("%%MatrixMarket matrix array real general\n1 1\n3.5 ")
    assert cli.json("info a.mtx")["n_rows"] == 1


def test_svmlight_in_pieces(cli, X, monkeypatch):
    monkeypatch.setattr("jlsketch.io.readers.text.PIECE_BYTES", 40)
    X = np.float64(X > 1)
    dump_svmlight_file(X, np.ones(50), "a.svm", query_id=np.arange(50), comment="a header")
    cli("project a.svm out.parquet -k 8")
    table = pq.read_table("out.parquet").to_pydict()
    assert table["qid"] == list(range(50))
    assert_allclose(table["embedding"], jl.SparseJL(20, 8, seed=0).transform(X), atol=1e-12)


def test_sparse_indices_are_checked(cli):
    np.savez("a.npz", format="csc", shape=[2, 1], data=[1.0], indices=[10**9], indptr=[0, 1])
    assert "index is 1000000000" in cli.refuses("project a.npz out.npy -k 8")


@pytest.mark.parametrize("first", [0, 1])
def test_svmlight_meets_the_saved_columns(cli, first):
    Path("a.svm").write_text(f"1 {first}:1 {first + 4}:2\n")
    Path("b.svm").write_text(f"-1 {first + 2}:3\n")
    Path("c.svm").write_text(f"-1 {first + 5}:3\n")
    cli("project a.svm a.npy -k 4 --save-map map.json")
    cli("project b.svm b.parquet --map map.json")
    p = jl.SparseJL(5, 4, seed=0)
    expected = {"label": [-1], "embedding": p.transform([[0, 0, 3.0, 0, 0]]).tolist()}
    assert pq.read_table("b.parquet").to_pydict() == expected
    assert f"index {first + 5} is outside" in cli.refuses("project c.svm c.npy --map map.json")

    jl.Artifact(p).save("bare.json")
    assert "--first-index" in cli.refuses("project b.svm b.npy --map bare.json")
    cli(f"project b.svm b.npy --map bare.json --first-index {first}")
    assert np.load("b.npy").tolist() == expected["embedding"]


def test_a_map_for_wide_svmlight_is_small(cli):
    Path("a.svm").write_text(f"1 0:1 {2**20 - 1}:2\n")
    Path("b.svm").write_text("1 7:1\n")
    cli("project a.svm a.npy -k 4 --save-map map.json")
    assert Path("map.json").stat().st_size < 1000
    # Version 1 files say where indices start by naming every feature.
    p = jl.SparseJL(9, 4, seed=0)
    jl.Artifact(p, feature_names=map(str, range(9))).save("old.json")
    cli("project b.svm b.npy --map old.json")
    assert_array_equal(np.load("b.npy"), p.transform(np.eye(9)[[7]]))


def test_maps_for_columns_in_other_orders_are_told_apart(cli, X):
    frame = pd.DataFrame(X).add_prefix("x")
    frame.to_csv("a.csv")
    frame[[*frame.columns[:18], "x19", "x18"]].to_csv("b.csv")
    printed = [cli(f"project {name} -o out.npy -k 8 --force").out for name in ("a.csv", "b.csv")]
    assert printed[0] != printed[1]


def test_queries_come_from_the_test_array(cli, X):
    np.savez("a.npz", train=np.vstack([X, -X, 2 * X]), test=X[:40] + 1, other=X[:45] + 1)
    command = "tune a.npz --queries a.npz --recall 0.1 --candidates 50 -k 16 --seed 0 --family srht"
    assert cli.json(command)["choice"]["recall"]["n_queries"] == 40
    assert cli.json(command, "--queries-column", "other")["choice"]["recall"]["n_queries"] == 45


def test_labels_from_a_second_file_and_json_that_is_no_map(cli, X):
    Path("kinds.txt").write_text("a\n" * 10 + "b\n" * 40)
    assert cli.json("audit in.npy -k 8 --labels kinds.txt --slices label")["by_slice"].keys() == {
        *"ab"
    }
    pd.DataFrame(X).to_json("part-0.json", orient="records", lines=True)
    assert cli.json("info part-0.json")["n_rows"] == 50
