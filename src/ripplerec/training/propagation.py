"""Sparse products with gradients, and light graph convolution on top of them.

They run on `embedding_bag`, which is several times faster than torch's sparse tensors.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ripplerec.kernels.csr import CSRMatrix


class _Bags(NamedTuple):
    indptr: Tensor
    indices: Tensor
    values: Tensor

    @staticmethod
    def of(matrix: CSRMatrix, device: torch.device) -> "_Bags":
        return _Bags(
            torch.tensor(matrix.indptr, dtype=torch.int32, device=device),
            torch.tensor(matrix.indices, device=device),
            torch.tensor(matrix.values, device=device),
        )

    def times(self, dense: Tensor) -> Tensor:
        # Detached, since `embedding_bag` otherwise prepares a backward pass of its own.
        return embedding_bag(
            self.indices,
            dense.detach().contiguous(),
            self.indptr,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


class Matrix(NamedTuple):
    """A constant sparse matrix on a device. `matrix @ dense` has a gradient."""

    rows: _Bags
    columns: _Bags

    @staticmethod
    def of(matrix: CSRMatrix, n_columns: int, device: torch.device) -> "Matrix":
        return Matrix(_Bags.of(matrix, device), _Bags.of(matrix.transposed(n_columns), device))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(self, dense)


def propagate(graph: Matrix, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
    """Equation 2: each node's next layer, from a users × items graph that holds the weights."""
    return graph.rows.times(items), graph.columns.times(users)


def layer_sums(graph: Matrix, users: Tensor, items: Tensor, layers: int) -> tuple[Tensor, Tensor]:
    """Equation 3 with ρ = 1: the sum of layers 0 to `layers`, for users and for items."""
    return _LayerSums.apply(graph, layers, users, items)


def _horner(graph: Matrix, layers: int, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
    """x + A(x + A(x + ...)), which needs no room for the layers themselves."""
    user_sums, item_sums = users, items
    for _ in range(layers):
        user_sums, item_sums = propagate(graph, user_sums, item_sums)
        user_sums += users
        item_sums += items
    return user_sums, item_sums


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Matrix, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix.rows.times(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix.columns.times(gradient)


class _LayerSums(torch.autograd.Function):
    """The map is linear and symmetric, so its backward pass is the map itself."""

    @staticmethod
    def forward(
        context: Any, graph: Matrix, layers: int, users: Tensor, items: Tensor
    ) -> tuple[Tensor, Tensor]:
        context.graph, context.layers = graph, layers
        return _horner(graph, layers, users, items)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *_horner(context.graph, context.layers, *gradients)
