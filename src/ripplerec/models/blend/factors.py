"""Signals that compare dense vectors, and the truncated SVD that makes them."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.dense import gram, product, sum_rows
from ripplerec.kernels.signals import closeness_sums, factor_sums, factor_terms
from ripplerec.kernels.threads import in_blocks
from ripplerec.models.blend.item_features import ItemFeatures
from ripplerec.models.blend.signal import QueryContext, Signal, Terms
from ripplerec.models.neighbors import thinned
from ripplerec.models.spreading import degree_power

FACTORS = "taste factors"
POWER_STEPS, OVERSAMPLE = 3, 16
COLUMNS = 112  # are iterated at a time, which then fit the processor's cache
CLOSENESS_RANK = 64


@dataclass(frozen=True, eq=False)
class ProfileSimilarity(Signal, tag="signal.profile"):
    """The dot product of an item's vector with the sum of the history's, at several ranks."""

    share = 0.0  # Finding the best would take a pass over the whole catalogue.

    topic: str
    vectors: Array  # items × size
    gains: Array  # a factor on each item's products
    bands: Array  # 0, then the ranks
    ways: tuple[str, ...]
    # With `quantised` vectors, the factor on each. `gains` include it.
    scales: Array | None = field(default=None, kw_only=True)

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        weights = self._weights(context)
        sums = factor_sums(*context.likes, weights, self.vectors, self.bands, *pairs)
        return sums * self.gains[pairs.indices]

    def add_terms(
        self, context: QueryContext, pairs: CSRPattern, values: Array, slopes: Array, terms: Terms
    ) -> None:
        weights, slopes = self._weights(context), slopes * self.gains[pairs.indices]
        factor_terms(*context.likes, weights, self.vectors, self.bands, *pairs, slopes, *terms)

    def _weights(self, context: QueryContext) -> Array:
        weights = context.weight_table(self.ways)
        return (
            weights if self.scales is None else weights * self.scales[context.likes.indices, None]
        )


@dataclass(frozen=True, eq=False)
class SVDFactors(ProfileSimilarity, tag="signal.svd"):
    """Also how many of the history's items lie close to the item. A sum blurs separate tastes."""

    units: Array  # 1 / each vector's length in its first `size` dimensions
    size: int

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        # The sums go first, as they fetch the vectors ahead.
        sums, history = super().values(context, pairs), thinned(context.likes)
        close = closeness_sums(*history, self.vectors, self.size, self.units, *pairs)
        return np.concatenate([sums, close])


def spectral(
    data: Dataset, ranks: tuple[int, ...], ways: tuple[str, ...], rng: np.random.Generator
) -> tuple[SVDFactors, ItemFeatures]:
    """The smoothest directions of the normalised graph: what LightGCN's layers bring out.

    Also how well each rank represents an item, which lets the ranker read products as cosines.
    """
    likes, degrees = data.histories.likes.rows, data.item_degrees + 2
    unit, bands = degree_power(degrees, 0.5), np.array([0, *ranks])
    graph = likes.weighted(degree_power(likes.lengths, 0.5)[likes.owners] * unit[likes.indices])
    exact, _ = right_singular(graph, data.n_items, ranks[-1], rng)
    squares = [np.einsum("ij,ij->i", exact[:, a:b], exact[:, a:b]) for a, b in pairwise(bands)]
    lengths = np.log(np.cumsum(squares, axis=0) + np.float32(1e-6))
    (vectors, scales), size = quantised(exact), min(ranks[-1], CLOSENESS_RANK)
    units = 1 / (np.linalg.norm(vectors[:, :size].astype(np.float32), axis=1) + np.float32(1e-9))
    scales *= unit
    return (
        SVDFactors(FACTORS, vectors, degrees * scales, bands, ways, units, size, scales=scales),
        ItemFeatures(FACTORS, lengths, share=0),
    )


def quantised(vectors: Array) -> tuple[Array, Array]:
    """The vectors as int8, and the factor on each. Reading them is most of a product's time."""
    scales = np.maximum(vectors.max(axis=1), -vectors.min(axis=1)) / 127 + np.float32(1e-12)
    small = np.empty(vectors.shape, np.int8)

    def block(start: int, stop: int) -> None:
        small[start:stop] = np.rint(vectors[start:stop] / scales[start:stop, None])

    in_blocks(block, len(vectors))
    return small, scales


@blas_threads(1)
def right_singular(
    matrix: CSRMatrix, width: int, rank: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A sparse matrix's leading right singular vectors and values, by randomised power steps.

    Vectors beyond the matrix's own rank are zero.
    """
    transposed, size = matrix.transposed(width), rank + OVERSAMPLE
    left, right = (np.empty((n, size), np.float32) for n in (matrix.rows.n_rows, width))
    streams = rng.spawn(size // COLUMNS + 1)

    def iterate(first: int, last: int) -> None:
        basis = streams[first // COLUMNS].random((width, last - first), np.float32)
        basis -= 0.5
        for _ in range(POWER_STEPS):
            basis = sum_rows(transposed, image := sum_rows(matrix, basis))
        left[:, first:last], right[:, first:last] = image, basis

    in_blocks(iterate, size, COLUMNS)
    # `right` is the transpose times `left`, so what makes `left` orthonormal applies to both.
    lengths, axes = _principal_axes(gram(left))
    whitening = axes * _inverses(lengths)
    strengths, axes = _principal_axes(whitening.T @ gram(right) @ whitening)
    rotation = (whitening @ axes * _inverses(strengths))[:, :rank]
    vectors = product(right, rotation.astype(np.float32), out=right[:, :rank])
    return vectors, strengths[:rank].astype(np.float32)


def _principal_axes(products: Array) -> tuple[Array, Array]:
    squares, axes = np.linalg.eigh(products)
    return np.sqrt(squares[::-1].clip(0)), axes[:, ::-1]


def _inverses(lengths: Array) -> Array:
    """Zero for a direction so short that it is lost in rounding."""
    return 1 / np.where(lengths > 1e-3 * lengths[0], lengths, np.inf)
