"""Held-out events on which a model chooses its own settings."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.query import Query
from ripplerec.holdout.accuracy import hits, ndcg
from ripplerec.kernels.rows import Rows
from ripplerec.kernels.topk import Limits, Ranking

# Below this many users with something to find, a held-out score is mostly noise.
ENOUGH_USERS = 20


@dataclass(frozen=True, eq=False)
class Validation:
    """Fit on `train`, then judge `scorer.top(query, n, limits)` with `ndcg`."""

    train: Dataset
    held: Events
    query: Query  # a sample of the users who have both a history and something to find
    truth: Rows

    @staticmethod
    def of(data: Dataset, seed: int, share: float = 0.1, max_users: int = 4000) -> "Validation":
        """The user's own validation rows if there are any, or else a random share of the pairs.

        Whole (user, item) pairs are hidden, so that a repeat cannot give one away.
        """
        rng = np.random.default_rng(seed)
        if data.valid is not None:
            return Validation.given(data.with_events(data.events), data.valid, rng, max_users)
        events = data.events
        # Two random keys for each pair, added modulo 1, are uniform and need no sort.
        draw = rng.random(data.n_users + 1)[events.user] + rng.random(data.n_items)[events.item]
        hidden = (draw * 1021 % 1 < share) & (events.user != GUEST)
        train = data.with_events(events.take(~hidden))
        return Validation.given(train, events.take(hidden), rng, max_users)

    @staticmethod
    def given(
        train: Dataset, held: Events, rng: np.random.Generator, max_users: int
    ) -> "Validation":
        wanted = held.take(held.liked & (held.user != GUEST))
        new = train.histories.seen.find(wanted.user, wanted.item) < 0
        truth = Rows.of(wanted.user[new], wanted.item[new], train.n_users)
        users = np.flatnonzero(truth.lengths * train.histories.likes.rows.lengths)
        if len(users) > max_users:
            users = np.sort(rng.choice(users, max_users, replace=False))
        return Validation(train, held, train.query(users), truth.take(users))

    @property
    def is_enough(self) -> bool:
        return self.query.n_rows >= ENOUGH_USERS

    @property
    def limits(self) -> Limits:
        return Limits.excluding(self.query.excluded, self.train.n_items)

    def ndcg(self, ranking: Ranking) -> float:
        return float(ndcg(hits(ranking.items, self.truth), self.truth.lengths).mean())
