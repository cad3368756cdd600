"""Signals that compare dense vectors, and the truncated SVD that makes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ripplerec.kernels.rows import Array, Rows
from ripplerec.kernels.signals import factor_sums, factor_terms
from ripplerec.models.blend.signal import Reading, Signal, Terms
from ripplerec.models.spreading import degree_power

POWER_STEPS = 3


@dataclass(frozen=True, eq=False)
class Factors(Signal):
    """The dot product of an item's vector with the sum of the history's, at several ranks."""

    share = 0.0  # Finding the best would take a pass over the whole catalogue.

    topic: str
    sources: Array  # items × size
    targets: Array
    bands: Array  # 0, then the ranks
    ways: tuple[str, ...]

    def values(self, reading: Reading, pairs: Rows) -> Array:
        return factor_sums(*self._arguments(reading, pairs))

    def add_terms(self, reading: Reading, pairs: Rows, slopes: Array, terms: Terms) -> None:
        factor_terms(*self._arguments(reading, pairs), slopes, *terms)

    def _arguments(self, reading: Reading, pairs: Rows) -> tuple[Array, ...]:
        weights = reading.weight_table(self.ways)
        return *reading.likes, weights, self.sources, self.targets, self.bands, *pairs


def spectral(
    likes: Rows,
    n_items: int,
    ranks: tuple[int, ...],
    ways: tuple[str, ...],
    rng: np.random.Generator,
) -> Factors:
    """The smoothest directions of the normalised graph: what LightGCN's layers bring out."""
    degrees = np.bincount(likes.indices, minlength=n_items)
    scales = degree_power(degrees + 2, 0.5)
    graph = likes.weighted(degree_power(likes.lengths, 0.5)[likes.owners] * scales[likes.indices])
    vectors, _ = right_singular(graph.to_scipy(n_items), ranks[-1], rng)
    scales = scales[:, None]
    return Factors("taste factors", vectors * scales, vectors / scales, np.array([0, *ranks]), ways)


def right_singular(matrix: Any, rank: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A sparse matrix's leading right singular vectors and values, by randomised power steps.

    Vectors beyond the matrix's own rank are zero.
    """
    transposed = matrix.T.tocsr()
    basis = transposed @ rng.standard_normal((matrix.shape[0], rank + 16), np.float32)
    for _ in range(POWER_STEPS):
        basis = transposed @ (matrix @ basis)
    for _ in range(2):  # The second pass mends the first one's rounding.
        strengths, axes = _principal_axes(basis)
        basis = basis @ (axes / np.where(strengths > 1e-3 * strengths[0], strengths, np.inf))
    strengths, axes = _principal_axes(matrix @ basis)
    return basis @ axes[:, :rank], strengths[:rank]


def _principal_axes(table: Array) -> tuple[Array, Array]:
    squares, axes = np.linalg.eigh((table.T @ table).astype(np.float64))
    return np.sqrt(squares[::-1].clip(0)).astype(np.float32), axes[:, ::-1].astype(np.float32)
