"""Held-out events on which a model chooses its own settings."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.histories import net_events
from ripplerec.data.query import Query
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.metrics.accuracy import hits, ndcg
from ripplerec.splitting.masks import by_pairs, pair_draws

# Below this many users with something to find, a held-out score is mostly noise.
ENOUGH_USERS = 20


@dataclass(frozen=True, eq=False)
class Validation:
    """Fit on `train`, then judge `scorer.top(query, n, item_filter)` with `ndcg`."""

    train: Dataset
    held: Events
    query: Query  # a sample of the users who have both a history and something to find
    truth: CSRPattern

    @staticmethod
    def of(data: Dataset, seed: int, share: float = 0.1, max_users: int = 4000) -> "Validation":
        """The user's own validation rows if there are any, or else a random share of the pairs.

        Whole (user, item) pairs are hidden, so that a repeat cannot give one away.
        """
        rng = np.random.default_rng(seed)
        if data.valid is not None:
            return Validation.given(data.with_events(data.events), data.valid, rng, max_users)
        events = data.events
        known, hidden = by_pairs(events, pair_draws(data, rng), 0, share)
        train = data.with_events(events.take(known))
        return Validation.given(train, events.take(hidden), rng, max_users)

    @staticmethod
    def given(
        train: Dataset, held: Events, rng: np.random.Generator, max_users: int
    ) -> "Validation":
        held = net_events(held, train.n_users)
        wanted = held.take(held.liked & (held.user != GUEST))
        new = train.histories.seen.find(wanted.user, wanted.item) < 0
        truth = CSRPattern.of(wanted.user[new], wanted.item[new], train.n_users)
        users = np.flatnonzero(truth.lengths * train.histories.likes.rows.lengths)
        if len(users) > max_users:
            users = np.sort(rng.choice(users, max_users, replace=False))
        return Validation(train, held, train.query(users), truth.take(users))

    @property
    def is_enough(self) -> bool:
        return self.query.n_rows >= ENOUGH_USERS

    @property
    def item_filter(self) -> ItemFilter:
        return ItemFilter.excluding(self.query.excluded, self.train.n_items)

    def ndcg(self, ranking: Ranking) -> float:
        return float(ndcg(hits(ranking.items, self.truth), self.truth.lengths).mean())
