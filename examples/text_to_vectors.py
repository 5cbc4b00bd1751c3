"""From documents to short dense vectors, with no vocabulary and no stored matrix.

python examples/text_to_vectors.py [documents.jsonl.gz, one {"text": ...} a line]
"""

import gzip
import json
import re
import sys

import numpy as np

import jlsketch as jl

texts = [
    "how do I reset the password of my account",
    "what is the weather like in Lisbon tomorrow",
    "I forgot my account password, can I reset it",
    "book a table for two at eight",
]
if sys.argv[1:]:
    with gzip.open(sys.argv[1]) as lines:
        texts = [json.loads(line)["text"] for line in lines]

counts = jl.hash_tokens(re.findall(r"\w+", text.lower()) for text in texts)
p = jl.SparseJL(counts.shape[1], 256, seed=7)
vectors = p.transform(counts)
print(f"{len(texts)} documents -> {vectors.shape[1]} dimensions, by {p.spec}")

lengths = np.maximum(np.linalg.norm(vectors, axis=1), 1e-30)
similarity = vectors[1:] @ vectors[0] / (lengths[1:] * lengths[0])
print(f"Closest to {texts[0][:70]!r}:\n           {texts[1 + similarity.argmax()][:70]!r}")
