"""Projects patches of real photographs beside scikit-learn, searches and audits: `make demo`."""

import statistics
import time

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection

import jlsketch as jl

K = 512

photos = [photo.mean(axis=2, dtype=np.float32) for photo in load_sample_images().images]
patches = [
    extract_patches_2d(photo, (64, 64), max_patches=4096, random_state=0) for photo in photos
]
X = np.concatenate(patches).reshape(-1, 64 * 64)
sample = np.random.default_rng(0).choice(len(X), 500, replace=False)
before = pdist(X[sample], "sqeuclidean")


def measure(transform):
    """The median seconds of a call, and the distortion of each pair in the sample."""
    time.sleep(0.2)  # until the previous contender's threads are asleep
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        Y = transform(X)
        seconds.append(time.perf_counter() - start)
    after = pdist(Y[sample], "sqeuclidean")
    return statistics.median(seconds), np.abs(after[before > 0] / before[before > 0] - 1)


p = jl.SRHT(X.shape[1], K, seed=7)
contenders = {
    "jlsketch SRHT": p,
    "scikit-learn Gaussian": GaussianRandomProjection(K, random_state=7).fit(X),
    "scikit-learn sparse": SparseRandomProjection(K, random_state=7).fit(X),
}
info = jl.info()
print(f"\n{len(X):,} patches of 64 x 64 pixels -> {K} ({info['isa']}, {info['threads']} threads)")
print(f"Distortion is that of squared distances, over {len(before):,} pairs.\n")
print(f"{'':22}{'transform':>12}{'':8}{'RMS distortion':>16}{'worst':>8}")
results = {name: measure(contender.transform) for name, contender in contenders.items()}
for name, (seconds, errors) in results.items():
    ratio, rms = seconds / results["jlsketch SRHT"][0], np.sqrt(np.mean(errors**2))
    print(f"{name:22}{1e3 * seconds:9.1f} ms{ratio:7.1f}x{rms:16.3f}{errors.max():8.3f}")

queries, corpus = X[sample], np.delete(X, sample, axis=0)
index = jl.Index(corpus)
print(f"\nThe 10 nearest of {len(corpus):,} patches, for {len(queries)} others\n")
print(f"{'':22}{'a query':>12}{'bytes a row':>14}{'recall':>10}")
for name, recall, size in [
    ("exact search", 1, corpus.nbytes),
    ("jlsketch Index", 0.99, index.nbytes),
]:
    start = time.perf_counter()
    distances = index.search(queries, 10, recall=recall)[1]
    microseconds = 1e6 * (time.perf_counter() - start) / len(queries)
    if recall == 1:
        tenth = distances[:, -1:]
    found = np.mean(distances <= tenth)
    print(f"{name:22}{microseconds:9.0f} µs{size / len(corpus):14,.0f}{found:10.3f}")

print(f"\n{jl.audit(X, p)}")
tuning = jl.tune(X, 500, recall=0.95, top=10)
tuning.to_html("demo-report.html")
print(f"\n{tuning}\n\nThe full report is in demo-report.html")
