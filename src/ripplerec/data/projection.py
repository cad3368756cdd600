"""The items' embeddings as one short vector each, which is what models learn from."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.embeddings import unit_rows
from ripplerec.data.relevance import HeldOutPairs
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.kernels.dense import gram, product
from ripplerec.kernels.nearest import VectorIndex
from ripplerec.saved import saved

SIZE = 128
NEIGHBORS = 50
SAMPLE = 10_000  # items that the axes are found from
BLOCK = 32_768
FAINT = 0.03  # A source that is less relevant than this adds more noise than it is worth.


@saved("projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """Each source of embeddings is centred and weighted, and all are cut to their principal axes.

    Centring matters: some models give every pair of items a cosine of 0.8 or more.
    """

    means: dict[str, Array]  # by source, as in `Dataset.embeddings`
    weights: dict[str, float]  # up to 1
    axes: Array  # the sources' sizes together × SIZE at most

    def encode(self, data: Dataset, items: Array) -> Array:
        """A row of length 1 for each of these items, or of zeros if it has no vector."""
        blocks = np.array_split(items, len(items) // BLOCK + 1)
        return np.vstack(
            [unit_rows(product(self._joined(data, some), self.axes)) for some in blocks]
        )

    def _joined(self, data: Dataset, items: Array) -> Array:
        parts = [
            _centred(data.embeddings[name].take(items), mean)
            * np.float32(self.weights[name] ** 0.5)
            for name, mean in self.means.items()
        ]
        return np.hstack(parts)


class Projected(NamedTuple):
    projection: Projection
    vectors: Array  # a row for each item
    neighbors: CSRMatrix  # each item's nearest, with their cosines


def projected(data: Dataset) -> Projected | None:
    """The embeddings that predict held-out likes, each weighted by how well it does.

    Every model that learns from embeddings starts here.
    """
    if data.embeddings and data not in _PROJECTED:
        _PROJECTED[data] = _fit(data)
    return _PROJECTED.get(data)


_PROJECTED: WeakKeyDictionary[Dataset, Projected | None] = WeakKeyDictionary()


@blas_threads(1)
def _fit(data: Dataset) -> Projected | None:
    items, pairs = np.arange(data.n_items), HeldOutPairs.of(data)
    given = {name.lower() for name in data.options.features}
    means, effects, samples = {}, {}, []
    for name, source in data.embeddings.items():
        held = np.flatnonzero(source.fitted.any(axis=1))
        if len(held) < 2:
            continue
        samples.append(np.random.default_rng(0).permutation(held)[:SAMPLE])
        means[name] = source.take(samples[-1]).mean(axis=0)
        if pairs is None or given & {name.lower(), "all"}:
            effects[name] = np.inf
        else:
            effects[name] = pairs.dense_relevance(_centred(source.take(pairs.items), means[name]))
    best = max((effect for effect in effects.values() if effect < np.inf), default=0) or 1
    if not (weights := {name: min(e / best, 1.0) for name, e in effects.items() if e >= FAINT}):
        return None
    draft = Projection({name: means[name] for name in weights}, weights, np.empty(0))
    axes = _principal_axes(draft._joined(data, np.unique(np.concatenate(samples))))
    projection = Projection(draft.means, weights, axes)
    vectors = projection.encode(data, items)
    return Projected(projection, vectors, VectorIndex(vectors).neighbors(NEIGHBORS).to_sparse())


def _centred(rows: Array, mean: Array) -> Array:
    return unit_rows((rows - mean) * rows.any(axis=1, keepdims=True))


def _principal_axes(rows: Array) -> Array:
    """By randomised power steps, since a vector may have thousands of numbers."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], SIZE + 32), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ product(rows, basis))[0]
    turn = np.linalg.eigh(gram(product(rows, basis)))[1][:, ::-1]
    return np.ascontiguousarray(basis @ turn[:, :SIZE], np.float32)
