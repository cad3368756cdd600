"""Kernel ridge regression on an item's close neighbours, with the square of their likeness.

Squaring lets near twins, such as one product in another colour, outweigh many distant items.
"""

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.products import product_top
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.cold_start.meaning import Meaning
from ripplerec.models.neighbors import strongest_paths
from ripplerec.models.spreading import degree_power

RIDGE = 0.5
COMPANIONS = 10
SPREAD = 2  # companions that a sum takes in, for each of its own terms
BLOCK = 32  # targets


@blas_threads(1)
def local_ridge_weights(
    traits: CSRMatrix, meaning: Meaning | None, targets: Array, support: Array
) -> CSRMatrix:
    """Each target as a weighted sum of its row of `support`, which is padded with -1."""

    def solve(start: int, stop: int) -> Array:
        groups = np.column_stack([targets[start:stop], support[start:stop]])
        kernel = np.square(_cosines(traits, meaning, groups).clip(0))
        system = kernel[:, 1:, 1:] + np.float32(RIDGE) * np.eye(support.shape[1], dtype=np.float32)
        return np.linalg.solve(system, kernel[:, 1:, :1])[:, :, 0]

    weights = np.vstack(in_blocks(solve, len(targets), BLOCK))
    return CSRPattern.from_padded(support).weighted(weights[support >= 0])


def companions_of(data: Dataset) -> CSRMatrix:
    """For each item, the items that its users choose most, with shares that add up to 1 at most."""
    likes, unit = data.histories.likes.rows, degree_power(data.item_degrees + 3, 0.5)
    links = strongest_paths(likes, unit, degree_power(likes.lengths, 0.2), unit, COMPANIONS)
    owners = links.rows.owners
    return links.rows.weighted(links.values / (np.bincount(owners, links.values) + 0.1)[owners])


def spread(sums: CSRMatrix, companions: CSRMatrix, is_warm: Array) -> CSRMatrix:
    """Each term also passes its weight to its companions, which reaches users who own no twin."""
    n_items, most = len(is_warm), SPREAD * int(sums.rows.lengths.max(initial=0))
    warm = ItemFilter(is_warm.astype(np.float32), CSRPattern.empty(sums.rows.n_rows))
    passed = product_top(sums, companions, max(most, 1), warm).to_sparse()
    return CSRMatrix.from_scipy(sums.to_scipy(n_items) + passed.to_scipy(n_items))


def _cosines(traits: CSRMatrix, meaning: Meaning | None, groups: Array) -> Array:
    """Groups × members × members. Padding is like nothing."""
    products = np.array([_products(traits.take(group)) for group in groups.clip(0)])
    if meaning is not None:
        vectors = meaning.vectors[groups]
        products += np.float32(meaning.share) * (vectors @ vectors.mT - products)
    scales = (groups >= 0) / np.sqrt(products.diagonal(0, 1, 2) + np.float32(1e-9))
    return products * scales[:, :, None] * scales[:, None, :]


def _products(rows: CSRMatrix) -> Array:
    """`rows @ rows.T`, over only the columns that they use."""
    used, columns = np.unique(rows.indices, return_inverse=True)
    table = np.zeros((rows.rows.n_rows, len(used)), np.float32)
    table[rows.rows.owners, columns] = rows.values
    return table @ table.T
