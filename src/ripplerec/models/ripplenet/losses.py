"""The terms of Equation 19."""

import torch
from torch import Tensor
from torch.nn import functional

from ripplerec.models.ripplenet.network import Network, Space
from ripplerec.models.ripplenet.sets import EMPTY, RippleSets
from ripplerec.training.vectors import unit


def click_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean cross-entropy."""
    total = functional.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")
    return total / weights.sum()


def sampled_triples(space: Space, sets: RippleSets, hops: int) -> tuple[Tensor, Tensor, Tensor]:
    """One triple from each hop in the graph, for each set: keys, tails, and whether it is real."""
    size = sets.origins.shape[2]
    slots = slice(-hops * size, None, size)
    return space.keys[:, slots], space.tails[:, slots], sets.origins[:, -hops:, 0] != EMPTY


def reconstruction_loss(keys: Tensor, tails: Tensor, real: Tensor) -> Tensor:
    """‖I − EᵀRE‖² on a sample: 1 for each triple, and 0 with another set's tail in its place."""
    true, false = ((keys * t).sum(-1) for t in (tails, tails.roll(1, 0)))
    return (((1 - true).square() + false.square()) * real).mean()


def translation_loss(keys: Tensor, tails: Tensor, real: Tensor) -> Tensor:
    """1 − cos(t, h + r), where the keys already have unit length."""
    return ((1 - (keys * unit(tails)).sum(-1)) * real).mean()


def squared_norms(network: Network, spaces: list[Space]) -> Tensor:
    """Of the relations and the batch's entities, as far as they are being learned."""
    names = [name for name in ("relations", "side_relations") if name in network.weights]
    parts = [space.embeddings for space in spaces] + [network.weights[name] for name in names]
    return torch.stack([part.square().sum() for part in parts if part.requires_grad]).sum()
