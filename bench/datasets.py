"""Real vectors for the search benchmarks. Each set is made on first use, and kept in build/data.

Making them needs Debian's `wordnet-base` and `dataset-fashion-mnist`, and two models from
huggingface.co. Synthetic Gaussians would rank the methods differently.
"""

import gzip
import re
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "build" / "data"
WORDNET = Path("/usr/share/wordnet")
FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
FOLDOC = Path("/usr/share/dictd/foldoc.dict.dz")
NAMES = ("glosses", "tokens", "mbert", "fashion")

TOKENS_A_GLOSS = 32
TOKEN_ROWS = 1_000_000


def load(name: str) -> np.ndarray:
    """A float32 matrix with a vector in each row."""
    path = FOLDER / f"{name}.npy"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        make = {"glosses": _wordnet, "tokens": _wordnet, "mbert": _mbert, "fashion": _fashion}[name]
        for made, matrix in make().items():
            np.save(FOLDER / f"{made}.npy", matrix.astype(np.float32))
    return np.load(path)


def held_out(name: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The set without `count` random rows, and those rows as queries."""
    X = load(name)
    chosen = np.random.default_rng(0).choice(len(X), count, replace=False)
    return np.delete(X, chosen, axis=0), X[chosen]


def gloss_texts() -> list[str]:
    return [
        line.partition("| ")[2].strip()
        for part in ("noun", "verb", "adj", "adv")
        for line in (WORDNET / f"data.{part}").read_text("latin-1").splitlines()
        if not line.startswith(" ")  # the licence
    ]


def foldoc_texts() -> list[str]:
    """The entries of the Free On-line Dictionary of Computing, from Debian's `dict-foldoc`."""
    entries = re.split(r"\n\n(?=\S)", gzip.decompress(FOLDOC.read_bytes()).decode())
    return [entry for entry in entries if len(entry.split()) >= 5]


def _unit(X: np.ndarray) -> np.ndarray:
    return X / np.linalg.norm(X, axis=-1, keepdims=True)


def _wordnet() -> dict[str, np.ndarray]:
    """WordNet's definitions embedded by all-MiniLM-L6-v2, and the tokens of the same pass."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    texts = gloss_texts()
    model = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=TOKENS_A_GLOSS)
    encode = tokenizer.compile().encode
    ids = [encode(text).ids for text in texts]
    session = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model.onnx"))

    # Texts of one length make a batch that needs no padding.
    lengths = np.array([len(each) for each in ids])
    starts = np.cumsum(lengths) - lengths
    glosses = np.empty((len(ids), 384), np.float32)
    tokens = np.empty((lengths.sum(), 384), np.float32)
    for length in np.unique(lengths):
        same = np.flatnonzero(lengths == length)
        for rows in np.array_split(same, -(-len(same) // 64)):
            batch = np.array([ids[row] for row in rows], np.int64)
            inputs = {
                "input_ids": batch,
                "attention_mask": np.ones_like(batch),
                "token_type_ids": np.zeros_like(batch),
            }
            vectors = session.run(None, inputs)[0]
            glosses[rows] = _unit(vectors.mean(axis=1))
            tokens[starts[rows, None] + np.arange(length)] = _unit(vectors)
    return {"glosses": glosses, "tokens": tokens[:TOKEN_ROWS]}


def _mbert() -> dict[str, np.ndarray]:
    """The word-embedding table of multilingual BERT, as unit rows."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    path = hf_hub_download("google-bert/bert-base-multilingual-cased", "model.safetensors")
    with safe_open(path, "numpy") as weights:
        return {"mbert": _unit(weights.get_tensor("bert.embeddings.word_embeddings.weight"))}


def _fashion() -> dict[str, np.ndarray]:
    pixels = np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8, offset=16)
    return {"fashion": pixels.reshape(-1, 28 * 28)}
