"""Ranking losses over user and item vectors. Each draws its own batches, on the device."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.training.propagation import Matrix
from ripplerec.training.sampling import Negatives, batches
from ripplerec.training.session import generator
from ripplerec.training.vectors import gather, unit

GROUP = 128  # users who share their negatives, which makes scoring them a matrix product
NEGATIVES = 512
GROUPS_AT_ONCE = 16
MASK_PENALTY = 20.0  # subtracted from a logit to remove it from the softmax
POPULARITY_POWER = 0.4  # A negative counts in proportion to its degree to this power,
ACTIVITY_POWER = 0.5  # and a user in proportion to their degree to this one.


class Triples:
    """Batches of a user, an item that they like, and one that they do not."""

    def __init__(self, likes: CSRPattern, n_items: int, size: int, device: torch.device) -> None:
        self.users = torch.tensor(likes.owners, device=device)
        self.items = torch.tensor(likes.indices, device=device)
        self.negatives = Negatives(likes, n_items, device)
        self.batches = batches(len(likes.indices), size, device)

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """The users, their liked and other items as two rows, and which triples are real."""
        rows = next(self.batches)
        users = self.users[rows].long()
        others, real = self.negatives.draw(users)
        return users, torch.stack([self.items[rows].long(), others]), real


def bpr_loss(users: Tensor, liked: Tensor, others: Tensor) -> Tensor:
    """The first term of the LGCNHS paper's Equation 5, for each triple of vectors."""
    return softplus((users * (others - liked)).sum(1))


class SampledSoftmax:
    """The sampled softmax loss, over the cosines of user and item vectors.

    A user's likes share one denominator, and their numerators add up to one sparse product.
    So a step learns from every like of its users, for the price of one row of negatives each.
    """

    def __init__(
        self,
        likes: CSRPattern,
        item_degrees: Array,
        size: int,
        temperature: float,
        device: torch.device,
    ) -> None:
        degrees = torch.tensor(likes.lengths, dtype=torch.float32, device=device)
        popularity = torch.tensor(item_degrees, device=device)
        self.users, self.items = degrees.nonzero().squeeze(1), popularity.nonzero().squeeze(1)
        self.user_weights = degrees**ACTIVITY_POWER
        self.item_offsets = popularity.log() * POPULARITY_POWER
        self.likers = torch.tensor(likes.owners, device=device)
        means = likes.weighted(1 / likes.lengths[likes.owners])
        self.means = Matrix.of(means, len(item_degrees), device)
        self.batches = batches(len(self.users), size, device)
        self.temperature = temperature

    def __call__(self, users: Tensor, items: Tensor) -> Tensor:
        batch = self.users[next(self.batches)]
        order = torch.randperm(len(self.items), generator=generator(), device=batch.device)
        shuffled = self.items[order]
        n_groups, width = -(-len(batch) // GROUP), min(NEGATIVES, len(shuffled))
        groups, negatives = _tiled(batch, n_groups, GROUP), _tiled(shuffled, n_groups, width)

        users, items = unit(gather(users, groups), 1 / self.temperature), unit(items)
        liked = (users * gather(self.means @ items, groups)).sum(2)
        weights = self.user_weights[groups]
        weights.view(-1)[len(batch) :] = 0  # These only fill up the last group.
        own = self._own_likes(batch, shuffled, width)
        others = _Denominators.apply(users, items, weights, negatives, self.item_offsets, own)
        return (others - (liked * weights).sum()) / weights.sum()

    def _own_likes(self, batch: Tensor, shuffled: Tensor, width: int) -> Tensor:
        """The flat indices of the logits whose sampled negative is an item that the user likes."""
        rows = _places(batch, len(self.user_weights)).index_select(0, self.likers)
        places = _places(shuffled, len(self.item_offsets)).index_select(0, self.means.rows.indices)
        columns = (places - rows // GROUP * width) % len(shuffled)
        dealt = ((columns < width) & (rows >= 0)).nonzero().squeeze(1)
        return rows[dealt].long() * width + columns[dealt]


class _Denominators(torch.autograd.Function):
    """Σ weight × ln Σ exp(user · negative + offset), without the users' own likes.

    The gradient is found along with the sum, a few groups at a time, so the logits never leave
    the processor's cache. A GPU takes all groups at once.
    """

    @staticmethod
    def forward(
        context: Any, users: Tensor, items: Tensor, weights: Tensor,
        negatives: Tensor, offsets: Tensor, own: Tensor,
    ) -> Tensor:  # fmt: skip
        size = GROUPS_AT_ONCE if users.is_cpu else len(users)
        cells = size * users.shape[1] * negatives.shape[1]
        parts = own // cells
        counts = parts.bincount(minlength=-(-len(users) // size)).tolist()
        of_users, of_items = torch.empty_like(users), torch.zeros_like(items)
        totals = torch.empty_like(weights)
        for number, places in enumerate((own % cells)[parts.argsort()].split(counts)):
            some = slice(number * size, (number + 1) * size)
            others = gather(items, negatives[some])
            logits = torch.baddbmm(offsets[negatives[some]].unsqueeze(1), users[some], others.mT)
            logits.view(-1)[places] -= MASK_PENALTY
            totals[some] = logits.exp_().sum(2)
            scales = (weights[some] / totals[some]).unsqueeze(2)
            of_users[some] = logits @ others * scales
            pulls = logits.mT @ (users[some] * scales)
            of_items.index_add_(0, negatives[some].flatten(), pulls.flatten(0, 1))
        context.save_for_backward(of_users, of_items)
        return (totals.log() * weights).sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *(part * gradient for part in context.saved_tensors), None, None, None, None


def _tiled(values: Tensor, n_rows: int, width: int) -> Tensor:
    """The values laid out in rows, starting over whenever they run out."""
    return values[torch.arange(n_rows * width, device=values.device) % len(values)].view(-1, width)


def _places(values: Tensor, count: int) -> Tensor:
    """Where each of `range(count)` stands among the distinct values, or -1."""
    places = torch.full((count,), -1, dtype=torch.int32, device=values.device)
    places[values] = torch.arange(len(values), dtype=torch.int32, device=values.device)
    return places
