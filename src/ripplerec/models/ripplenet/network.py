"""The forward pass of RippleNet and NRH. Equation numbers are those of the NRH paper.

A batch is B ripple sets of K triples, each with C candidate items. The candidates share their
set, so attention and response are one matrix product each.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ripplerec.models.ripplenet.sets import EMPTY, RippleSampler, RippleSets
from ripplerec.models.ripplenet.weights import FUSION_SCALE, NetworkConfig, Weights
from ripplerec.training.vectors import gather, unit

MASKED = -1e9  # added before a softmax

Normalize = Callable[[Tensor], Tensor]


class Space(NamedTuple):
    """A batch in one embedding space: RippleNet's own, or Node2vec-side's."""

    batch: "Batch"
    embeddings: Tensor  # each distinct entity's vector
    moved: Tensor  # each distinct (relation, head) pair's key
    items: Tensor  # B × C × d
    keys: Tensor  # B × K × d: Rh, or h + r at unit length
    tails: Tensor  # B × K × d
    attention: Tensor  # B × C × K

    def triples(self, slots: slice) -> tuple[Tensor, Tensor]:
        """The keys and tails in a few slots. A slice's gradient would fill all B × K × d cells."""
        keys = gather(self.moved, self.batch.pair_of[:, slots])
        return keys, gather(self.embeddings, self.batch.tails[:, slots])


class Prediction(NamedTuple):
    logits: Tensor  # B × C: Equation 21, before the sigmoid
    user: Tensor  # B × C × d: the dynamic portrait U, which depends on the candidate
    item: Tensor  # B × C × d: the item portrait v
    spaces: list[Space]


class Batch:
    """Indices into a batch's distinct entities and (relation, head) pairs, each computed once."""

    def __init__(self, sets: RippleSets, items: Tensor, n_nodes: int) -> None:
        pairs = (sets.relations * n_nodes + sets.heads).flatten(1)
        pairs, self.pair_of = pairs.unique(return_inverse=True)
        self.relations = pairs // n_nodes  # ascending
        wanted = [pairs % n_nodes, sets.tails.flatten(), items.flatten()]
        self.nodes, places = torch.cat(wanted).unique(return_inverse=True)
        self.heads, tails, candidates = places.split([len(part) for part in wanted])
        self.tails, self.items = tails.view(len(items), -1), candidates.view(items.shape)


class Network(nn.Module):
    """RippleNet. NRH's parts are switched on by their weights being present: see `weights`."""

    def __init__(
        self,
        config: NetworkConfig,
        weights: Weights,
        device: torch.device,
        frozen: Collection[str] = (),
    ) -> None:
        super().__init__()
        self.weights = nn.ParameterDict()
        for name, values in weights.items():
            self.weights[name] = nn.Parameter(
                torch.tensor(values, device=device), requires_grad=name not in frozen
            )
        self.sampler = RippleSampler(config.graph, config.history_hop, device)
        self.draws = torch.tensor(config.draws, device=device)
        self.graph, self.leave_out = config.graph, config.leave_out
        self.item_update = config.item_update

    def arrays(self) -> Weights:
        return {name: values.detach().cpu().numpy() for name, values in self.weights.items()}

    def forward(self, sets: RippleSets, items: Tensor, static: Tensor | None = None) -> Prediction:
        """`static` holds the static portraits, B × (1 or C) × width, if U is to include them."""
        batch = Batch(sets, items, self.graph.n_nodes)
        origins = sets.origins[:, None]
        allowed = origins != EMPTY
        if self.leave_out:
            allowed = allowed & (origins != items[:, :, None, None])
        allowed = allowed.float()
        spaces = [self.ripple_space(batch, allowed)]
        if "side_entities" in self.weights:
            spaces.append(self.side_space(batch, allowed))
        responses = [space.attention @ space.tails for space in spaces]  # Equations 14 and 15
        user = self.dynamic_portrait(responses, static)
        item = self.item_portrait([space.items for space in spaces])
        return Prediction((user * item).sum(-1) + self.prior(items), user, item, spaces)

    def ripple_space(self, batch: Batch, allowed: Tensor) -> Space:
        """Equation 12: p = softmax(vᵀ R h)."""
        vectors = gather(self.weights["entities"], batch.nodes)
        heads = gather(vectors, batch.heads)
        moved = transform_heads(heads, batch.relations, self.weights["relations"])
        return self._space(batch, vectors, moved, allowed, lambda query: query)

    def side_space(self, batch: Batch, allowed: Tensor) -> Space:
        """Equation 13: p = softmax(cos(v, h + r))."""
        vectors = gather(self.weights["side_entities"], batch.nodes)
        steps = gather(self.weights["side_relations"], batch.relations)
        moved = unit(gather(vectors, batch.heads) + steps)
        return self._space(batch, vectors, moved, allowed, unit)

    def _space(
        self, batch: Batch, vectors: Tensor, moved: Tensor, allowed: Tensor, normalize: Normalize
    ) -> Space:
        items, keys = gather(vectors, batch.items), gather(moved, batch.pair_of)
        tails = gather(vectors, batch.tails)
        attention = self.attention(items, keys, tails, allowed, normalize)
        return Space(batch, vectors, moved, items, keys, tails, attention)

    def attention(
        self, items: Tensor, keys: Tensor, tails: Tensor, allowed: Tensor, normalize: Normalize
    ) -> Tensor:
        """B × C × K. With `item_update`, a hop's response is the next hop's query (Section 3.3)."""
        if not self.item_update:
            return attend(normalize(items), keys, allowed)
        size, query, hops = allowed.shape[-1], items, []
        for hop_keys, hop_tails, hop_allowed in zip(
            keys.split(size, 1), tails.split(size, 1), allowed.split(1, 2), strict=True
        ):
            hops.append(attend(normalize(query), hop_keys, hop_allowed))
            query = hops[-1] @ hop_tails
        return torch.cat(hops, -1)

    def dynamic_portrait(self, responses: list[Tensor], static: Tensor | None) -> Tensor:
        """Equations 16 and 17. The fusion is linear, so it can follow the sum over hops."""
        user = self._fused("response", responses)
        if "static_fusion" in self.weights and static is not None:
            user = user + functional.linear(unit(static), self.weights["static_fusion"])
        return user

    def item_portrait(self, vectors: list[Tensor]) -> Tensor:
        """Equation 18."""
        return self._fused("item", vectors)

    def _fused(self, name: str, sides: list[Tensor]) -> Tensor:
        if len(sides) == 1:
            return sides[0]
        matrix, offset = self.weights[f"{name}_fusion"], self.weights[f"{name}_offset"]
        learned = functional.linear(torch.cat(sides, -1), matrix, offset)
        return sides[0].add(learned, alpha=FUSION_SCALE)

    def prior(self, items: Tensor) -> Tensor:
        """What popularity adds to each item's logit."""
        if "popularity" not in self.weights:
            return torch.zeros_like(items, dtype=torch.float32)
        slope, intercept = self.weights["popularity_line"]
        return slope * self.weights["popularity"][items] + intercept

    def terms(self, prediction: Prediction) -> Tensor:
        """B × C × K: what each triple adds to each logit."""
        gradients = [prediction.item]
        if len(prediction.spaces) > 1:
            learned = FUSION_SCALE * prediction.item @ self.weights["response_fusion"]
            own, side = learned.tensor_split([prediction.item.shape[-1]], -1)
            gradients = [prediction.item + own, side]
        pairs = zip(prediction.spaces, gradients, strict=True)
        return torch.stack([s.attention * (gradient @ s.tails.mT) for s, gradient in pairs]).sum(0)

    def tables(self) -> list[Tensor]:
        """The entity vectors of each space."""
        return [self.weights[n] for n in ("entities", "side_entities") if n in self.weights]

    def uniform_portrait(self, sets: RippleSets, static: Tensor | None) -> Tensor:
        """B × 1 × d: U under equal attention to every triple. It is the same for all candidates."""
        real = (sets.origins != EMPTY).float()
        attention = functional.normalize(real, p=1, dim=-1).flatten(1)[:, None]
        tails = sets.tails.flatten(1)
        responses = [attention @ gather(table, tails) for table in self.tables()]
        return self.dynamic_portrait(responses, static)


def attend(queries: Tensor, keys: Tensor, allowed: Tensor) -> Tensor:
    """A softmax within each hop, over the allowed triples. A hop without any gives all zeros."""
    # In this order, the keys' large gradient needs no transposing.
    logits = (keys @ queries.mT).mT.unflatten(-1, allowed.shape[2:])
    return (logits.add(1 - allowed, alpha=MASKED).softmax(-1) * allowed).flatten(2)


def transform_heads(heads: Tensor, relations: Tensor, matrices: Tensor) -> Tensor:
    """Rh for each head. The relations are sorted, so that each takes one matrix product."""
    distinct, counts = relations.unique_consecutive(return_counts=True)
    parts = heads.split(counts.tolist())
    transposed = matrices.index_select(0, distinct).mT.unbind()
    return torch.cat([part @ matrix for part, matrix in zip(parts, transposed, strict=True)])
