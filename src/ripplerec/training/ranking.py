"""Ranking from vectors during training, on the device that holds them."""

import torch
from torch import Tensor

from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.factors import Factors
from ripplerec.kernels.topk import ItemFilter, Ranking

BLOCK_CELLS = 2**26


def top_items(users: Tensor, items: Tensor, n: int, excluded: CSRPattern) -> Ranking:
    """Each user's n best items by dot product."""
    if users.is_cpu:  # The kernel is several times faster than torch here.
        return Factors(items.numpy()).top(
            users.numpy(), n, ItemFilter.excluding(excluded, len(items))
        )
    return torch_top(users, items, n, excluded)


def torch_top(users: Tensor, items: Tensor, n: int, excluded: CSRPattern) -> Ranking:
    """`top_items` on any device. Only the finished lists leave it."""
    ranking = Ranking.empty(len(users), n)
    n, block = min(n, len(items)), max(BLOCK_CELLS // len(items), 1)
    for start in range(0, len(users), block):
        rows = slice(start, start + block)
        scores, barred = users[rows] @ items.T, excluded.take(rows)
        places = [torch.tensor(at, device=users.device) for at in (barred.owners, barred.indices)]
        scores[places[0], places[1]] = -torch.inf
        best, chosen = scores.topk(n)
        allowed = best.isfinite()
        ranking.items[rows, :n] = chosen.where(allowed, -1).cpu().numpy()
        ranking.scores[rows, :n] = best.where(allowed, 0).cpu().numpy()
    return ranking
