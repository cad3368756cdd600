"""A small network that predicts the next item from a history's faded embeddings.

Links between two items cannot tell that A means one thing after B and another after C, and say
nothing about items that never met. Embeddings can do both. It trains in NumPy, without torch.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ripplerec.data.sequences import Steps
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRPattern, offsets
from ripplerec.kernels.embeddings import adagrad, pool, unpool
from ripplerec.models.blend.ranker import Adam
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.blend.weighting import row_sums

SIZE, GATES = 96, 64
BATCH, NEGATIVES = 512, 256
EPOCHS = 12
RATE, EMBEDDING_RATE = 0.002, 0.25
# Rare items overfit, so dropout and the L2 penalty are these over the examples for each item.
DROPOUT, PENALTY = 4.0, 2.0
# It needs this many steps, which are not large baskets, and a catalogue that its training covers.
FEWEST_STEPS, LARGEST_STEP, MAX_ITEMS = 100_000, 3, 100_000

WINDOW = 48  # steps
_BACK = np.arange(WINDOW)[:, None]
_FADES = np.array([0.0, 0.6, 0.85, 0.97]) ** _BACK * (np.array([0, 1, 2, 4]) <= _BACK)
_FADES /= np.sqrt(np.linalg.norm(_FADES, axis=0) * _FADES.sum(axis=0))
FADES = np.where(_FADES < 0.01, 0, _FADES).astype(np.float32)  # steps back × ways


@dataclass(frozen=True, eq=False)
class SequenceNetwork(Signal, tag="signal.sequence_network"):
    """One gated layer, beside a linear path, turns the faded sums into a vector to score with."""

    topic = "sequence network"
    share = 0.0  # Finding the best would take a pass over the whole catalogue.
    relative = False

    embeddings: Array  # items × size, for the history and for the next item alike
    priors: Array  # for each item, the log of its chance to be drawn as a negative
    first: Array  # (ways × size) × (gates, their values, and the linear path)
    first_bias: Array
    second: Array  # gates × size

    @blas_threads(1)
    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        """The log chance against the anchors, the dot product, and the cosine."""
        back, anchors = context.steps_back[0], context.anchors.rows
        window = context.likes.keep(back < WINDOW)
        vectors = self.vectors(window, FADES[back[back < WINDOW]])

        def products(at: CSRPattern) -> Array:
            return np.einsum("ij,ij->i", vectors[at.owners], self.embeddings[at.indices])

        rivals = (products(anchors) + self.priors[anchors.indices]).astype(np.float64)
        totals = np.log(row_sums(anchors, np.exp(rivals)) + 1e-4)
        dots, owners = products(pairs), pairs.owners
        lengths = np.linalg.norm(vectors, axis=1)[owners] * self._lengths[pairs.indices]
        chances = dots + self.priors[pairs.indices] - totals[owners]
        return np.array([chances, dots, dots / (lengths + 1e-6)], np.float32)

    def vectors(self, histories: CSRPattern, fades: Array) -> Array:
        return self._forward(pool(*histories, fades, self.embeddings))[-1]

    @cached_property
    def _lengths(self) -> Array:
        return np.linalg.norm(self.embeddings, axis=1)

    def _forward(self, sums: Array) -> tuple[Array, Array, Array]:
        """The gates, the values that they let through, and each history's vector."""
        layer = sums.reshape(len(sums), len(self.first)) @ self.first + self.first_bias
        n_gates = len(self.second)
        gates, values = np.maximum(layer[:, :n_gates], 0), layer[:, n_gates : 2 * n_gates]
        return gates, values, (gates * values) @ self.second + layer[:, 2 * n_gates :]

    def gradients(self, sums: Array, targets: Array, negatives: Array) -> list[Array]:
        """Of a softmax over each target and the shared negatives, with its loss summed over rows.

        They are for `sums`, the embeddings of the targets and then the negatives, and the layers.
        """
        gates, values, vectors = self._forward(sums)
        wanted, others = self.embeddings[targets], self.embeddings[negatives]
        shares = vectors @ others.T
        shares -= np.einsum("ij,ij->i", vectors, wanted)[:, None]
        np.exp(shares.clip(-30, 30, out=shares), out=shares)
        totals = shares.sum(axis=1, keepdims=True) + 1
        shares /= totals
        shortfall = 1 / totals - 1
        of_vectors = shares @ others + shortfall * wanted
        of_gated = of_vectors @ self.second.T
        of_layer = np.hstack([of_gated * values * (gates > 0), of_gated * gates, of_vectors])
        return [
            (of_layer @ self.first.T).reshape(sums.shape),
            np.vstack([shortfall * vectors, shares.T @ vectors]),
            sums.reshape(len(sums), -1).T @ of_layer,
            of_layer.sum(axis=0),
            (gates * values).T @ of_vectors,
        ]


def suits_network(steps: Steps, n_items: int) -> bool:
    return bool(
        np.count_nonzero(steps.before) >= FEWEST_STEPS
        and steps.mean_size <= LARGEST_STEP
        and n_items <= MAX_ITEMS
    )


@blas_threads(1)
def train_network(
    steps: Steps, n_items: int, most: int, rng: np.random.Generator
) -> SequenceNetwork:
    """Predict each item of each step from the steps before it, on at most `most` examples."""
    items, at = steps.items.indices, steps.items.owners
    examples = np.flatnonzero(steps.before[at])
    draws = np.sqrt(np.bincount(items[examples], minlength=n_items) + 1.0)
    draws /= draws.sum()
    network = _random_network(np.log(draws, dtype=np.float32), rng)
    sparsity = np.count_nonzero(np.bincount(items)) / len(examples)
    dropout, penalty = min(DROPOUT * sparsity, 0.5), np.float32(PENALTY * sparsity)
    epochs = min(EPOCHS, most // len(examples) + 1)
    examples = np.concatenate([rng.permutation(examples) for _ in range(epochs)])[:most]
    batches = examples[: len(examples) // BATCH * BATCH].reshape(-1, BATCH)
    negatives = rng.choice(n_items, (len(batches), NEGATIVES), p=draws).astype(np.int32)
    # Each batch takes a slice of these, which is much quicker than drawing its own.
    masks = (rng.random((2 * BATCH, FADES.shape[1], SIZE)) >= dropout) / np.float32(1 - dropout)

    table, recurs = network.embeddings, _next_occurrences(steps)
    gradient, squares = np.zeros_like(table), np.zeros(n_items, np.float32)
    adam = Adam([network.first, network.first_bias, network.second], len(batches), RATE)
    one_a_row, ones = np.arange(BATCH + NEGATIVES + 1), np.ones((BATCH + NEGATIVES, 1), np.float32)
    for batch, drawn in zip(batches, negatives, strict=True):
        window, fades = _windows(steps, at, recurs, at[batch])
        targets, mask = items[batch], masks[rng.integers(BATCH) :][:BATCH]
        sums = pool(*window, fades, table) * mask
        of_sums, of_scored, *of_layers = network.gradients(sums, targets, drawn)
        of_scored[:BATCH] += penalty * table[targets]
        scored = np.append(targets, drawn)
        unpool(*window, fades, of_sums * mask, gradient)
        unpool(one_a_row, scored, ones, of_scored[:, None], gradient)
        adam.step(of_layers)
        used = np.flatnonzero(np.bincount(np.append(window.indices, scored)))
        adagrad(used, table, gradient, squares, EMBEDDING_RATE * adam.schedule)
    return network


def _random_network(priors: Array, rng: np.random.Generator) -> SequenceNetwork:
    def normal(rows: int, columns: int, scale: float) -> Array:
        return rng.standard_normal((rows, columns), np.float32) * np.float32(scale)

    n_inputs = FADES.shape[1] * SIZE
    # The linear path starts as a plain sum, so the network starts as a similarity of embeddings.
    identities = np.tile(np.eye(SIZE, dtype=np.float32), (FADES.shape[1], 1))
    return SequenceNetwork(
        normal(len(priors), SIZE, 0.01),
        priors,
        np.hstack([normal(n_inputs, 2 * GATES, n_inputs**-0.5), identities]),
        np.zeros(2 * GATES + SIZE, np.float32),
        normal(GATES, SIZE, 0.2 * GATES**-0.5),
    )


def _next_occurrences(steps: Steps) -> Array:
    """For each item of each step, the next step of any user that holds it too."""
    order = np.argsort(steps.items.indices, kind="stable")
    items, at = steps.items.indices[order], steps.items.owners[order]
    recurs = np.full(len(order), len(steps.users), np.int32)
    recurs[order[:-1]] = np.where(items[1:] == items[:-1], at[1:], len(steps.users))
    return recurs


def _windows(steps: Steps, at: Array, recurs: Array, targets: Array) -> tuple[CSRPattern, Array]:
    """The items before each target step, with their fades. As in a history, each counts once."""
    starts = steps.items.indptr[targets - np.minimum(steps.before[targets], WINDOW)]
    lengths = steps.items.indptr[targets] - starts
    indptr, ends = offsets(lengths), np.repeat(targets, lengths)
    places = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
    weights = FADES.take(ends - 1 - at[places], axis=0)
    weights[recurs[places] < ends] = 0
    return CSRPattern(indptr, steps.items.indices[places]), weights
