"""A training side, a test side, and what each tested user should be shown."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST, Events
from ripplerec.data.histories import Histories
from ripplerec.data.query import Query
from ripplerec.data.vocabulary import Vocabulary
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """A training side and a test side. Get one from `split`, and pass it to `evaluate`.

    `train` knows no user or item that only the test names. `test` shares its indices, and
    numbers those strangers after them; `all_users` and `all_items` hold the ids of both.

    Examples
    --------
    >>> split = rr.split(rr.read("sales.csv"))
    >>> len(split.test) < len(split.train.events)
    True
    """

    train: Dataset
    test: Events
    all_users: Vocabulary
    all_items: Vocabulary
    method: str = "given"
    about: str = "as given"  # completes "The events were split ..."
    repeats: bool = False  # whether what a user already has stays in the lists and the truth
    rejoined: int = 0  # how many of the last training events are a paper's validation rows
    context: Events | None = None  # part of the histories that lists come from, but not trained on

    @staticmethod
    def of(
        train: Dataset,
        test: Events,
        method: str = "given",
        about: str = "as given",
        context: Events | None = None,
    ) -> "Split":
        """From two sides on the same indices. The indices change if the test has strangers."""
        test = test.take(test.user != GUEST)
        held = test if context is None else Events.stack([test, context])
        sides = [train.events] if train.valid is None else [train.events, train.valid]
        linked = [] if train.triples is None else [train.triples.linked_item]
        users = _Order([s.user for s in sides], train.user_attributes, held.user, train.n_users)
        items = _Order(
            [s.item for s in sides] + linked, train.item_attributes, held.item, train.n_items
        )
        in_baskets = [side.basket for side in sides if side.basket is not None]
        baskets = _Order(in_baskets, None, test.item[:0], len(train.baskets or ()))

        def moved(events: Events) -> Events:
            basket = None if events.basket is None else baskets.new[events.basket]
            user, item = users.new[events.user], items.new[events.item]
            return replace(events, user=user, item=item, basket=basket)

        known = replace(
            train,
            users=Vocabulary(train.users.ids[users.known]),
            items=Vocabulary(train.items.ids[items.known]),
            baskets=train.baskets and Vocabulary(train.baskets.ids[baskets.known]),
            events=moved(train.events),
            valid=None if train.valid is None else moved(train.valid),
            user_attributes=users.keep(train.user_attributes),
            item_attributes=items.keep(train.item_attributes),
            embeddings=train.embeddings_of(items.known),
            names=None if train.names is None else train.names[items.known],
            triples=train.triples and replace(train.triples, linked_item=items.new[linked[0]]),
            summary=(),
        )
        if method not in (
            "time",
            "given",
            "session",
        ):  # A test from all times asks for old items too.
            options = replace(train.options, keep=(*train.options.keep, "stale"))
            known = replace(known, options=options)
        all_users = Vocabulary(train.users.ids[users.old])
        all_items = Vocabulary(train.items.ids[items.old])
        context = None if context is None else moved(context)
        return Split(known, moved(test), all_users, all_items, method, about, context=context)

    def __repr__(self) -> str:
        sizes = f"{len(self.train.events):,} events to train on, {len(self.test):,} to test"
        return f"Split({self.about}: {sizes})"

    def with_repeats(self, repeats: bool = True) -> "Split":
        return replace(self, repeats=repeats)

    def on_known_items(self) -> "Split":
        """Without the test rows whose item has no training event. Otherwise they are misses."""
        return replace(self, test=self.test.take(np.isin(self.test.item, self.train.events.item)))

    def before_rejoining(self) -> tuple[Events, Events | None]:
        """The training events proper, and the validation rows if there are any."""
        events = self.train.events
        if not self.rejoined:
            return events, self.train.valid
        return events.take(slice(None, -self.rejoined)), events.take(slice(-self.rejoined, None))

    @cached_property
    def known(self) -> Dataset:
        """The histories that lists come from: the training side, and any context."""
        if self.context is None:
            return self.train
        context = self.context.take(self.context.item < self.train.n_items)
        return replace(
            self.train, users=self.all_users, events=Events.stack([self.train.events, context])
        )

    @cached_property
    def wanted(self) -> CSRPattern:
        """For each of `all_users`, the distinct items liked in the test that a list may hold."""
        likes = Histories.of(self.test, len(self.all_users)).likes.rows
        excluded = self.known.query(repeats=self.repeats).excluded
        return likes.keep(excluded.find(likes.owners, likes.indices) < 0)

    @cached_property
    def users(self) -> Array:
        """Who is tested: users with a history and something to find."""
        seekers = np.flatnonzero(self.wanted.lengths).astype(np.int32)
        sides = [self.train.events] if self.context is None else [self.train.events, self.context]
        return seekers[np.isin(seekers, np.concatenate([side.user for side in sides]))]

    @cached_property
    def newcomers(self) -> Array:
        """Users with something to find, but no history."""
        return np.setdiff1d(np.flatnonzero(self.wanted.lengths), self.users).astype(np.int32)

    @cached_property
    def truth(self) -> CSRPattern:
        """A row for each of `users`."""
        return self.wanted.take(self.users)

    @cached_property
    def query(self) -> Query:
        """A row for each of `users`."""
        query = self.known.query(self.users, self.repeats)
        return query._replace(users=np.where(query.users < self.train.n_users, query.users, -1))

    @property
    def item_filter(self) -> ItemFilter:
        return ItemFilter.excluding(self.query.excluded, self.train.n_items)


class _Order:
    """A numbering of users, items or baskets that puts last those that only the test names."""

    def __init__(
        self, trained: list[Array], attributes: pl.DataFrame | None, tested: Array, count: int
    ) -> None:
        stranger = np.zeros(count + 1, bool)  # The spare last place takes the guests' -1.
        stranger[tested] = True
        present = np.zeros(count + 1, bool)
        for indices in trained:
            present[indices] = True
        if attributes is not None and attributes.width:
            described = attributes.select(pl.any_horizontal(pl.all().is_not_null()))
            present[: len(attributes)] |= described.to_series().to_numpy()
        self.known = np.flatnonzero(present[:-1])
        self.old = np.concatenate([self.known, np.flatnonzero((stranger & ~present)[:-1])])
        self.new = np.full(count + 1, GUEST, np.int32)
        self.new[self.old] = np.arange(len(self.old))

    def keep(self, attributes: pl.DataFrame | None) -> pl.DataFrame | None:
        return attributes[self.known] if attributes is not None and attributes.width else None
