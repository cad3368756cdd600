"""A small network that predicts the next item from a history's faded embeddings.

Links between two items cannot tell that A means one thing after B and another after C. This can,
but only a log with many steps for each item teaches it. It trains in NumPy, without torch.
"""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.sequences import Steps
from ripplerec.kernels.blas import blas_threads
from ripplerec.kernels.csr import Array, CSRPattern, offsets
from ripplerec.kernels.embeddings import adagrad, pool, unpool
from ripplerec.kernels.topk import ItemFilter, Ranking, dense_top
from ripplerec.models.blend.ranker import Adam
from ripplerec.models.blend.signal import QueryContext, Signal

SIZE, GATES = 96, 64
BATCH, NEGATIVES = 512, 256
EPOCHS, MAX_EXAMPLES = 3, 2_000_000
RATE, EMBEDDING_RATE = 0.003, 0.3
# It pays on a log with this many steps, in all and for each item, which are not large baskets.
FEWEST_STEPS, STEPS_AN_ITEM, LARGEST_STEP = 300_000, 50, 3
MAX_ITEMS = 30_000  # Each list scores them all.
FLOOR = -14.0  # Log chances below this are all alike.

WINDOW = 48  # steps
_BACK = np.arange(WINDOW)[:, None]
_FADES = np.array([0.0, 0.6, 0.85, 0.97]) ** _BACK * (np.array([0, 1, 2, 4]) <= _BACK)
_FADES /= np.sqrt(np.linalg.norm(_FADES, axis=0) * _FADES.sum(axis=0))
FADES = np.where(_FADES < 0.01, 0, _FADES).astype(np.float32)  # steps back × ways


@dataclass(frozen=True, eq=False)
class SequenceNetwork(Signal, tag="signal.sequence_network"):
    """One gated layer, beside a linear path, turns the faded sums into a vector to score with."""

    topic = "sequence network"
    share = 0.6
    relative = False

    inputs: Array  # items × size
    outputs: Array  # items × size
    priors: Array  # for each item, the log of its chance to be drawn as a negative
    first: Array  # (ways × size) × (gates, their values, and the linear path)
    first_bias: Array
    second: Array  # gates × size

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        return dense_top(self._chances(context).copy(), n, item_filter)

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        chances = self._chances(context)[pairs.owners, pairs.indices]
        return np.array([np.log(chances) - FLOOR, np.log1p(100 * chances)])

    def _chances(self, context: QueryContext) -> Array:
        """Rows × items: a softmax over the catalogue."""

        @blas_threads(1)
        def find() -> Array:
            back = context.steps_back[0]
            window = context.likes.keep(back < WINDOW)
            sums = pool(*window, FADES[back[back < WINDOW]], self.inputs)
            logits = self._forward(sums)[-1] @ self.outputs.T + self.priors
            chances = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
            return chances / chances.sum(axis=1, keepdims=True) + np.float32(np.exp(FLOOR))

        return context.once(self, find)

    def _forward(self, sums: Array) -> tuple[Array, Array, Array]:
        """The gates, the values that they let through, and each history's vector."""
        layer = sums.reshape(len(sums), len(self.first)) @ self.first + self.first_bias
        n_gates = len(self.second)
        gates, values = np.maximum(layer[:, :n_gates], 0), layer[:, n_gates : 2 * n_gates]
        return gates, values, (gates * values) @ self.second + layer[:, 2 * n_gates :]

    def gradients(self, sums: Array, targets: Array, negatives: Array) -> list[Array]:
        """Of a softmax over each target and the shared negatives, with its loss summed over rows.

        They are for `sums`, the outputs of the targets and then the negatives, and the layers.
        """
        gates, values, vectors = self._forward(sums)
        wanted, others = self.outputs[targets], self.outputs[negatives]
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
    n_steps = np.count_nonzero(steps.before)
    return bool(
        n_steps >= max(FEWEST_STEPS, STEPS_AN_ITEM * n_items)
        and len(steps.items.indices) <= LARGEST_STEP * len(steps.users)
        and n_items <= MAX_ITEMS
    )


@blas_threads(1)
def train_network(steps: Steps, n_items: int, rng: np.random.Generator) -> SequenceNetwork:
    """Predict each item of each step from the steps before it."""
    items, at = steps.items.indices, steps.items.owners
    examples = np.flatnonzero(steps.before[at])
    draws = np.sqrt(np.bincount(items[examples], minlength=n_items) + 1.0)
    draws /= draws.sum()
    network = _random_network(np.log(draws, dtype=np.float32), rng)
    order = [rng.permutation(examples)[:MAX_EXAMPLES] for _ in range(EPOCHS)]
    examples = np.concatenate(order)[:MAX_EXAMPLES]
    batches = examples[: len(examples) // BATCH * BATCH].reshape(-1, BATCH)
    negatives = rng.choice(n_items, (len(batches), NEGATIVES), p=draws).astype(np.int32)

    adam = Adam([network.first, network.first_bias, network.second], len(batches), RATE)
    inputs, outputs = _Table(network.inputs), _Table(network.outputs)
    recurs, ones = _next_occurrences(steps), np.ones((BATCH + NEGATIVES, 1), np.float32)
    for batch, drawn in zip(batches, negatives, strict=True):
        window, weights = _windows(steps, at, recurs, at[batch])
        sums = pool(*window, weights, network.inputs)
        of_sums, of_outputs, *of_layers = network.gradients(sums, items[batch], drawn)
        adam.step(of_layers)
        rate = EMBEDDING_RATE * adam.schedule
        inputs.step(window, weights, of_sums, rate)
        scored = CSRPattern(np.arange(len(ones) + 1), np.append(items[batch], drawn))
        outputs.step(scored, ones, of_outputs[:, None], rate)
    return network


def _random_network(priors: Array, rng: np.random.Generator) -> SequenceNetwork:
    def normal(rows: int, columns: int, scale: float) -> Array:
        return rng.standard_normal((rows, columns), np.float32) * np.float32(scale)

    n_inputs, width = FADES.shape[1] * SIZE, 2 * GATES + SIZE
    return SequenceNetwork(
        normal(len(priors), SIZE, 0.1),
        normal(len(priors), SIZE, 0.1),
        priors,
        normal(n_inputs, width, n_inputs**-0.5),
        np.zeros(width, np.float32),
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


class _Table:
    """Embeddings under training. A step moves only the rows that its batch used."""

    def __init__(self, table: Array) -> None:
        self.table, self.gradient = table, np.zeros_like(table)
        self.squares = np.zeros(len(table), np.float32)

    def step(self, used: CSRPattern, weights: Array, errors: Array, rate: float) -> None:
        unpool(*used, weights, errors, self.gradient)
        items = np.flatnonzero(np.bincount(used.indices))
        adagrad(items, self.table, self.gradient, self.squares, rate)
