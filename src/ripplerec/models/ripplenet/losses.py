"""The terms of Equation 19, as the paper sums them and as the defaults sample them."""

import torch
from torch import Tensor
from torch.nn import functional

from ripplerec.data.graph import Graph
from ripplerec.models.ripplenet.network import Network, Space, transform_heads
from ripplerec.models.ripplenet.sets import EMPTY, RippleSets
from ripplerec.training.session import generator
from ripplerec.training.vectors import gather, unit

MAX_TRIPLES = 2048  # of the graph, in one step's estimate of the sum over all of them


def click_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean cross-entropy."""
    total = functional.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")
    return total / weights.sum()


def sampled_triples(space: Space, sets: RippleSets, hops: int) -> tuple[Tensor, Tensor, Tensor]:
    """One triple from each hop in the graph, for each set: keys, tails, and whether it is real."""
    size = sets.origins.shape[2]
    slots = slice(-hops * size, None, size)
    return *space.triples(slots), sets.origins[:, -hops:, 0] != EMPTY


def reconstruction_loss(keys: Tensor, tails: Tensor, real: Tensor) -> Tensor:
    """The mean squared error of tᵀRh: 1 for a triple, and 0 with another set's tail."""
    true, false = ((keys * t).sum(-1) for t in (tails, tails.roll(1, 0)))
    return (((1 - true).square() + false.square()) * real).mean()


def translation_loss(keys: Tensor, tails: Tensor, real: Tensor) -> Tensor:
    """The mean of 1 − cos(t, h + r)."""
    return (_cosine_distances(keys, tails) * real).mean()


def squared_norms(network: Network, entities: list[Tensor]) -> Tensor:
    """Of these entity vectors and all relations, except those that are frozen."""
    names = [name for name in ("relations", "side_relations") if name in network.weights]
    parts = entities + [network.weights[name] for name in names]
    return torch.stack([part.square().sum() for part in parts if part.requires_grad]).sum()


def translation_sums(space: Space, sets: RippleSets, hops: int) -> Tensor:
    """For each set, Σ (1 − cos(t, h + r)) over its triples. Hop 0 holds no triples of the graph."""
    distances = _cosine_distances(space.keys, space.tails).view(sets.origins.shape)
    return (distances * (sets.origins != EMPTY))[:, -hops:].sum((1, 2))


class ReconstructionError:
    """Σ_r ‖I_r − EᵀR_rE‖², over every relation and every pair of entities.

    No entities × entities matrix is needed. With the d × d Gram matrix G = EEᵀ, the sum is
    the number of triples − 2 Σ tᵀRh + Σ_r tr(RᵀGRG). The middle sum, over the triples, is
    estimated from a new sample at each call if there are more than `MAX_TRIPLES`.
    """

    def __init__(self, graph: Graph, device: torch.device) -> None:
        order = graph.relations.argsort(kind="stable")
        columns = graph.edges.owners, graph.relations, graph.edges.indices
        self.triples = torch.stack([torch.tensor(c[order], device=device).long() for c in columns])
        self.n_relations = graph.n_relations

    def __call__(self, entities: Tensor, matrices: Tensor) -> Tensor:
        triples, count = self.triples, self.triples.shape[1]
        if count > MAX_TRIPLES:
            picks = triples.new_empty(MAX_TRIPLES).random_(count, generator=generator())
            triples = triples[:, picks.sort().values]
        heads, relations, tails = triples
        keys = transform_heads(gather(entities, heads), relations, matrices)
        mean_score = (keys * gather(entities, tails)).sum(-1).mean()
        gram, matrices = entities.T @ entities, matrices[: self.n_relations]
        return count * (1 - 2 * mean_score) + ((gram @ matrices) * (matrices @ gram)).sum()


def _cosine_distances(keys: Tensor, tails: Tensor) -> Tensor:
    """The keys already have unit length."""
    return 1 - (keys * unit(tails)).sum(-1)
