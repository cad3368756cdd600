"""Signals that compare dense vectors, and the truncated SVD that makes them."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.dense import gram, product, sum_rows
from ripplerec.kernels.signals import closeness_sums, factor_sums, factor_terms
from ripplerec.models.blend.item_features import ItemFeatures
from ripplerec.models.blend.signal import QueryContext, Signal, Terms
from ripplerec.models.neighbors import thinned
from ripplerec.models.spreading import degree_power

POWER_STEPS = 3
CLOSENESS_RANK = 128


@dataclass(frozen=True, eq=False)
class ProfileSimilarity(Signal, tag="signal.profile"):
    """The dot product of an item's vector with the sum of the history's, at several ranks."""

    share = 0.0  # Finding the best would take a pass over the whole catalogue.

    topic: str
    vectors: Array  # items × size
    gains: Array  # a factor on each item's products
    bands: Array  # 0, then the ranks
    ways: tuple[str, ...]

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        weights = context.weight_table(self.ways)
        sums = factor_sums(*context.likes, weights, self.vectors, self.bands, *pairs)
        return sums * self.gains[pairs.indices]

    def add_terms(
        self, context: QueryContext, pairs: CSRPattern, slopes: Array, terms: Terms
    ) -> None:
        weights, slopes = context.weight_table(self.ways), slopes * self.gains[pairs.indices]
        factor_terms(*context.likes, weights, self.vectors, self.bands, *pairs, slopes, *terms)


@dataclass(frozen=True, eq=False)
class SVDFactors(ProfileSimilarity, tag="signal.svd"):
    """Also how many of the history's items lie close to the item. A sum blurs separate tastes."""

    units: Array  # 1 / each vector's length in its first `size` dimensions
    size: int

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        history = thinned(context.likes)
        close = closeness_sums(*history, self.vectors, self.size, self.units, *pairs)
        return np.vstack([super().values(context, pairs), close])


def spectral(
    data: Dataset, ranks: tuple[int, ...], ways: tuple[str, ...], rng: np.random.Generator
) -> SVDFactors:
    """The smoothest directions of the normalised graph: what LightGCN's layers bring out."""
    likes, degrees = data.histories.likes.rows, data.item_degrees + 2
    scales = degree_power(degrees, 0.5)
    graph = likes.weighted(degree_power(likes.lengths, 0.5)[likes.owners] * scales[likes.indices])
    vectors, _ = right_singular(graph, data.n_items, ranks[-1], rng)
    vectors *= scales[:, None]
    size = min(ranks[-1], CLOSENESS_RANK)
    units = 1 / (np.linalg.norm(vectors[:, :size], axis=1) + np.float32(1e-9))
    return SVDFactors("taste factors", vectors, degrees, np.array([0, *ranks]), ways, units, size)


def factor_lengths(factors: SVDFactors) -> ItemFeatures:
    """How well each rank represents an item, which lets the ranker read products as cosines."""
    squares = np.add.reduceat(np.square(factors.vectors), factors.bands[:-1], axis=1)
    shares = squares.cumsum(axis=1).T * factors.gains
    return ItemFeatures("factor lengths", np.log(shares + np.float32(1e-6)), share=0)


@blas_threads(1)
def right_singular(
    matrix: CSRMatrix, width: int, rank: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A sparse matrix's leading right singular vectors and values, by randomised power steps.

    Vectors beyond the matrix's own rank are zero.
    """
    transposed = matrix.transposed(width)
    basis = sum_rows(transposed, rng.standard_normal((matrix.rows.n_rows, rank + 16), np.float32))
    for _ in range(POWER_STEPS):
        basis = sum_rows(transposed, sum_rows(matrix, basis))
    for _ in range(2):  # The second pass mends the first one's rounding.
        strengths, axes = _principal_axes(basis)
        basis = product(basis, axes / np.where(strengths > 1e-3 * strengths[0], strengths, np.inf))
    strengths, axes = _principal_axes(sum_rows(matrix, basis))
    return product(basis, axes[:, :rank]), strengths[:rank]


def _principal_axes(table: Array) -> tuple[Array, Array]:
    squares, axes = np.linalg.eigh(gram(table))
    return np.sqrt(squares[::-1].clip(0)).astype(np.float32), axes[:, ::-1].astype(np.float32)
