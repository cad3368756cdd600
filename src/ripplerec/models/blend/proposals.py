"""How many candidates each signal should propose, by where a holdout's hidden likes turn up.

The time of a list, and of each training example, grows with its candidates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.pairs import found_in, merged
from ripplerec.kernels.threads import each
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.blend.cases import Cases
from ripplerec.models.blend.pipeline import USUAL_LENGTH, FeaturePipeline

LISTS = 2400  # for all tasks together
COUNTED_LISTS = 100  # are enough to tell how many candidates the signals share
ENOUGH_LIKES = 300  # among the candidates. With fewer, every signal keeps its full share.
STEP = 1.4  # A signal's proposals grow by this factor, or its square, at a time.
FIRST_STEPS = 10, 20, 32
FEWEST_SPREAD = 48  # The pass that finds the anchors finds these too.
HEAD_WORTH = 2  # The ranker lifts a signal's very best items more than others as often liked.


class _Sample(NamedTuple):
    """For candidates of one task, signals × candidates: their places among the proposals."""

    of_liked: Array
    of_counted: Array
    weights: Array  # of the liked. A busy user's likes count for less each.
    n_counted: int

    @staticmethod
    def of(pipeline: FeaturePipeline, cases: Cases, most: Sequence[int]) -> "_Sample":
        query, truth = cases.ask(cases.ids)
        context, n_items = pipeline.read(query), pipeline.n_items
        item_filter = ItemFilter(pipeline.weighting.ones, query.excluded)
        tables = [
            signal.top(context, n, item_filter).items
            if n
            else np.empty((query.n_rows, 0), np.int32)
            for signal, n in zip(pipeline.signals, most, strict=True)
        ]
        table = np.hstack(tables)
        pairs, places = merged(CSRPattern.empty(len(table)), CSRPattern.from_padded(table), n_items)
        ranks = np.full((len(most), len(pairs.indices)), max(most), np.int16)
        columns = np.nonzero(table >= 0)[1]
        ranks[np.arange(len(most)).repeat(most)[columns], places] = np.concatenate(
            [*map(np.arange, most)]
        )[columns]
        liked = found_in(truth, pairs, n_items) >= 0
        n_counted = min(COUNTED_LISTS, pairs.n_rows)
        weights = truth.lengths[pairs.owners[liked]] ** -0.5
        return _Sample(ranks[:, liked], ranks[:, : pairs.indptr[n_counted]], weights, n_counted)

    def found(self, sizes: Array) -> tuple[float, float]:
        """With these many proposals from each signal: the likes, and the candidates a list."""
        likes = self.weights @ (self.of_liked < sizes[:, None]).any(axis=0)
        counted = np.count_nonzero((self.of_counted < sizes[:, None]).any(axis=0))
        return float(likes), float(counted / max(self.n_counted, 1))


def needed_proposals(
    pipeline: FeaturePipeline, tasks: Sequence[Cases], depth: int, least: float
) -> tuple[int, ...]:
    """From spreading's best on, keep adding the proposals that are worth most for their number.

    Candidates rarely reach a list unless they are liked nearly as often as those on it. So their
    worth is the cube of their precision, as a share of that of the best signal's own lists.
    It stops when no precision reaches `least`.
    """
    most, n_lists = np.array(pipeline.sizes(depth)), sum(len(cases.ids) for cases in tasks)
    parts = [cases.take(slice(len(cases.ids) * LISTS // max(n_lists, 1))) for cases in tasks]
    samples = each(lambda cases: _Sample.of(pipeline, cases, most.tolist()), parts)
    if sum(len(sample.weights) for sample in samples) < ENOUGH_LIKES:
        return ()

    def found(sizes: Array) -> Array:
        return np.array([sample.found(sizes) for sample in samples]).T

    alone = [found(np.minimum(sizes, USUAL_LENGTH))[0] for sizes in np.diag(most)]
    best = (np.max(alone, axis=0) + 1) / USUAL_LENGTH
    sizes = np.zeros_like(most)
    sizes[0] = min(FEWEST_SPREAD, most[0])
    while True:
        options, before = [(least**3, sizes)], found(sizes)
        for number in np.flatnonzero(sizes < most):
            now = sizes[number]
            for size in (STEP * now, STEP**2 * now) if now else FIRST_STEPS:
                more = sizes.copy()
                more[number] = min(size, most[number])
                likes, added = found(more) - before
                worth = np.mean((likes / best) ** 3 / (added + 1) ** 2)
                options.append((worth * (1 if now else HEAD_WORTH) / (added.mean() + 1), more))
        _, chosen = max(options, key=lambda option: option[0])
        if chosen is sizes:
            return tuple(sizes.tolist())
        sizes = chosen
