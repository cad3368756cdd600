"""LightGCN's network and its losses. Equation numbers are those of the LGCNHS paper."""

from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ripplerec.data.dataset import Dataset
from ripplerec.data.features import Features
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.factors import Factors
from ripplerec.models.factors import LIST_LENGTH, FactorScorer, with_lengths
from ripplerec.models.lightgcn.settings import LightGCNSettings
from ripplerec.models.spreading import degree_power
from ripplerec.splitting.validation import Validation
from ripplerec.training.losses import SampledSoftmax, Triples, bpr_loss
from ripplerec.training.propagation import Matrix, layer_sums
from ripplerec.training.ranking import top_items
from ripplerec.training.sampling import edge_samples
from ripplerec.training.session import generator
from ripplerec.training.vectors import gather

FIRST_SCALE = 0.1  # the standard deviation of the first weights


class Side(NamedTuple):
    """What the first layer of the users, or of the items, is made from."""

    degrees: Array
    ids: bool
    encoder: Features | None = None
    features: CSRMatrix | None = None
    embeddings: Array | None = None


def _first_weights(shape: tuple[int, int], device: torch.device) -> Tensor:
    return FIRST_SCALE * torch.randn(
        shape, generator=generator(), dtype=torch.float32, device=device
    )


class FirstLayer(nn.Module):
    """Equation 1, W · x, or a free vector for each id, or their sum."""

    def __init__(self, side: Side, dimensions: int, device: torch.device) -> None:
        super().__init__()
        self.encoder = side.encoder
        self.ids = self.weights = self.features = self.embeddings = None
        if side.ids:
            # Nothing would ever train the noise out of a node without edges.
            has_likes = torch.tensor(side.degrees > 0, device=device)[:, None]
            self.ids = nn.Parameter(
                _first_weights((len(has_likes), dimensions), device) * has_likes
            )
        if side.encoder is not None and side.features is not None:
            shape = side.encoder.width, dimensions
            self.weights = nn.Parameter(_first_weights(shape, device))
            self.features = Matrix.of(side.features, side.encoder.width, device)
        if side.embeddings is not None:
            self.embeddings = torch.tensor(side.embeddings, device=device)
            shape = side.embeddings.shape[1], dimensions
            self.embedding_weights = nn.Parameter(_first_weights(shape, device))

    def forward(self) -> Tensor:
        parts: list[Tensor] = [] if self.ids is None else [self.ids]
        if self.features is not None and self.weights is not None:
            parts.append(self.features @ self.weights)
        if self.embeddings is not None:
            parts.append(self.embeddings @ self.embedding_weights)
        return sum(parts[1:], parts[0])


class Network(nn.Module):
    """The first layers, which are all that is learned, and the graph that they spread over."""

    def __init__(
        self, model: LightGCNSettings, users: Side, items: Side, device: torch.device
    ) -> None:
        super().__init__()
        self.users = FirstLayer(users, model.width, device)
        self.items = FirstLayer(items, model.width, device)
        self.model, self.device = model, device
        self.layer_weight = 1 / (model.depth + 1)  # ρ of Equation 3

    def use(self, data: Dataset, rng: np.random.Generator) -> None:
        """Train and predict on these events from now on."""
        model, likes = self.model, data.histories.likes.rows
        self.data, self.graph = data, self._normalised(data, likes)
        samples = edge_samples(likes, model.max_edges, rng)
        graphs = [self._normalised(data, s) for s in samples] if len(samples) > 1 else [self.graph]
        self.graphs = cycle(graphs)
        size = model.given_or_usual("batch_size")
        if model.loss == "bpr":
            self.triples = Triples(likes, data.n_items, size, self.device)
        else:
            assert model.temperature is not None
            # A step predicts one sample of the edges from another.
            self.softmaxes = cycle([
                SampledSoftmax(sample, data.item_degrees, size, model.temperature, self.device)
                for sample in samples[1:] + samples[:1]
            ])  # fmt: skip

    def next_loss(self) -> Tensor:
        first = self.users(), self.items()
        sums = layer_sums(next(self.graphs), *first, self.model.depth)
        return self._bpr(first, sums) if self.model.loss == "bpr" else next(self.softmaxes)(*sums)

    def held_out_ndcg(self, validation: Validation, length_power: float) -> float:
        users, items = layer_sums(self.graph, self.users(), self.items(), self.model.depth)
        users = users[torch.tensor(validation.query.users, device=self.device)]
        items = with_lengths(items.detach(), length_power)
        excluded = validation.query.excluded
        return validation.ndcg(top_items(users.detach(), items, LIST_LENGTH, excluded))

    @torch.no_grad()
    def scorer(self) -> FactorScorer:
        """Equation 3 in a form that needs no graph.

        Layers 1 to K of a user are layers 0 to K - 1 of their items, passed on by Equation 2.
        """

        def weighted(vectors: Tensor) -> Array:
            return (vectors * self.layer_weight).cpu().numpy()

        users, items, layers = self.users(), self.items(), self.model.depth
        final = weighted(layer_sums(self.graph, users, items, layers)[1])
        passed = weighted(layer_sums(self.graph, users, items, layers - 1)[1])
        passed *= degree_power(self.data.item_degrees, 0.5)[:, None]
        scorer = FactorScorer(Factors(final), passed, weighted(users))
        if (weights := self.users.weights) is None:
            return scorer
        return replace(scorer, user_features=self.users.encoder, feature_vectors=weighted(weights))

    def _bpr(self, first: tuple[Tensor, Tensor], sums: tuple[Tensor, Tensor]) -> Tensor:
        """Equation 5, as a mean over one batch. L2 acts on the first layers of that batch."""
        users, items, real = self.triples.draw()
        final_users = gather(sums[0], users) * self.layer_weight
        final_items = gather(sums[1], items) * self.layer_weight
        size = gather(first[0], users).square().sum() + gather(first[1], items).square().sum()
        ranking = (bpr_loss(final_users, *final_items) * real).sum()
        return (ranking + self.model.l2 * size) / len(users)

    def _normalised(self, data: Dataset, edges: CSRPattern) -> Matrix:
        """Equation 2's weights. A sample of the edges is scaled up to stand for them all."""
        likes = data.histories.likes.rows
        weights = np.repeat(degree_power(likes.lengths, 0.5), edges.lengths)
        weights *= degree_power(data.item_degrees, 0.5)[edges.indices]
        weights *= len(likes.indices) / max(len(edges.indices), 1)
        return Matrix.of(edges.weighted(weights), data.n_items, self.device)
