"""Batches and negative items, drawn on the training device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ripplerec.kernels.csr import CSRPattern
from ripplerec.training.session import generator


def batches(n_rows: int, size: int, device: torch.device) -> Iterator[Tensor]:
    """Row numbers without end, reshuffled each epoch. An epoch's batches are of one size, ±1."""
    while True:
        order = torch.randperm(n_rows, generator=generator(), device=device)
        yield from order.tensor_split(max(-(-n_rows // size), 1))


class Negatives:
    """Draws, for each user, an item that is not in their row, uniformly and with no retries."""

    def __init__(self, taken: CSRPattern, n_items: int, device: torch.device) -> None:
        owners = taken.owners.astype(np.int64)
        # Before a row's j-th item lie (item - j) free ones. Rows are laid end to end.
        free_before = taken.indices - (np.arange(len(owners)) - taken.indptr[owners])
        self.keys = torch.as_tensor(owners * (n_items + 1) + free_before, device=device)
        self.starts = torch.tensor(taken.indptr[:-1], device=device)
        self.n_free = torch.as_tensor(n_items - taken.lengths, device=device)
        self.n_items = n_items

    def draw(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """An item for each int64 user, and whether it is real: one who has every item has none."""
        n_free = self.n_free[users]
        draws = torch.randint(2**62, users.shape, generator=generator(), device=users.device)
        rank = draws % n_free.clamp(min=1)
        place = torch.searchsorted(self.keys, users * (self.n_items + 1) + rank, right=True)
        return (rank + place - self.starts[users]).clamp(max=self.n_items - 1), n_free > 0


def edge_samples(likes: CSRPattern, at_most: int, rng: np.random.Generator) -> list[CSRPattern]:
    """Partition the likes at random into equal samples of up to `at_most` each."""
    count = -(-len(likes.indices) // at_most)
    if count <= 1:
        return [likes]
    sample_of = rng.permutation(np.arange(len(likes.indices), dtype=np.int32) % count)
    return [likes.keep(sample_of == sample) for sample in range(count)]
