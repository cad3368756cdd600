"""Ripple sets: the triples within a few hops of a history (Equations 10 and 11)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ripplerec.data.graph import Graph
from ripplerec.kernels.csr import CSRPattern

EMPTY = -1


class RippleSets(NamedTuple):
    """Each tensor is histories × hops × triples."""

    origins: Tensor  # the history's item that each ripple spread from; EMPTY in an empty slot
    heads: Tensor
    relations: Tensor
    tails: Tensor


class DeviceCSR(NamedTuple):
    """`CSRPattern` on a device."""

    starts: Tensor
    lengths: Tensor
    entries: Tensor  # ends with an extra EMPTY, which is what an empty row picks

    @staticmethod
    def of(rows: CSRPattern, device: torch.device) -> "DeviceCSR":
        arrays = rows.indptr[:-1], rows.lengths, np.append(rows.indices, EMPTY)
        return DeviceCSR(*(torch.tensor(a, dtype=torch.int64, device=device) for a in arrays))

    def pick(self, rows: Tensor, draws: Tensor) -> Tensor:
        """The position in `entries` of one entry of each row, chosen by draws in [0, 1)."""
        lengths = self.lengths[rows]
        places = self.starts[rows] + (draws * lengths).long().minimum(lengths - 1)
        return places.where(lengths > 0, len(self.entries) - 1)


class Seeds(NamedTuple):
    """Where the ripples of some histories start."""

    liked: DeviceCSR
    linked: DeviceCSR  # only the likes that have an edge


class RippleSampler:
    """Draws ripple sets on a device.

    Each slot starts at an item of the history and follows one edge a hop. So every item gets an
    equal share of the slots, and a hub costs no more than any other node.
    """

    def __init__(self, graph: Graph, history_hop: bool, device: torch.device) -> None:
        self.history_hop, self.device = history_hop, device
        self.has_edges = graph.edges.lengths > 0
        self.edges = DeviceCSR.of(graph.edges, device)
        self.itself = graph.n_relations  # the relation of hop 0, from an item to itself
        self.relations = torch.tensor(np.append(graph.relations, self.itself), device=device).long()

    def seeds(self, likes: CSRPattern) -> Seeds:
        linked = likes.keep(self.has_edges[likes.indices])
        return Seeds(DeviceCSR.of(likes, self.device), DeviceCSR.of(linked, self.device))

    def sample(self, seeds: Seeds, rows: Tensor, draws: Tensor) -> RippleSets:
        """The ripple sets of some rows of `seeds`.

        `draws` holds random numbers in [0, 1): rows × (1 + hops) × triples, or one row for all.
        """
        size = draws.shape[2]
        # Evenly spaced picks cover a history better than independent ones.
        picks = (draws[:, 0, :1] + torch.arange(size).to(draws) / size) % 1
        liked, origins = (part.entries[part.pick(rows[:, None], picks)] for part in seeds)
        hops = []
        if self.history_hop:
            hops.append((liked, liked, torch.full_like(liked, self.itself), liked))
        heads = origins
        for hop in range(1, draws.shape[1]):
            edges = self.edges.pick(heads, draws[:, hop])
            tails = self.edges.entries[edges]
            hops.append((origins, heads, self.relations[edges], tails))
            heads = tails
        origins, *triples = (torch.stack(part, dim=1) for part in zip(*hops, strict=True))
        # An empty slot gets no attention, so it can look up any node.
        return RippleSets(origins, *(part.clamp(min=0) for part in triples))
