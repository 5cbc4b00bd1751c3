"""Sign-bit hashing: the share of bits on which two rows differ estimates their angle over pi.

python examples/lsh.py [vectors.npy | vectors.npz with an array X]
"""

import sys

import numpy as np
from sklearn.datasets import load_digits

import jlsketch as jl

X = np.load(sys.argv[1]) if sys.argv[1:] else load_digits().data
if not isinstance(X, np.ndarray):
    with X as archive:
        X = archive["X"]
X = X.astype(np.float32)
X -= X.mean(axis=0)  # the hyperplanes pass through the origin, so put it amid the data
X /= np.linalg.norm(X, axis=1, keepdims=True)

queries, corpus = np.split(np.random.default_rng(0).permutation(X), [min(100, len(X) // 4)])
angles = np.arccos(np.clip(queries @ corpus.T, -1, 1))

for bits in (64, 256, 1024):
    p = jl.Gaussian(X.shape[1], bits, seed=0)
    query_codes, codes = (np.packbits(p.transform(rows) > 0, axis=1) for rows in (queries, corpus))
    hamming = np.array([np.bitwise_count(code ^ codes).sum(axis=1) for code in query_codes])
    error = np.degrees(np.abs(np.pi * hamming / bits - angles)).mean()
    found = (np.argsort(hamming)[:, :10] == angles.argmin(axis=1)[:, None]).any(axis=1).mean()
    print(f"{bits} bits: angles off by {error:.1f} degrees; nearest row in the top 10: {found:.0%}")
