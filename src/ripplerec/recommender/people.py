"""Whom a request is about: known users, strangers, or a history given on the spot."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.anonymous import are_anonymous, has_only_sessions
from ripplerec.data.events import DISLIKED, LIKED, SEEN, Events
from ripplerec.data.query import Query
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.errors import InputError, suggestion, warn
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.models.scorer import Scorer
from ripplerec.recommender.basket import BasketScorer
from ripplerec.recommender.catalogue import item_boost, known_items
from ripplerec.recommender.options import Ids, ListOptions, keys_of
from ripplerec.state.snapshot import Snapshot


class People(NamedTuple):
    known: Vocabulary  # the model's users, followed by any strangers who were named
    rows: Array  # int32 indices into it
    extra: Events | None = None  # added to each one's history, for this request alone
    attributes: pl.DataFrame | None = None  # one row

    @staticmethod
    def of(
        snapshot: Snapshot,
        users: Ids = None,
        history: Ids = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> "People":
        """The named users; or else someone new, if anything is said of them; or else everyone."""
        known = snapshot.data.users
        extra = (
            None if history is None and dislikes is None else _events(snapshot, history, dislikes)
        )
        described = _attributes(snapshot, attributes) if attributes else None
        if users is not None:
            keys = [*dict.fromkeys(keys_of(users, "user", snapshot.data.options))]
            indices = [*map(known.find, keys)]
            if UNKNOWN in indices:
                known = known.extended(pl.Series(keys))
                indices = [*map(known.find, keys)]
            return People(known, np.array(indices, np.int32), extra, described)
        if extra is None and attributes is None:  # A forgotten user's id is a gap.
            listed = known.ids.is_not_null().to_numpy() & ~anonymous_users(snapshot)
            return People(known, np.flatnonzero(listed).astype(np.int32))
        nobody = Vocabulary(pl.concat([known.ids, known.ids.clear(1)], rechunk=False))
        return People(nobody, np.array([len(known)], np.int32), extra, described)

    def query(self, snapshot: Snapshot, rows: Array, repeats: bool) -> Query:
        attributes = None if self.attributes is None else self.attributes[[0] * len(rows)]
        extra, now = self.extra, snapshot.interactions.now
        if extra is None or now is None or (rows >= snapshot.data.n_users).all():
            return snapshot.query(rows, repeats, extra, attributes)
        # A known user's latest event may be at the model's present, and the request's follow it.
        extra = replace(extra, time=extra.column("time") + len(extra))
        return snapshot.query(rows, repeats, extra, attributes)._replace(now=now + len(extra))

    def scorer(self, snapshot: Snapshot, options: ListOptions) -> Scorer:
        """The model's own, unless the request adds items to a known user's history: a basket."""
        n_users, scorer = snapshot.data.n_users, snapshot.scorer
        has_basket = self.extra is not None and self.extra.liked.any()
        if not (has_basket and options.basket_weight and (self.rows < n_users).any()):
            return scorer
        basket = snapshot.query(np.array([n_users], np.int32), False, self.extra)
        boost = item_boost(snapshot, ListOptions())
        return BasketScorer(scorer, options.basket_weight, basket, boost)

    def pairs(self, snapshot: Snapshot, source: Any) -> CSRPattern:
        """The items that a file or table of (user, item) pairs names for each of `known`."""
        table = pairs_table(snapshot, source)
        users, items = self.known.index(table["user"]), snapshot.data.items.index(table["item"])
        real = (users != UNKNOWN) & (items != UNKNOWN)
        if len(table) and (items == UNKNOWN).all():
            raise InputError("No item in the pairs to exclude is in the model's catalogue.")
        return CSRPattern.of(users[real], items[real], len(self.known))


def anonymous_users(snapshot: Snapshot) -> Array:
    """Which users are only sessions, whom no mailing can reach."""
    data = snapshot.data
    if has_only_sessions(data.options):
        raise InputError(
            "This model's users are all anonymous sessions, which lists for everyone and audiences "
            f"leave out. Name them, or fit with --user-col {data.options.session_col!r}."
        )
    return are_anonymous(data.users.ids)


def pairs_table(snapshot: Snapshot, source: Any) -> pl.DataFrame:
    from ripplerec.io.reading import read_pairs

    if isinstance(source, list | tuple) and all(isinstance(p, list | tuple) for p in source):
        if any(len(pair) != 2 for pair in source):
            raise InputError("Each pair must be a user and an item.")
        source = [{"user": user, "item": item} for user, item in source]
    return read_pairs(source, snapshot.data.options)


def _events(snapshot: Snapshot, history: Ids, dislikes: Ids) -> Events:
    liked = known_items(snapshot, history, "the history")
    items = np.append(liked, known_items(snapshot, dislikes, "the dislikes"))
    feedback = np.where(np.arange(len(items)) < len(liked), LIKED | SEEN, DISLIKED | SEEN)
    now, steps_back = snapshot.interactions.now, (len(liked) - 1.0 - np.arange(len(items))).clip(0)
    time = None if now is None else now - steps_back
    return Events(np.zeros(len(items), np.int32), items, feedback.astype(np.uint8), time)


def _attributes(snapshot: Snapshot, given: Mapping[str, Any]) -> pl.DataFrame | None:
    from ripplerec.io.reading import conform

    table = snapshot.data.user_attributes
    if table is None or not snapshot.fit.scorer.uses_user_attributes:
        cause = "was fitted without" if table is None else "cannot use"
        warn(f"This {snapshot.fit.model.name} model {cause} user attributes, so they were ignored.")
        return None
    for name in given:
        if name.lower() not in map(str.lower, table.columns):
            raise InputError(f"Users have no attribute {name!r}. {suggestion(name, table.columns)}")
    return conform(pl.DataFrame([dict(given)]), table, snapshot.data.options)
