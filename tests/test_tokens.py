import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction import FeatureHasher

import jlsketch as jl

names = st.text(st.characters(codec="utf-8"), max_size=13)
tokens = st.sampled_from(["a", "foo", b"foo"]) | names | st.binary(max_size=9)
weights = st.integers(-4, 4) | st.sampled_from([0.5, -0.25, True]) | names
DOCUMENTS = {
    "string": st.lists(tokens, max_size=60),
    "pair": st.lists(st.tuples(tokens, weights), max_size=20),
    "dict": st.dictionaries(names, weights, max_size=20),
}


def signed_hash(token, seed=0):
    """With 2**31 columns, the column is the hash's size and the value its sign."""
    row = jl.hash_tokens([[token]], 2**31, seed=seed)
    return int(row.indices[0]) * int(row.data[0]) if row.nnz else 0


@pytest.mark.parametrize("kind", DOCUMENTS)
@given(
    data=st.data(),
    width=st.sampled_from([1, 7, 2**20, 2**31 - 1]),
    signed=st.booleans(),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_equals_feature_hasher(kind, data, width, signed, dtype):
    docs = data.draw(st.lists(DOCUMENTS[kind], min_size=1, max_size=4))
    expected = FeatureHasher(width, input_type=kind, dtype=dtype, alternate_sign=signed).transform(
        docs
    )
    expected.eliminate_zeros()
    lazy = (doc if kind == "dict" else iter(doc) for doc in docs)
    actual = jl.hash_tokens(lazy, width, signed=signed, dtype=dtype)
    assert (type(actual), actual.shape, actual.dtype) == (sp.csr_array, expected.shape, dtype)
    for field in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(actual, field), getattr(expected, field))


def test_known_hashes():
    assert (signed_hash("foo"), signed_hash("foo", 42)) == (-156908512, -1322301282)
    assert [signed_hash(token) for token in ("abcd", "hello", "é")] == [
        1139631978,
        613153351,
        269551495,
    ]


def test_published_hashes(reference):
    published = reference("murmur3_x86_32")
    for vector in published["vectors"]:
        found = signed_hash(bytes.fromhex(vector["input_hex"]), int(vector["seed"], 16))
        assert f"{found % 2**32:08x}" == vector["expected"]
    hashes = [signed_hash(bytes(range(i)), 256 - i) for i in range(256)]
    joined = np.array(hashes, "<i4").tobytes()
    assert f"{signed_hash(joined) % 2**32:08x}" == published["smhasher_verification"]


def test_signed_collisions_cancel():
    assert jl.hash_tokens([["foo", "hello"]], 1).nnz == 0
    assert jl.hash_tokens([["foo", "hello"]], 1, signed=False, dtype=np.uint8).data.tolist() == [2]


def test_long_documents_of_few_words():
    words = [str(i) for i in range(3000)]
    counts = jl.hash_tokens([words * 100])
    assert (counts != 100 * jl.hash_tokens([words])).nnz == 0


def test_no_documents():
    assert jl.hash_tokens([]).shape == (0, 2**20)
    assert jl.hash_tokens([[], {}], 5).toarray().tolist() == [[0] * 5] * 2


def test_a_dict_that_changes_while_it_is_read():
    class Emptying:
        def __float__(self):
            document.clear()
            return 1.0

    document = {f"word {i}": Emptying() for i in range(3)}
    with pytest.raises(RuntimeError, match="document 0 changed size"):
        jl.hash_tokens([document])


def test_an_error_in_a_generator_passes_through():
    with pytest.raises(ZeroDivisionError):
        jl.hash_tokens([(str(1 / n) for n in (1, 0))])


@pytest.mark.parametrize(
    ("docs", "options", "error", "message"),
    [
        ("one text", {}, TypeError, "docs must be an iterable of documents, got str"),
        ([["a"], "two words"], {}, TypeError, "document 1 is a single string"),
        ([b"bytes"], {}, TypeError, "document 0 is a single string"),
        ({"a": 1}, {}, TypeError, "document 0 is a single string"),
        ([None], {}, TypeError, "document 0 is NoneType"),
        ([[7]], {}, TypeError, "has the token 7"),
        ([[("a", 1, 2)]], {}, TypeError, "pairs"),
        ([[(7, 1)]], {}, TypeError, "feature names must be strings, got 7"),
        ([{"a": None}], {}, TypeError, "value of 'a'"),
        ([["\ud800"]], {}, UnicodeEncodeError, "surrogates"),
        ([], {"n_features": 0}, ValueError, "n_features must be at least 1"),
        ([], {"seed": 2**32}, ValueError, "seed must be at most 4294967295"),
        ([], {"dtype": complex}, TypeError, "dtype must be"),
        ([["foo"]], {"dtype": np.uint8}, ValueError, "cannot hold the value -1"),
    ],
)
def test_refusals(docs, options, error, message):
    with pytest.raises(error, match=message):
        jl.hash_tokens(docs, **options)
