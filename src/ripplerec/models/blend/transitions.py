"""Directed links between items: what users chose soon after an item, and soon before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ripplerec.data.sequences import Steps
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern, offsets
from ripplerec.kernels.products import product_at, product_top
from ripplerec.kernels.signals import neighbor_sums, neighbor_terms
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.blend.signal import QueryContext, Signal, Terms
from ripplerec.models.neighbors import thinned
from ripplerec.models.spreading import degree_power

AFTER, BEFORE = "chosen after", "chosen before"
REACH = 12  # steps between two events that still link their items
MOST_LINKED = 36  # events, on average. With large baskets, the reach is shorter.
PRIOR = 3  # pseudo-counts that shrink a rare item's links
KNEE = 0.002  # a chance: features are linear below it, and logarithmic above
WAYS = ("few", "last", "second", "many")


@dataclass(frozen=True, eq=False)
class Transitions(Signal, tag="signal.transitions"):
    """The chance of reaching an item from the history's latest steps, as in a Markov chain."""

    relative = False  # Chances already compare from one history to the next.

    topic: str
    links: CSRMatrix  # row β: the chance of each item, given β
    share: float
    totals: Array  # for each β, what turns its links back into counts

    def top(self, context: QueryContext, n: int, item_filter: ItemFilter) -> Ranking:
        sources, weights, _ = _latest_likes(context)
        return product_top(sources.weighted(weights[:, 0].copy()), self.links, n, item_filter)

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        sources, weights, _ = _latest_likes(context)
        sums = neighbor_sums(*sources, weights, *self.links, *pairs, self.links.rows.n_rows)
        return np.log1p(sums[: len(WAYS)] / np.float32(KNEE))

    def add_terms(
        self, context: QueryContext, pairs: CSRPattern, values: Array, slopes: Array, terms: Terms
    ) -> None:
        *_, weights = _latest_likes(context)
        arguments = *context.likes, weights, *self.links, *pairs, self.links.rows.n_rows
        chances = np.float32(KNEE) * np.expm1(values)
        # The kernel also takes a length and a peak, which are no features here.
        nothing, per_chance = np.zeros((2, len(values) + 2, values.shape[1]), np.float32)
        per_chance[:-2] = slopes * values / (chances + np.float32(1e-12))
        neighbor_terms(*arguments, nothing, per_chance, *terms)

    def counts(self, sources: Array, items: Array) -> Array:
        """How often each item was reached from its source. A distant event counts for less."""
        each = np.arange(len(items) + 1)
        left, pairs = (
            CSRPattern(each, sources).weighted(self.totals[sources]),
            CSRPattern(each, items),
        )
        return product_at(left, self.links, pairs, len(self.totals))


def often_follows(signals: Sequence[Signal], sources: Array, items: Array) -> Array:
    """Whether each item came after its source more often than before it, beyond chance."""
    follows = np.zeros(len(items), bool)
    # Of the links in one direction, this keeps the last: those that reach furthest.
    if links := {signal.topic: signal for signal in signals if isinstance(signal, Transitions)}:
        known = (np.minimum(sources, items) >= 0) & (
            np.maximum(sources, items) < len(links[AFTER].totals)
        )
        after, before = (links[way].counts(sources[known], items[known]) for way in (AFTER, BEFORE))
        follows[known] = after - before > 2 * np.sqrt(after + before)  # a sign test
    return follows


def _latest_likes(context: QueryContext) -> tuple[CSRPattern, Array, Array]:
    """The likes that have not faded away, their weights, and the weights of all likes.

    Each way's weights add up to 1 in a history.
    """

    def find() -> tuple[CSRPattern, Array, Array]:
        likes, weights = context.likes, context.weight_table(WAYS)
        lengths = likes.lengths[likes.lengths > 0]
        totals = np.add.reduceat(weights, offsets(lengths)[:-1])
        weights = weights / (totals + np.float32(1e-9)).repeat(lengths, axis=0)
        counts = weights[:, -1] > 0
        return likes.keep(counts), weights[counts], weights

    return context.once(Transitions, find)


def transitions(steps: Steps, n_items: int, n: int) -> list[Transitions]:
    """Links to the very next step, and links that fade with distance, in both directions."""
    items = thinned(steps.items)
    occurrences = thinned(items.weighted().transposed(n_items).rows)
    onward = items.weighted(degree_power(items.lengths, 0.5)[items.owners])

    def links(topic: str, reach: int, share: float) -> Transitions:
        distances = np.arange(1, reach + 1, dtype=np.int32)
        sign, room = (1, steps.after) if topic == AFTER else (-1, steps.before)
        fades = distances**-0.8
        totals = ((occurrences.lengths + PRIOR) * fades.sum()).astype(np.float32)

        def block(start: int, stop: int) -> CSRMatrix:
            at = occurrences.take(slice(start, stop))
            weights = np.outer(1 / totals[start + at.owners], fades)
            reached = CSRPattern(
                at.indptr * reach, (at.indices[:, None] + sign * distances).ravel()
            )
            exists = distances <= room[at.indices, None]
            paths = reached.weighted(weights.ravel()).keep(exists.ravel())
            anything = ItemFilter.excluding(CSRPattern.empty(stop - start), n_items)
            return product_top(paths, onward, min(n, n_items), anything, ordered=False).to_sparse()

        return Transitions(topic, CSRMatrix.stack(in_blocks(block, n_items)), share, totals)

    far = int(np.clip(MOST_LINKED / steps.mean_size, 2, REACH))
    return [
        links(AFTER, 1, share=0),
        links(AFTER, far, share=0.7),
        links(BEFORE, 1, share=0),
        links(BEFORE, far, share=0.2),
    ]
