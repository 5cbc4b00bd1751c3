from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import jlsketch as jl

CLEAN = "id,name,a,b\n1,x,1.5,-2\n2,y,1234.25,4.5\n3,z,0.5,6\n"
VALUES = [[1.5, -2], [1234.25, 4.5], [0.5, 6]]
EXPECTED = jl.SRHT(2, 2, seed=0).transform(VALUES)

SAVED_AS = {
    "clean": CLEAN,
    **{f"separator {s!r}": CLEAN.replace(",", s) for s in ["\t", ";", "|", " ", ", "]},
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "upper case": CLEAN.upper(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
    "title": "Results, spring 2024\n\n" + CLEAN,
    "padded title": "Results,,,\n,,,\n" + CLEAN,
    "totals": CLEAN + "Total,,1236.25,8.5\n",
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "line break in a label": CLEAN.replace("x", '"x\n1,2"'),
    "row names from R": CLEAN.replace("id,name,", "")
    .replace("\n1,", "\n")
    .replace("\n2,", "\n")
    .replace("\n3,", "\n"),
    "no header": "1.5,-2\n1234.25,4.5\n0.5,6\n",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them(cli, text):
    Path("clean.csv").write_text(CLEAN)
    Path("a.csv").write_bytes(text.encode())
    cli("project clean.csv clean.npy -k 2 --save-map map.json")
    cli("project a.csv new.npy -k 2")
    assert_array_equal(np.load("new.npy"), EXPECTED)
    cli("project a.csv saved.npy --map map.json")
    assert_array_equal(np.load("saved.npy"), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.5", ""), "line 3, column 'b' is empty"),
        (CLEAN.replace("4.5", "NA"), "line 3, column 'b' holds 'NA'"),
        (CLEAN.replace("4.5", "inf"), "line 3, column 'b' holds 'inf'"),
        (CLEAN.replace("4.5", "4_5"), "line 3, column 'b' holds '4_5'"),
        (CLEAN.replace(",4.5", ""), "line 3 has 3 fields, not 4: column 'b' is missing"),
        (CLEAN.replace("4.5", "4,5"), "line 3 has 5 fields, not 4"),
        (CLEAN.replace("y", '"y'), "line 3 has unbalanced quotes"),
        ("1.5,2\n3,4,5\n6,1,8\n2,7,1\n", "line 1 has 2 fields, not 3"),
        ("a,b,c\nNA,NA,NA\n3,4,5\n6,1,8\n", "line 2, column 'a' holds 'NA'"),
        ("NA,NA,NA\n3,4,5\n6,1,8\n", "line 1, column '1' holds 'NA'"),
        ("a,b\n1.5,5%\n2.5,7%\n", "line 2, column 'b' holds '5%'"),
        ("a\tb\n1,234\t5\n2,345\t1\n", "--decimal"),
        ("a;b\n1.234;5\n2.345;1\n", "--decimal"),
        ("400,410,420\n0.5,0.1,0.2\n", "--header or --no-header"),
        ("sku,a\n907,0.5\n112,0.1\n455,0.2\n", "column 'sku' looks like ids"),
        ("a,b\n", "no rows"),
        (CLEAN.replace("\n2,", "\n,,,\n2,"), "line 3 is an empty row: --skip-empty-rows drops"),
        ("a,\x1b[2Jb\n1.5,\n2.5,3\n", r"column '\x1b[2Jb' is empty"),
    ],
)
def test_faults_are_named(cli, text, message):
    Path("a.csv").write_text(text)
    assert message in cli.refuses("project a.csv out.npy -k 2")


@pytest.mark.parametrize(
    ("text", "option", "values"),
    [
        ("a\tb\n1,234\t5\n", "--decimal ,", [[1.234, 5]]),
        ("a\tb\n1,234\t5\n", "--decimal .", [[1234, 5]]),
        ("400,410\n0.5,0.1\n", "--header", [[0.5, 0.1]]),
        ("400,410\n0.5,0.1\n", "--no-header", [[400, 410], [0.5, 0.1]]),
        ("n,a,b\n1,1.5,-2\n2,1234.25,4.5\n3,0.5,6\n", "--keep n", VALUES),
        ("n,a\n1,0.5\n2,0.1\n3,0.2\n", "--feature n", [[1, 0.5], [2, 0.1], [3, 0.2]]),
        (CLEAN.replace("\n2,", "\n,,,\n2,"), "--skip-empty-rows", VALUES),
        (CLEAN.replace(",", ":"), "--delimiter :", VALUES),
        (CLEAN.replace("y", '"y'), "--no-quotes", VALUES),
        ("1,2,3,4\n" + CLEAN, "--skip-rows 1", VALUES),
        (CLEAN, "--column b --column a", np.fliplr(VALUES)),
    ],
)
def test_options_settle_doubts(cli, text, option, values):
    Path("a.csv").write_text(text)
    cli(f"project a.csv out.npy -k 2 {option}")
    assert_array_equal(np.load("out.npy"), jl.SRHT(2, 2, seed=0).transform(np.float64(values)))


def test_ids_are_reported_and_kept_as_written(cli):
    Path("a.csv").write_text("id,zip_id,a,b\n5,007,1.5,-2\n9,010,1234.25,4.5\n7,123,0.5,6\n")
    assert "not projected: 'id', 'zip_id'" in cli("project a.csv out.parquet -k 2").err
    assert pq.read_table("out.parquet").to_pydict() == {
        "id": [5, 9, 7],
        "zip_id": ["007", "010", "123"],
        "embedding": EXPECTED.tolist(),
    }


def test_a_saved_map_finds_its_columns_by_name(cli):
    jl.Artifact(jl.SRHT(2, 2, seed=0), feature_names=["a", "b"]).save("map.json")
    Path("a.csv").write_text("b,extra,a\n-2,0.1,1.5\n4.5,0.2,1234.25\n6,0.3,0.5\n")
    Path("b.csv").write_text("a,c\n1.5,2.5\n")
    assert "'extra'" in cli("project a.csv out.npy --map map.json").err
    assert_array_equal(np.load("out.npy"), EXPECTED)
    assert "no column 'b'" in cli.refuses("project b.csv b.npy --map map.json")


def test_faults_past_the_sample(cli):
    Path("a.csv").write_text("a,b\n" + "1.5,2\n" * 500 + "x,2\n")
    assert "line 502, column 'a' holds 'x'" in cli.refuses("project a.csv out.npy -k 2")


def test_very_wide_file(cli):
    X = np.random.default_rng(0).standard_normal((3, 30_000))
    np.savetxt("a.csv", X, delimiter=",", header=",".join(f"g{i}" for i in range(30_000)))
    cli("project a.csv out.npy -k 8")
    assert_array_equal(np.load("out.npy"), jl.SRHT(30_000, 8, seed=0).transform(X))
