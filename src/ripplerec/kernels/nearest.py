"""Nearest neighbours among item vectors, by cosine.

A search only nominates items. Their scores are then computed in one way, so that a pair's score
does not depend on how it was found.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ripplerec.errors import require_extra
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.factors import Factors
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking, dense_top, listed_top

EXACT_PAIRS = 2**30  # queries × items, up to which all are compared
EXACT_ITEMS = 8192  # An index of fewer saves nothing, however many queries there are.
BLOCK_CELLS = 2**23
PROBES = 48  # clusters that are searched for each query
SPARE = 64  # The index's distances are rough, so it nominates twice the need, and this many more.
CODES = 96  # of 4 bits, for each vector
SAMPLE = 40  # vectors for each cluster, to train on


class VectorIndex:
    """Items' float32 vectors of length 1. An item whose row is all zeros has no neighbours."""

    def __init__(self, vectors: Array) -> None:
        self.vectors = vectors
        self._indexed: tuple[Array, Any] | None = None  # some items, and FAISS's index of them

    @cached_property
    def has_vector(self) -> Array:
        return np.asarray(self.vectors.any(axis=1))

    def neighbors(self, n: int) -> Ranking:
        """The n items most like each one, apart from itself."""
        n_items = len(self.vectors)
        itself = CSRPattern(np.arange(n_items + 1), np.arange(n_items, dtype=np.int32))
        return self.top(self.vectors, n, ItemFilter.excluding(itself, n_items))

    @blas_threads(1)
    def top(self, queries: Array, n: int, item_filter: ItemFilter) -> Ranking:
        """The n allowed items nearest to each query: exactly, unless the work is too large."""
        boost = item_filter.boost * self.has_vector
        items = np.flatnonzero(boost).astype(np.int32)
        if not (n and len(items) and len(queries)):
            return Ranking.empty(len(queries), n)
        depth = min(n + int(item_filter.excluded.lengths.max()), len(items))
        is_exact = len(items) <= EXACT_ITEMS or len(queries) * len(items) <= EXACT_PAIRS
        if not is_exact:
            index, block = self._index_of(items), 1024
        else:
            if 2 * len(items) > len(boost):  # Copying the allowed ones would not pay.
                items = np.arange(len(boost), dtype=np.int32)
            table = self.vectors if len(items) == len(boost) else self.vectors[items]
            weights, block = boost[items], min(BLOCK_CELLS // len(items) + 1, 1024)

        def rank(start: int, stop: int) -> Ranking:
            some = queries[start:stop]
            if is_exact:
                allowed = ItemFilter(weights, CSRPattern.empty(len(some)))
                places = dense_top(some @ table.T, depth, allowed).items
            else:
                with _serial_faiss():
                    places = index.search(some, 2 * depth + SPARE)[1]
            is_real = (places >= 0) & some.any(axis=1, keepdims=True)
            pairs = CSRPattern.from_padded(np.where(is_real, items[places], -1))
            barred = item_filter.excluded.take(slice(start, stop))
            pairs = pairs.keep(barred.find(pairs.owners, pairs.indices) < 0)
            return listed_top(pairs.weighted(Factors(self.vectors).at(some, pairs)), n, boost)

        return Ranking.stack(in_blocks(rank, len(queries), block))

    def _index_of(self, items: Array) -> Any:
        """An index holds only the allowed items, so that a narrow filter still fills its lists."""
        indexed = self._indexed
        if indexed is None or not np.array_equal(indexed[0], items):
            indexed = self._indexed = items, _inverted_file(self.vectors, items)
        return indexed[1]


def _inverted_file(vectors: Array, items: Array) -> Any:
    """These items in clusters, each as a short code. Unlike a graph, it is quick to build."""
    require_extra("embed", "faiss", purpose=f"Comparing the vectors of {len(items):,} items")
    with _serial_faiss() as faiss:
        width, n_clusters = vectors.shape[1], int(min(2 * len(items) ** 0.5, len(items) / SAMPLE))
        n_codes = min(CODES, width)
        padded = -(-width // n_codes) * n_codes
        recipe = f"Pad{padded},IVF{n_clusters},PQ{n_codes}x4fs"
        index = faiss.index_factory(width, recipe)
        faiss.extract_index_ivf(index).nprobe = PROBES
        sample = np.random.default_rng(0).permutation(items)[: SAMPLE * n_clusters]
        index.train(vectors[sample])
        for start in range(0, len(items), 65_536):
            index.add(vectors[items[start : start + 65_536]])
    return index


@contextmanager
def _serial_faiss() -> Iterator[Any]:
    """FAISS on the calling thread alone, since its rounding depends on its thread count."""
    import faiss

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)
