"""Delimited text, word vectors, JSON Lines and svmlight, through `read`."""

import gzip
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jlsketch as jl

pytestmark = pytest.mark.usefixtures("any_pieces")

WORDS = [f"w{i}" for i in range(150)]


def read(text, name="a.csv", **options):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return jl.read(name, **options)


def joined(row, separator):
    return separator.join(map(repr, row.tolist()))


def lines(E, template, separator, words=WORDS):
    rows = enumerate(zip(E, words, strict=True))
    return "".join(template.format(i=i, w=w, v=joined(row, separator)) for i, (row, w) in rows)


@pytest.mark.parametrize(
    "cell", [np.ndarray.tolist, list, np.asarray, lambda row: tuple(row.tolist())]
)
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", pd.DataFrame.to_csv),
        ("a.tsv", lambda frame, path: frame.to_csv(path, sep="\t", index=False)),
        ("a.csv", lambda frame, path: frame[["embedding"]].to_csv(path, index=False)),
        ("a.parquet", lambda frame, path: frame.astype({"embedding": str}).to_parquet(path)),
    ],
)
def test_vectors_that_pandas_wrote_in_one_cell(E, cell, name, save):
    frame = pd.DataFrame({"text": [f"a, b\n{w}" for w in WORDS], "score": E[:, 0], "tokens": 7})
    save(frame.assign(embedding=[str(cell(row)) for row in E]), name)
    assert_array_equal(jl.read(name).vectors, E)


@pytest.mark.parametrize(
    ("template", "separator"),
    [
        ("{i}\t[{v}]\n", ","),
        ("{w}\t{v}\n", ","),
        ("{i}\t{v}\n", ","),
        ("{w}\t{v}\n", " "),
        ("{w},{v}\n", " "),
        ('{w},"{{{v}}}"\n', ","),
        ("[{v}]\n", ", "),
    ],
)
def test_vectors_in_one_cell_without_a_header(E, template, separator):
    assert_array_equal(read(lines(E, template, separator), "a.txt").vectors, E)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[0.5, 0.25]", "line 100, column 'v' has 2 values, not 16"),
        ("[" + "0.5, " * 15 + "0.2", "line 100, column 'v' is not a whole list"),
        ("[" + "0.5, " * 15 + "...]", "line 100, column 'v': value 15 is '...'"),
        ("[" + "0.5, " * 15 + "nan]", "line 100, column 'v': value 15 is 'nan'"),
        ("", "line 100, column 'v' has 1 values"),
    ],
)
def test_a_bad_cell_of_vectors_is_named(E, cell, message):
    rows = lines(E, '{w},"[{v}]"\n', ", ").splitlines()
    rows[98] = f'x,"{cell}"'
    with pytest.raises(ValueError, match=message):
        read("\n".join(["name,v", *rows]))


def test_vectors_that_numpy_abridged_are_refused():
    pd.DataFrame({"n": [0.5, 1.5], "v": list(np.full((2, 2000), 0.25))}).to_csv("a.csv")
    with pytest.raises(ValueError, match=r"value 3 is '\.\.\.'"):
        jl.read("a.csv")


def test_numbers_in_a_note_are_not_cells():
    rows = "sizes 38 40 42 44 in stock,0.5,1.5\n" * 5
    table = read("note,a,b\n" + rows)
    assert (table.feature_names, table.vectors.tolist()) == (("a", "b"), [[0.5, 1.5]] * 5)
    with pytest.raises(ValueError, match="give delimiter="):
        read(rows)
    assert read(rows, delimiter=",").shape == (5, 2)


def test_decimal_commas_between_spaces():
    assert read("a b\n0,5 1,5\n").vectors.tolist() == [[0.5, 1.5]]
    with pytest.raises(ValueError, match="give delimiter="):
        read("0,5 1,5\n")


def test_a_short_list_beside_numbers():
    text = "sizes,a,b\n38 40 42,0.5,1.5\n36 38 40,2.5,3.5\n"
    with pytest.raises(ValueError, match="give column='sizes' if so, or else keep='sizes'"):
        read(text)
    assert read(text, keep="sizes").vectors.tolist() == [[0.5, 1.5], [2.5, 3.5]]
    assert read(text, column="sizes").vectors.tolist() == [[38, 40, 42], [36, 38, 40]]


@pytest.mark.parametrize("first", [0, 5, 120])
@pytest.mark.parametrize(("name", "mark"), [("a.txt", " "), ("a.tsv", "\t"), ("a.csv", ",")])
def test_quote_marks_in_words_swallow_no_rows(E, first, name, mark):
    words = [*WORDS[:first], '"good', *WORDS[first + 1 : first + 10], 'day"', *WORDS[first + 11 :]]
    text = lines(E, "{w}" + mark + "{v}\n", mark, words)
    if mark == ",":
        with pytest.raises(ValueError, match=f"line {first + 1} .*quotes=False"):
            read(text, name)
    table = read(text, name, quotes=False if mark == "," else None)
    assert_array_equal(table.vectors, E)
    assert table.labels["1"].tolist() == words


@pytest.mark.parametrize("name", ["a.vec", "a.txt", "a.emb"])
@pytest.mark.parametrize("end", ["\n", " \n", "\r\n"])
def test_word_vectors(E, name, end):
    words = ["the", " ", "New York", '"', "\N{NO-BREAK SPACE}", ". . .", "7", "sum", *WORDS[8:]]
    table = read(f"150 16{end}" + lines(E, "{w} {v}" + end, " ", words), name)
    assert_array_equal(table.vectors, E)
    assert table.labels["word"].tolist() == words
    assert_array_equal(read(lines(E, "{w} {v}" + end, " ", words), name).vectors, E)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2\na 0.5 1\nb 0.5 2\n", "there are 2 rows, but the file says 3"),
        ("2 2\na 0.5 1\n\nb 0.5\n", "line 4 has 1 values, not 2"),
        ("2 2\na 0.5 1\nb 0.5 1.5 2\n", "line 3 has more than 2 values"),
        ("2 2\na 0.5 1\nb 0,5 2\n", "line 3: value 0 is '0,5'"),
        ("2 2\na 0.5 1\nb 1,500 2\n", "line 3: value 0 is '1,500'"),
        (b"2 2\na 0.5 1\n\xe9 0.5 2\n", "line 3 is not UTF-8"),
    ],
)
def test_faults_in_word_vectors(text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "a.vec")


@pytest.mark.parametrize("row", [0, 70])
@pytest.mark.parametrize("width", [1, 16])
def test_a_row_of_gaps_is_refused(E, row, width):
    gappy = np.where(np.arange(150)[:, None] == row, np.nan, E[:, :width])
    pd.DataFrame(gappy).add_prefix("x").to_csv("a.csv", index=False)
    pl.DataFrame(gappy, nan_to_null=True).write_csv("b.csv")
    for name in ("a.csv", "b.csv"):
        with pytest.raises(ValueError, match=f"line {row + 2} is an empty row"):
            jl.read(name)
        assert_array_equal(jl.read(name, skip_empty_rows=True), np.delete(E[:, :width], row, 0))


@pytest.mark.parametrize("header", ["", "word,a,b\n"])
def test_the_word_sum_is_a_row(header):
    assert len(read(header + "x,0.5,1.5\ny,0.25,1\nsum,0.75,2.5\n")) == 3


@pytest.mark.parametrize("name", ["key", "target", "label"])
def test_fractions_under_a_name_for_labels(name):
    text = f"{name},a\n0.5,1.5\n0.25,2.5\n"
    with pytest.raises(ValueError, match=f"give keep='{name}' if it is, or feature='{name}'"):
        read(text)
    assert (read(text, keep=name).width, read(text, feature=name).width) == (1, 2)


def test_totals_under_ids_and_an_empty_column(E):
    header = "customer_id,remark," + ",".join(f"x{i}" for i in range(16))
    total = f"Total,,{joined(E.sum(axis=0), ',')}\n"
    table = read(f"{header}\n" + lines(E, "{i},,{v}\n", ",") + total)
    assert_array_equal(table.vectors, E)
    assert table.labels["customer_id"].tolist() == list(range(150))
    assert "skipped the last row, of totals" in table.notes


def test_a_column_whose_numbers_start_late_is_refused():
    with pytest.raises(ValueError, match="line 502, column 'b' is a number"):
        read("a,b,c\n" + "0.5,,1.5\n" * 500 + "0.5,2.5,1.5\n")


@pytest.mark.parametrize(("header", "mark"), [("a b c", " "), ("a,b,c", ","), ("a\tb\tc", "\t")])
def test_the_header_of_savetxt(E, header, mark):
    np.savetxt("a.txt", E[:, :3], header=header, delimiter=mark)
    table = jl.read("a.txt")
    assert table.feature_names == ("a", "b", "c")
    assert_array_equal(table.vectors, E[:, :3])


def test_skip_rows():
    text = "Run 7,2024,3\nby,the,lab\na,b,c\n0.5,1.5,2.5\n"
    with pytest.raises(ValueError, match="line 1"):
        read(text)
    assert read(text, skip_rows=2).feature_names == ("a", "b", "c")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_across_pieces(E, end):
    text = "\ufeffTitle\n\n" + lines(E, '"{w}\nx",{v}\n\n', ",") + "z," + "0.5," * 15 + "oops\n"
    with pytest.raises(ValueError, match="line 453, column '17' holds 'oops'"):
        read(text.replace("\n", end))


def test_ids_are_text_if_any_is(E):
    ids = [*map(str, range(149)), "007"]
    header = "id," + ",".join(f"x{i}" for i in range(16)) + "\n"
    assert read(header + lines(E, "{w},{v}\n", ",", ids)).labels["id"].tolist() == ids


def test_long_cells_take_linear_time_and_long_lines_are_refused(monkeypatch):
    start = time.perf_counter()
    assert read("a,b\n" + f"1{' ' * 100_000}x,0.5\n" * 2).shape == (2, 1)
    assert time.perf_counter() - start < 5  # quadratic time would be minutes
    monkeypatch.setattr("jlsketch.io.readers.text.PIECE_BYTES", 1000)
    monkeypatch.setattr("jlsketch.io.readers.text.LONGEST_LINE", 10_000)
    with pytest.raises(ValueError, match="line 3 is longer than the limit of 10,000 bytes"):
        read(gzip.compress(b"a,b\n1,2\n" + b"1" * 10**6), "a.csv.gz")


LABELS = st.text(
    'ab 017.,;|\t"\n\r[]#-e\N{GREEK SMALL LETTER ALPHA}', max_size=12
) | st.sampled_from(
    ["NA", "null", "Total", "sum", '"good', 'day"', "1 2 3", "[0.5, 1.5]", "0.5,1.5\n2.5,3.5"]
)


def by_pandas(columns, separator, header, data):
    decimal = data.draw(st.sampled_from("." if separator in ", " else ".,"))
    options = {"index": header and data.draw(st.booleans()), "lineterminator": "\r\n"}
    pd.DataFrame(columns).to_csv("a.csv", sep=separator, header=header, decimal=decimal, **options)


def by_polars(columns, separator, header, data):
    style = data.draw(st.sampled_from(["necessary", "always", "non_numeric"]))
    pl.DataFrame(columns).write_csv(
        "a.csv", separator=separator, include_header=header, quote_style=style
    )


def by_numpy(columns, separator, header, data):
    names = [name for name in columns if name != "name"]
    X, title = np.column_stack([columns[name] for name in names]), separator.join(names) * header
    np.savetxt("a.csv", X, delimiter=separator, header=title)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([by_pandas, by_polars, by_numpy]),
    st.sampled_from(",;\t| "),
    st.booleans(),
    st.lists(LABELS, min_size=1, max_size=12),
    st.integers(1, 9),
    st.data(),
)
def test_any_table_gives_its_numbers_or_is_refused(write, separator, header, labels, width, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    X = rng.standard_normal((len(labels), width)) * 10.0 ** data.draw(st.integers(-6, 6))
    columns = [(f"x{i}", column) for i, column in enumerate(X.T)]
    columns.insert(data.draw(st.sampled_from([0, width // 2, width])), ("name", labels))
    write(dict(columns), separator, header, data)
    try:
        table = jl.read("a.csv")
    except ValueError:
        return event("refused")
    # Labels that are all numbers cannot be told from a feature.
    if table.width == width + 1 and not table.labels.keys() - {"index"} and write is not by_numpy:
        place = [name for name, _ in columns].index("name")
        return assert_array_equal(np.delete(table.vectors, place, 1), X)
    return assert_array_equal(table.vectors, X)


def json_lines(E, **fields):
    rows = [{k: v[i] for k, v in fields.items()} | {"v": row.tolist()} for i, row in enumerate(E)]
    return "".join(json.dumps(row) + "\n" for row in rows)


JSON_SAVED_AS = {
    "clean": str,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last line break": str.rstrip,
    "as text": lambda text: text.replace("[", '"[').replace("]", ']"'),
    "nested": lambda text: text.replace("[", '{"model": "m", "values": [').replace("]", "]}"),
    "of shape (1, 16)": lambda text: text.replace("[", "[[").replace("]", "]]"),
}


@pytest.mark.parametrize("save", JSON_SAVED_AS.values(), ids=JSON_SAVED_AS)
def test_json_lines(E, save):
    E[:100] = E[:100].round()
    fields = {"id": [2**63 + i for i in range(150)], "day": ["2024-01-02"] * 150, "n": [3] * 150}
    table = read(save(json_lines(E, **fields).replace(".0,", ",").replace(".0]", "]")), "a.jsonl")
    assert_array_equal(table.vectors, E)
    assert {name: values.tolist() for name, values in table.labels.items()} == fields


def test_other_shapes_of_json_lines(E):
    assert_array_equal(read(lines(E, "[{v}]\n", ", "), "a.jsonl").vectors, E)
    assert_array_equal(read(json_lines(E.astype(str), score=E[:, 0]), "a.jsonl").vectors, E)
    pd.DataFrame(E).to_json("a.json", orient="records", lines=True)
    assert_allclose(jl.read("a.json").vectors, E)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"v": [1]}', "line 122, column 'v' has 1 values, not 16"),
        ('{"id": 1}', "line 122, column 'v' is empty"),
        ('{"v": [NaN' + ", 1" * 15 + "]}", "line 122"),
        ('{"v": [1, 2', "line 122: "),
        ('{"v": "text"}', "line 122: .*changed"),
        ('{"x": ' + "[" * 10**5 + "]" * 10**5 + "}", "nested more than"),
    ],
    ids=range(6),
)
def test_faults_in_json_lines(E, line, message):
    with pytest.raises(ValueError, match=message):
        read(json_lines(E[:120]) + f"\n{line}\n" + json_lines(E), "a.jsonl")


def test_a_field_that_starts_late_is_not_lost(E):
    text = json_lines(E, id=WORDS) + json_lines(E[:1], id=["z"], lang=["fr"])
    try:
        table = read(text, "a.jsonl")
        list(table.blocks())
    except ValueError as error:
        assert "line 151 has the new field 'lang': keep='lang'" in str(error)  # noqa: PT017
        table = jl.read("a.jsonl", keep="lang")
    assert table.labels["lang"].tolist() == [None] * 150 + ["fr"]


@pytest.mark.parametrize("name", ["a.svm", "a.txt"])
def test_svmlight_with_several_labels_and_any_order(name):
    table = read("# note\n1,4 3:0.5 1:2 # remark\n\n2 2:-1e3 \n 1:7\n3\n", name)
    assert table.vectors.toarray().tolist() == [[2, 0, 0.5], [0, -1000, 0], [7, 0, 0], [0, 0, 0]]
    assert (table.labels["label"].tolist(), table.first_index) == (["1,4", "2", "", "3"], 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 1:1 2:3", "line 2 has the index 2 twice"),
        ("1 2:0,5", "line 2 holds '2:0,5'"),
        ("1 2:nan", "line 2 holds '2:nan'"),
        ("1 -2:1", "line 2 holds '-2:1'"),
        ("1 7", "line 2 holds '7'"),
    ],
)
def test_faults_in_svmlight(line, message):
    with pytest.raises(ValueError, match=message):
        read(f"1 1:1\n{line}\n", "a.svm")


def test_svmlight_that_is_counted_otherwise_than_the_map_is_refused():
    artifact = jl.Artifact(jl.SparseJL(3, 2, seed=0), first_index=0)
    with pytest.raises(ValueError, match="read it with first_index=0"):
        artifact.transform(read("1 1:1 2:1\n", "a.svm", width=3, first_index=1))


def test_matrix_market_that_would_be_misread_or_huge():
    start = "%%MatrixMarket matrix coordinate "
    with pytest.raises(ValueError, match="1e3"):
        read(start + "integer general\n2 2 1\n1 1 1e3\n", "a.mtx")
    with pytest.raises(ValueError, match="400,000,000 rows for 1 entries"):
        read(start + "real general\n400000000 2 1\n1 1 1\n", "a.mtx")
