"""Training examples for the ranker from one holdout, and validation examples from other users."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.data.histories import Histories
from ripplerec.data.query import Query
from ripplerec.data.sequences import Steps
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.threads import in_blocks
from ripplerec.kernels.topk import ItemFilter, listed_top
from ripplerec.metrics.accuracy import hits, ndcg
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.scorer import BLOCK, fixed_mix
from ripplerec.models.blend.signal import QueryContext
from ripplerec.models.blend.training_set import TrainingSet
from ripplerec.splitting.holdouts import histories_before
from ripplerec.splitting.labelled import asked_pairs

NEGATIVES = 48  # kept from each list, on average
SHORT = 6  # items in a shortened history, at most
# Extra lists, per list of an active user: of users who took nothing, and of shortened histories.
IDLE_SHARE, SHORT_SHARE = 0.12, 0.1
MISSED_SHARE = 0.1  # of the next-step lists without a liked candidate are kept
PREFIX_BLOCK = 4096  # histories built at once
VALIDATION_SHARE = 0.08  # of the users
VALIDATION_K = 10


class ValidationSet(NamedTuple):
    """The features of validation users' pairs, and the metric for scores of them."""

    features: Array
    evaluate: Callable[[Array], Array]  # from scores to a value for each list or each row
    repeats: bool = False


@dataclass(frozen=True, eq=False)
class ExampleBuilder:
    """`pipeline` comes from `known` alone, so no hidden event can reach its own features."""

    known: Dataset
    hidden: Events
    pipeline: FeaturePipeline
    validation_users: Array  # a mask over the users
    candidates: int
    rng: np.random.Generator

    def on_labels(self, n_rows: int) -> tuple[list[TrainingSet], ValidationSet]:
        """About `n_rows` of the hidden labelled rows."""
        rows = self.hidden.take(self.hidden.column("label") >= 0)
        chosen = self.rng.random(self.known.n_users) * len(rows) < n_rows
        rows = rows.take(chosen[rows.user])
        users, pairs, places = asked_pairs(rows, self.known.n_users)
        features = self._described(self.known.query(users), pairs)[:, places]
        labels, is_validation = rows.column("label"), self.validation_users[rows.user]
        examples = TrainingSet.of_labels(features[:, ~is_validation], labels[~is_validation])
        validation_set = ValidationSet(
            features[:, is_validation], lambda scores: np.c_[labels[is_validation], scores]
        )
        return [examples], validation_set

    def on_lists(self, n_lists: int, repeats: bool) -> tuple[list[TrainingSet], ValidationSet]:
        """The candidates of about `n_lists` users, as `top` would find them."""
        known = self.known
        likes = Histories.of(self.hidden, known.n_users).likes.rows
        excluded = known.query(repeats=repeats).excluded
        truth = likes.keep(excluded.find(likes.owners, likes.indices) < 0)
        users = self.rng.permutation(np.flatnonzero(known.histories.likes.rows.lengths))
        is_active, is_validation = truth.lengths[users] > 0, self.validation_users[users]

        def asking(some: Array) -> tuple[Query, CSRPattern]:
            return known.query(some, repeats), truth.take(some)

        active, idle = users[is_active & ~is_validation], users[~is_active & ~is_validation]
        taken = min(n_lists / max(len(active), 1), 1)
        active, n_idle = active[:n_lists], round(taken * len(idle))
        # Idle users only calibrate the scores, so a small weighted sample of them will do.
        idle = idle[: min(n_idle, int(IDLE_SHARE * len(active)) + 1)]
        examples = [
            self._examples(*asking(active), crowd=1),
            self._examples(*asking(idle), crowd=n_idle / max(len(idle), 1)),
        ]
        if not repeats:
            query, wanted = asking(active[: int(SHORT_SHARE * len(active))])
            examples.append(self._examples(self._shortened(query), wanted, crowd=0))
        validation_users = users[is_active & is_validation][: int(VALIDATION_SHARE * n_lists)]
        return examples, self._validation_set(*asking(validation_users))

    def on_prefixes(
        self, whole: Dataset, steps: Steps, hidden: Array, n_lists: int, repeats: bool
    ) -> tuple[list[TrainingSet], ValidationSet]:
        """About `n_lists` of the hidden steps, each to be predicted from all that preceded it.

        A prefix may hold hidden events, as a live history holds events that came after the fit.
        """

        def asking(targets: Array) -> tuple[Query, CSRPattern]:
            users, now = steps.users[targets], self.known.now
            histories = histories_before(whole, users, steps.times[targets], now)
            query, truth = Query(histories, users, now, repeats), steps.items.take(targets)
            truth = truth.keep(query.excluded.find(truth.owners, truth.indices) < 0)
            findable = np.flatnonzero(truth.lengths)
            return query.take(findable), truth.take(findable)

        hidden = self.rng.permutation(hidden)
        is_validation = self.validation_users[steps.users[hidden]]
        targets = hidden[~is_validation][:n_lists]
        examples = [
            self._examples(*asking(some), crowd=1, missed_share=MISSED_SHARE)
            for some in np.array_split(targets, len(targets) // PREFIX_BLOCK + 1)
        ]
        targets = hidden[is_validation][: int(VALIDATION_SHARE * min(n_lists, PREFIX_BLOCK))]
        return examples, self._validation_set(*asking(targets))

    def _shortened(self, query: Query) -> Query:
        """Drop most likes at random, since carts and new visitors bring very short histories."""
        likes = query.histories.likes.rows
        chances = self.rng.integers(SHORT, size=likes.n_rows) / likes.lengths
        kept = self.rng.random(len(likes.indices)) < chances[likes.owners]
        return query._replace(histories=query.histories.keep_likes(kept))

    def _candidates(self, query: Query) -> tuple[QueryContext, CSRPattern]:
        context = self.pipeline.read(query)
        item_filter = ItemFilter.excluding(query.excluded, self.known.n_items)
        return context, self.pipeline.candidates(context, self.candidates, item_filter)

    def _described(self, query: Query, pairs: CSRPattern) -> Array:
        def block(start: int, stop: int) -> Array:
            context = self.pipeline.read(query.take(slice(start, stop)))
            return self.pipeline.describe(context, pairs.take(slice(start, stop))).features

        return np.hstack(in_blocks(block, query.n_rows, BLOCK))

    def _examples(
        self, query: Query, truth: CSRPattern, crowd: float, missed_share: float = 1
    ) -> TrainingSet:
        """Every liked candidate, and a sample of the others that favours the likelier ones.

        A list without a liked candidate teaches no order, so only `missed_share` of those are kept.
        """
        mix, streams = fixed_mix(self.pipeline), self.rng.spawn(query.n_rows // BLOCK + 1)

        def block(start: int, stop: int) -> TrainingSet:
            rows, stream = slice(start, stop), streams[start // BLOCK]
            context, pairs = self._candidates(query.take(rows))
            liked = truth.take(rows).find(pairs.owners, pairs.indices) >= 0
            crowds = np.full(stop - start, crowd, np.float32)
            if missed_share < 1:
                missed = pairs.keep(liked).lengths == 0
                stays = (~missed | (stream.random(len(missed)) < missed_share))[pairs.owners]
                pairs, liked = pairs.keep(stays), liked[stays]
                crowds[missed] /= missed_share
            features = self.pipeline.describe(context, pairs).features
            owners, appeal = pairs.owners, np.exp(mix(features) / 2)
            chances = np.minimum(NEGATIVES * appeal / np.bincount(owners, appeal)[owners], 1)
            chances[liked] = 1
            kept = stream.random(len(chances)) < chances
            return TrainingSet(
                pairs.keep(kept).indptr,
                crowds,
                features.T[kept],
                liked[kept].astype(np.float32),
                -np.log(chances[kept], dtype=np.float32),
            )

        return TrainingSet.drain(in_blocks(block, query.n_rows, BLOCK))

    def _validation_set(self, query: Query, truth: CSRPattern) -> ValidationSet:
        def block(start: int, stop: int) -> tuple[CSRPattern, Array]:
            context, pairs = self._candidates(query.take(slice(start, stop)))
            return pairs, self.pipeline.describe(context, pairs).features

        blocks = in_blocks(block, query.n_rows, BLOCK)
        pairs = CSRMatrix.stack([rows.weighted() for rows, _ in blocks]).rows
        boost = np.ones(self.known.n_items, np.float32)

        def evaluate(scores: Array) -> Array:
            lists = listed_top(pairs.weighted(scores), VALIDATION_K, boost).items
            return ndcg(hits(lists, truth), truth.lengths)

        return ValidationSet(
            np.hstack([features for _, features in blocks]), evaluate, query.repeats
        )
