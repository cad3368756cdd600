"""A trained network on the CPU: arrays in, arrays out."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.threads import thread_count
from ripplerec.models.ripplenet.network import Network, Prediction
from ripplerec.models.ripplenet.portraits import StaticPortraits
from ripplerec.models.ripplenet.sets import EMPTY, RippleSets
from ripplerec.models.ripplenet.weights import NetworkConfig, Weights
from ripplerec.training.session import own_threads, plain_torch
from ripplerec.training.vectors import gather, unit

BLOCK_CELLS = 2**19  # few enough that a pass stays in the cache


class Attribution(NamedTuple):
    """The additive terms of B groups of C scores, over ripple sets of K triples."""

    origins: Array  # B × K: the history's item that each triple was reached from
    terms: Array  # B × C × K: what each triple adds to the probability
    prior: Array  # B × C: what popularity adds to it
    gradients: Array  # B × C × width: dotted with a liked item's vector, its part of the cosine


class Predictor:
    """Each method takes histories, and groups of candidates: each group's history and items."""

    def __init__(
        self, config: NetworkConfig, weights: Weights, portraits: StaticPortraits | None
    ) -> None:
        self.network = Network(config, weights, torch.device("cpu"), frozen=weights)
        self.portraits, self.n_items = portraits, config.graph.n_items
        vectors = np.empty((self.n_items, 0), np.float32) if portraits is None else portraits.items
        self.vectors = np.array(vectors)  # torch and the kernels want it writable
        self.directions = unit(torch.from_numpy(self.vectors))

    def parts(self, likes: CSRPattern, rows: Array, items: Array) -> tuple[Array, Array]:
        """Equation 21's probabilities, and Equation 20's cosines.

        Without static portraits, the cosine is that of the dynamic one.
        """
        clicks, cosines = np.empty((2, *items.shape), np.float32)
        for block, _, static, prediction in self._passes(likes, rows, items):
            clicks[block] = prediction.logits.sigmoid().numpy()
            if static is None:
                user, item = prediction.user, unit(prediction.item)
            else:
                user, item = static, gather(self.directions, torch.tensor(items[block]))
            cosines[block] = (unit(user) * item).sum(-1).numpy()
        return clicks, cosines

    def approximate_parts(self, likes: CSRPattern) -> tuple[Array, Array, Array]:
        """`parts` for every item under uniform attention, and which histories can be scored."""
        network = self.network
        with _thread_limit():
            seeds, static = network.sampler.seeds(likes), self._static(likes)
            sets = network.sampler.sample(seeds, torch.arange(likes.n_rows), network.draws)
            user = network.uniform_portrait(sets, static)[:, 0]
            items, prior = self._catalogue
            clicks = torch.addmm(prior, user, items.T).sigmoid_()
            if static is None:
                cosines = unit(user) @ unit(items).T
            else:
                cosines = unit(static[:, 0]) @ self.directions.T
        informed = (sets.origins != EMPTY).flatten(1).any(1) | (static is not None)
        return clicks.numpy(), cosines.numpy(), informed.numpy()

    def attributions(
        self, likes: CSRPattern, rows: Array, items: Array
    ) -> Iterator[tuple[slice, Attribution]]:
        for block, sets, static, prediction in self._passes(likes, rows, items):
            candidates, logits = torch.tensor(items[block]).long(), prediction.logits
            # Rescale the logit's terms so that they add up to the probability, less 0.5.
            slope = ((logits.sigmoid() - 0.5) / logits).where(logits.abs() > 1e-2, 0.25)
            terms = self.network.terms(prediction) * slope[..., None]
            gradients = gather(self.directions, candidates)
            if static is not None:
                gradients /= static.norm(dim=-1, keepdim=True).clamp(min=1e-6)
            origins, prior = sets.origins.flatten(1), self.network.prior(candidates) * slope
            yield block, Attribution(*(part.numpy() for part in (origins, terms, prior, gradients)))

    def _passes(
        self, likes: CSRPattern, rows: Array, items: Array
    ) -> Iterator[tuple[slice, RippleSets, Tensor | None, Prediction]]:
        network = self.network
        width = sum(table.shape[1] for table in network.tables())
        size = max(BLOCK_CELLS // (network.draws.numel() * max(items.shape[1], width)), 1)
        with _thread_limit():
            seeds, portraits = network.sampler.seeds(likes), self._static(likes)
            for start in range(0, len(rows), size):
                block = slice(start, start + size)
                some, candidates = (torch.tensor(part[block]).long() for part in (rows, items))
                sets = network.sampler.sample(seeds, some, network.draws)
                static = None if portraits is None else portraits[some]
                yield block, sets, static, network(sets, candidates, static)

    def _static(self, likes: CSRPattern) -> Tensor | None:
        if self.portraits is None:
            return None
        return torch.from_numpy(self.portraits.of_histories(likes))[:, None]

    @cached_property
    def _catalogue(self) -> tuple[Tensor, Tensor]:
        """Every item's portrait and prior."""
        vectors = [table[: self.n_items] for table in self.network.tables()]
        return self.network.item_portrait(vectors), self.network.prior(torch.arange(self.n_items))


def _thread_limit() -> AbstractContextManager[None]:
    return plain_torch(min(own_threads(), thread_count()))
