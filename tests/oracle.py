"""docs/format.md in plain NumPy: slow, obvious, and independent of jlsketch."""

import math
from fractions import Fraction

import numpy as np

FAMILY_NUMBERS = {
    "gaussian": 1,
    "rademacher": 2,
    "achlioptas": 3,
    "sparsejl": 4,
    "countsketch": 4,
    "srht": 5,
    "fjlt": 6,
    "rotation": 7,
}
LOW = 0xFFFFFFFF


def philox(counter, key):
    c = [np.asarray(word, np.uint64) for word in np.broadcast_arrays(*counter)]
    k0, k1 = key
    for _ in range(10):
        first, second = c[0] * 0xD2511F53, c[2] * 0xCD9E8D57
        c = [second >> 32 ^ c[1] ^ k0, second & LOW, first >> 32 ^ c[3] ^ k1, first & LOW]
        k0, k1 = (k0 + 0x9E3779B9) & LOW, (k1 + 0xBB67AE85) & LOW
    return np.stack(c, axis=-1).astype("<u4")


def numbers(seed, tag, columns, count, width):
    """The first `count` numbers of `width` bits of each column's sequence."""
    columns = np.asarray(columns, np.uint64)[..., None]
    groups = np.arange(-(-count * width // 128), dtype=np.uint64)
    words = philox((columns & LOW, columns >> 32, groups, np.uint64(tag)), (seed & LOW, seed >> 32))
    words = words.reshape(*columns.shape[:-1], 4 * len(groups))
    if width == 1:
        return np.unpackbits(words.view(np.uint8), axis=-1, count=count, bitorder="little")
    return words.view(f"<u{width // 8}")[..., :count]


def places(size, draws):
    """One place out of `size` for each draw, and none twice."""
    order = np.arange(size)
    for i, u in enumerate(map(int, draws)):
        j = i + (u * (size - i) >> 64)
        order[[i, j]] = order[[j, i]]
    return order[: len(draws)]


def root(value, dtype):
    return np.dtype(dtype).type(1 / math.sqrt(value))


def hadamard(x):
    """Unscaled, along the last axis."""
    n, h = x.shape[-1], 1
    while h < n:
        pairs = x.reshape(*x.shape[:-1], n // (2 * h), 2, h)
        a, b = pairs[..., 0, :], pairs[..., 1, :]
        x = np.stack([a + b, a - b], axis=-2).reshape(x.shape)
        h *= 2
    return x


def fit(x, width, start=0):
    """The last axis cut or zero-padded to `width`, with x placed at `start`."""
    fitted = np.zeros((*x.shape[:-1], width), x.dtype)
    kept = x[..., : width - start]
    fitted[..., start : start + kept.shape[-1]] = kept
    return fitted


def fwht(x, n=None, axis=-1, norm="backward", order="natural"):
    x = np.moveaxis(x.astype(np.result_type(x.dtype, np.float32)), axis, -1)
    if x.dtype.kind == "c":
        y = fwht(x.real, n, -1, norm, order).astype(x.dtype)
        y.imag = fwht(x.imag, n, -1, norm, order)
        return np.moveaxis(y, -1, axis)
    n = n or x.shape[-1]
    y = hadamard(fit(x, n)) * root({"backward": 1, "ortho": n, "forward": n * n}[norm], x.dtype)
    if order != "natural":
        i = np.arange(n)
        i = i ^ i >> 1 if order == "sequency" else i
        bits = n.bit_length() - 1
        y = y[..., sum(((i >> b & 1) << (bits - 1 - b) for b in range(bits)), np.zeros(n, int))]
    return np.moveaxis(y, -1, axis)


def poly(x, *fractions):
    coefficients = [np.float32(top) / np.float32(bottom) for top, bottom in fractions]
    total = coefficients[-1]
    for c in coefficients[-2::-1]:
        total = total * x + c
    return total


def normal_pairs(a, b):
    u = (a >> 1 | 1).astype(np.float32)
    w = u.view(np.int32) - 0x3F3504F3
    m = ((w & 0x7FFFFF) + 0x3F3504F3).view(np.float32)
    s = (m - 1) / (m + 1)
    log = s * poly(s * s, (2, 1), (2, 3), (2, 5), (2, 7), (2, 9))
    radius = np.sqrt((31 - (w >> 23)).astype(np.float32) * float.fromhex("0x1.62E43p-1") - log)
    t = (b.view(np.int32) >> 7 | 1).astype(np.float32) * float.fromhex("0x1.921FB6p-25")
    sin = t * poly(t * t, (1, 1), (-1, 6), (1, 120), (-1, 5040), (1, 362880))
    cos = poly(t * t, (1, 1), (-1, 2), (1, 24), (-1, 720), (1, 40320))
    return radius * (cos - sin) * sign(b), radius * (cos + sin) * sign(b >> 1)


def sign(bits):
    return 1 - 2 * (bits & 1).astype(np.int8)


class Map:
    """The map that a spec names. Vectors lie along the last axis."""

    def __init__(self, spec):
        version, self.family, *fields = spec.split(" ")
        assert version == "jlsketch/1"
        values = dict(field.split("=") for field in fields)
        self.d, self.k = int(values["n_features"]), int(values["n_components"])
        self.seed = int(values["seed"])
        self.density = Fraction(values.get("density", 1))
        self.nonzeros = int(values.get("nonzeros", 1))
        self.rounds = int(values.get("rounds", 0))
        self.block = int(values.get("block_size", 0))

    def numbers(self, columns, count, width, purpose=0):
        tag = 256 * FAMILY_NUMBERS[self.family] + purpose
        return numbers(self.seed, tag, columns, count, width)

    def signs(self, columns, count, purpose=0):
        return sign(self.numbers(columns, count, 1, purpose))

    # Families drawn column by column

    def ternary(self, columns):
        """Columns of 0 and +-1, one a row, and the probability drawn."""
        n, m = self.density.as_integer_ratio()
        if 16 * n >= m:
            threshold = -(-(n << 31) // m)
            words = self.numbers(columns, self.k, 32)
            return (words >> 1 < threshold) * sign(words), threshold / 2**31
        empty = [((m - n) << 64) // m]
        for _ in range(31):
            empty.append(empty[-1] ** 2 >> 64)
        matrix = np.zeros((len(columns), self.k), np.int8)
        for column, draws in zip(matrix, self.numbers(columns, self.k + 1, 64), strict=True):
            row = 0
            for u in map(int, draws):
                chance = 2**64 - 1
                for b in reversed(range(32)):
                    if u & ~1 < (longer := chance * empty[b] >> 64):
                        chance, row = longer, row + 2**b
                if row >= self.k:
                    break
                column[row] = -1 if u & 1 else 1
                row += 1
        return matrix, n / m

    def placements(self, columns):
        """SparseJL's rows and signs, s to a column."""
        s = self.nonzeros
        sizes = np.array([self.k // s + (t < self.k % s) for t in range(s)])
        width = 16 if sizes[0] <= 2**8 else 32 if sizes[0] <= 2**24 else 64
        draws = self.numbers(columns, s, width)
        inside = (draws >> 1).astype(object) * sizes.astype(object) >> (width - 1)
        return np.cumsum(sizes) - sizes + inside.astype(np.int64), sign(draws)

    def columns(self, columns, dtype):
        """The given columns of the matrix, one a row."""
        if self.family == "gaussian":
            words = self.numbers(columns, self.k + self.k % 2, 32)
            z = np.stack(normal_pairs(words[:, 0::2].copy(), words[:, 1::2].copy()), axis=-1)
            return z.reshape(words.shape)[:, : self.k].astype(dtype) * root(self.k, dtype)
        if self.family == "rademacher":
            return self.signs(columns, self.k) * root(self.k, dtype)
        if self.family == "achlioptas":
            matrix, p = self.ternary(columns)
            return matrix * root(self.k * p, dtype)
        rows, signs = self.placements(columns)
        matrix = np.zeros((len(columns), self.k), dtype)
        np.put_along_axis(matrix, rows, signs * root(self.nonzeros, dtype), axis=1)
        return matrix

    def sparse_jl(self, x, features):
        """Adds the terms of `features`, in their order, as the format asks."""
        rows, signs = self.placements(features)
        y = np.zeros((*x.shape[:-1], self.k), x.dtype)
        for j in range(len(features)):
            y[..., rows[j]] += x[..., j, None] * (signs[j] * root(self.nonzeros, x.dtype))
        return y

    # Hadamard families

    def samples(self):
        return places(self.block, self.numbers(0, self.k, 64, purpose=9))

    def srht_round(self, x, done):
        shrink = done % 2 == 1 and done + 1 < self.rounds
        return hadamard(x) * (1 / self.block if shrink else 1)

    def srht_scale(self, dtype):
        return root(self.k if self.rounds % 2 else self.k * self.block, dtype)

    def sample_signs(self, block):
        return self.signs(block, self.k, purpose=8) if block else 1

    def srht(self, x, start):
        first, offset = divmod(start, self.block)
        blocks = -(-(offset + x.shape[-1]) // self.block)
        x = fit(x, blocks * self.block, offset)
        y = np.zeros((*x.shape[:-1], self.k), x.dtype)
        samples = self.samples()
        for b in range(blocks):
            part = x[..., b * self.block : (b + 1) * self.block]
            for p in range(self.rounds):
                part = self.srht_round(part * self.signs(first + b, self.block, p), p)
            y += part[..., samples] * self.sample_signs(first + b)
        return y * self.srht_scale(x.dtype)

    def srht_matrix(self, dtype):
        parts = []
        for b in range(-(-self.d // self.block)):
            part = np.zeros((self.k, self.block), dtype)
            part[np.arange(self.k), self.samples()] = self.sample_signs(b)
            for done, p in enumerate(reversed(range(self.rounds))):
                part = self.srht_round(part, done) * self.signs(b, self.block, p)
            parts.append(part)
        return np.hstack(parts)[:, : self.d] * self.srht_scale(dtype)

    def fjlt_matrix(self, dtype):
        width = max(256, 1 << (self.d - 1).bit_length())
        sparse, p = self.ternary(np.arange(width))
        mixed = hadamard(sparse.T.astype(dtype)) * self.signs(0, width, purpose=1)
        return mixed[:, : self.d] * root(self.k * width * p, dtype)

    def rotate(self, x):
        x = x.copy()
        d, t = self.d, 1 << (self.d.bit_length() - 1)
        for p in range(3 if d == t else 6):
            if p in (2, 4) and d != t:
                a, b = x[..., : d // 2], x[..., d - d // 2 :]
                a *= self.signs(0, d // 2, 5 + p // 2)
                a[...], b[...] = (a + b) * root(2, x.dtype), (a - b) * root(2, x.dtype)
            window = x[..., d - t :] if p % 2 else x[..., :t]
            window[...] = hadamard(window * self.signs(0, t, p)) * root(t, x.dtype)
        return x

    # Every family

    def matrix(self, dtype=np.float64):
        if self.family == "srht":
            return self.srht_matrix(dtype)
        if self.family == "fjlt":
            return self.fjlt_matrix(dtype)
        if self.family == "rotation":
            return self.rotate(np.eye(self.d, dtype=dtype)).T
        return self.columns(np.arange(self.d), dtype).T

    @property
    def pins_bits(self):
        return self.family in ("srht", "rotation", "sparsejl", "countsketch")

    def transform(self, x, start=0):
        """The very bits of the result where the format pins them, else a float64 product."""
        x = x.astype(np.result_type(x.dtype, np.float32))
        features = np.arange(start, start + x.shape[-1], dtype=np.uint64)
        if not len(features):
            return fit(x, self.k)
        if self.family == "srht":
            return self.srht(x, start)
        if self.family == "rotation":
            return self.rotate(fit(x, self.d, start))
        if self.pins_bits:
            return self.sparse_jl(x, features)
        if self.family == "fjlt":
            return x.astype(np.float64) @ self.matrix()[:, features].T
        return x.astype(np.float64) @ self.columns(features, np.float64)


def ordered_sum(terms):
    """Sums along the last axis: into 128 bytes of partial sums, which are then halved."""
    count = 128 // terms.itemsize
    sums = np.zeros((*terms.shape[:-1], count), terms.dtype)
    for first in range(0, terms.shape[-1], count):
        part = terms[..., first : first + count]
        sums[..., : part.shape[-1]] += part
    while count := count // 2:
        sums = sums[..., :count] + sums[..., count:]
    return sums[..., 0]


STEPS = {1: 1, 2: 0.996, 4: 0.335, 8: 0.0308}


def sum_by_words(terms):
    """Sums each 32 terms in order in float32, and then those sums in order in float64."""
    words = fit(terms, -(-len(terms) // 32) * 32).reshape(-1, 32)
    return np.cumsum(np.cumsum(words, axis=1, dtype="f4")[:, -1], dtype="f8")[-1]


class Quantizer:
    def __init__(self, d, seed, bits=1, m=None, centre=None):
        self.d, self.bits, self.m = d, bits, m or d
        self.centre = np.zeros(d) if centre is None else np.asarray(centre, np.float64)
        self.centre_norm = np.sqrt(ordered_sum(self.centre**2))
        self.rotation = Map(f"jlsketch/1 rotation n_features={d} n_components={d} seed={seed}")
        self.order = places(d, numbers(seed, 256 * 8, 0, self.m, 64))

    def rotate(self, x):
        return self.rotation.rotate(x)[..., self.order]

    def centred(self, x):
        """The row less the centre, in float32, as v times a power of two."""
        gap = x.astype(np.float64) - self.centre
        with np.errstate(over="ignore"):
            v = gap.astype(np.float32)
            if 2.0**-80 <= ordered_sum(v * v) <= 2.0**80 or not gap.any():
                return v, 0
        exponent = math.frexp(np.abs(gap).max())[1] - 1
        return np.ldexp(gap, -exponent).astype(np.float32), exponent

    def code(self, x):
        v, exponent = self.centred(x)
        norm = np.sqrt(ordered_sum(v * v))
        direction = self.centre / self.centre_norm if self.centre_norm else np.zeros(self.d)
        lean = ordered_sum(v * direction.astype(np.float32))

        r = self.rotate(v)
        inverse_step = np.float32(math.sqrt(self.d) / STEPS[self.bits]) / norm if norm else 0
        size = 2 * np.trunc(np.minimum(np.abs(r) * inverse_step, 2 ** (self.bits - 1) - 1)) + 1
        y = np.where(r < 0, -size, size)
        number = ((2**self.bits - 1 - y) // 2).astype(np.uint8)
        planes = [number >> shift & 1 for shift in reversed(range(self.bits))]

        length = np.sqrt(sum_by_words(size * size))
        alignment = min(1, sum_by_words(np.abs(r) * size) / (norm * length)) if norm else 0
        factors = [np.ldexp(norm, exponent), alignment, length, np.ldexp(lean, exponent)]
        packed = np.packbits(planes, axis=1, bitorder="little")
        return np.concatenate([packed.ravel(), np.array(factors, "<f4").view(np.uint8)])

    def encode(self, X):
        return np.array([self.code(x) for x in X])

    def unpack(self, codes):
        """y, and the four factors."""
        planes = codes[:, :-16].reshape(len(codes), self.bits, -1)
        signs = sign(np.unpackbits(planes, axis=2, count=self.m, bitorder="little"))
        y = 2.0 ** np.arange(self.bits)[::-1] @ signs
        return y, *codes[:, -16:].copy().view("<f4").astype(np.float64).T

    def decode(self, codes):
        y, norm, alignment, length, _ = self.unpack(codes)
        return (
            self.centre + (norm * alignment / length)[:, None] * y @ self.rotate(np.eye(self.d)).T
        )

    def estimate(self, queries, codes, metric):
        y, norm, alignment, length, lean = self.unpack(codes)
        s = queries.astype(np.float64) - self.centre
        factor = np.divide(norm, alignment * length, np.zeros_like(norm), where=alignment > 0)
        products = self.rotate(s) @ y.T * factor
        if metric == "inner_product":
            return products + lean * self.centre_norm + (queries @ self.centre)[:, None]
        return norm**2 + np.sum(s**2, axis=1, keepdims=True) - 2 * products
