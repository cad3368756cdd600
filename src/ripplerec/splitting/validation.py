"""Held-out events on which a model chooses its own settings."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.histories import net_events
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.metrics.accuracy import hits, ndcg

# Below this many users with something to find, a held-out score is mostly noise.
ENOUGH_USERS = 20


def pair_draws(data: Dataset, rng: np.random.Generator) -> Array:
    """A uniform draw in [0, 1) for each event, the same for all the events of a (user, item) pair.

    The low bits of a product of two random keys need no sort. A sum would give users with close
    keys the same draws, a pattern that models learn.
    """
    of_user, of_item = 1 + rng.random(data.n_users + 1), 1 + rng.random(data.n_items)
    return of_user[data.events.user] * of_item[data.events.item] * 2**24 % 1


@dataclass(frozen=True, eq=False)
class Validation:
    """Fit on `train`, then judge `scorer.top(query, n, limits)` with `ndcg`."""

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
        hidden = (pair_draws(data, rng) < share) & (events.user != GUEST)
        train = data.with_events(events.take(~hidden))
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
