"""Whom a request is about: known users, sessions, strangers, or histories given on the spot."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX, are_anonymous, has_only_sessions
from ripplerec.data.dataset import Dataset
from ripplerec.data.events import DISLIKED, LIKED, SEEN, Events
from ripplerec.data.histories import Histories
from ripplerec.data.query import Query
from ripplerec.data.steps import ending_at
from ripplerec.data.types import Id, Ids
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary, key_of
from ripplerec.errors import InputError, suggestion, warn
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.models.scorer import Scorer
from ripplerec.recommender.basket import BasketScorer
from ripplerec.recommender.catalogue import item_boost, known_items
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.visitors import read_visitors
from ripplerec.state.snapshot import Snapshot


class Recipients(NamedTuple):
    known: Vocabulary  # the model's users, followed by any strangers who were named
    rows: Array  # int32 indices into it
    extra: Events | None = None  # added to each one's history, for this request alone
    attributes: pl.DataFrame | None = None  # one row
    visitors: Dataset | None = None  # with `histories`, whose users are `known`
    is_basket: bool = False  # whether `extra` is a signed-in user's basket

    @staticmethod
    def of(
        snapshot: Snapshot,
        users: Ids = None,
        history: Ids = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
        session: Id | None = None,
        histories: Any = None,
    ) -> "Recipients":
        """The named users or session; or someone new, if anything is said of them; or everyone."""
        if histories is not None:
            if any(given is not None for given in (users, history, dislikes, attributes, session)):
                raise InputError(
                    "With histories, the table says all about each visitor. Leave out users, "
                    "session, history, dislikes and attributes."
                )
            visitors = read_visitors(snapshot, histories)
            rows = np.arange(visitors.n_users, dtype=np.int32)
            return Recipients(visitors.users, rows, visitors=visitors)
        known, interactions = snapshot.data.users, snapshot.interactions
        extra = (
            None if history is None and dislikes is None else _events(snapshot, history, dislikes)
        )
        described = _attributes(snapshot, attributes) if attributes else None
        if users is not None or session is not None:
            extra = extra or None  # An empty one would only slow the request.
            is_basket = extra is not None and bool(extra.liked.any())
            if users is None:
                keys = [_session_user(snapshot, session)]
            else:
                named = keys_of(users, "user", snapshot.data.options)
                keys = [*dict.fromkeys(map(interactions.user_id, named))]
                if session is not None:
                    extra = after_session(snapshot, session, extra)
            indices = [*map(known.find, keys)]
            is_basket = is_basket and not all(_is_anonymous(snapshot, key) for key in keys)
            if UNKNOWN in indices:
                known = known.extended(pl.Series(keys))
                indices = [*map(known.find, keys)]
            return Recipients(known, np.array(indices, np.int32), extra, described, None, is_basket)
        if extra is None and attributes is None:  # A forgotten user's id is a gap.
            listed = known.ids.is_not_null().to_numpy() & ~anonymous_users(snapshot)
            return Recipients(known, np.flatnonzero(listed).astype(np.int32))
        nobody = Vocabulary(pl.concat([known.ids, known.ids.clear(1)], rechunk=False))
        return Recipients(nobody, np.array([len(known)], np.int32), extra, described)

    @staticmethod
    def by_id(snapshot: Snapshot, users: Iterable[Id]) -> "Recipients":
        """As `by_key`, for ids as a caller spells them."""
        held_as, read_as = snapshot.interactions.user_id, snapshot.data.options
        return Recipients.by_key(snapshot, (held_as(read_as.key("user", key_of(u))) for u in users))

    @staticmethod
    def by_key(snapshot: Snapshot, keys: Iterable[str | None]) -> "Recipients":
        """A row for each `user_id`, for lists that need not say whose they are."""
        known = snapshot.data.users
        found = (UNKNOWN if key is None else known.find(key) for key in keys)
        rows = [len(known) if index == UNKNOWN else index for index in found]
        return Recipients(known, np.array(rows, np.int32))

    def query(self, snapshot: Snapshot, rows: Array, repeats: bool) -> Query:
        if self.visitors is not None:
            strangers = np.full(len(rows), -1, np.int32)
            histories = self.visitors.histories.take(rows)
            return Query(histories, strangers, snapshot.interactions.now, repeats)
        attributes = None if self.attributes is None else self.attributes[[0] * len(rows)]
        if self.extra is not None and len(rows) == 1 and rows[0] >= snapshot.data.n_users:
            return _stranger(snapshot, self.extra)._replace(repeats=repeats, attributes=attributes)
        if self.extra is None or (rows >= snapshot.data.n_users).all():
            return snapshot.query(rows, repeats, self.extra, attributes)
        extra, now = _after_the_present(snapshot, self.extra)
        return snapshot.query(rows, repeats, extra, attributes)._replace(now=now)

    def scorer(self, snapshot: Snapshot, options: ListOptions) -> Scorer:
        """The model's own, unless a known user has a basket. A session's history just goes on."""
        n_users, scorer = snapshot.data.n_users, snapshot.scorer
        has_basket = self.is_basket and options.basket_weight and (self.rows < n_users).any()
        if self.extra is None or not has_basket:
            return scorer
        extra, now = _after_the_present(snapshot, self.extra)
        basket = _stranger(snapshot, extra)._replace(now=now)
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
    if not has_only_sessions(data.options):
        return are_anonymous(data.users.ids)
    if data.sign_ins is None:
        raise InputError(
            "This model's users are all anonymous sessions, which lists for everyone and audiences "
            f"leave out. Name them, or fit with --user-col {data.options.session_col!r}."
        )
    signed_in = data.users.ids.cast(pl.String).is_in(data.sign_ins.table["user"].implode())
    return ~signed_in.fill_null(False).to_numpy()


def pairs_table(snapshot: Snapshot, source: Any) -> pl.DataFrame:
    from ripplerec.io.reading import read_pairs

    if isinstance(source, list | tuple) and all(isinstance(p, list | tuple) for p in source):
        if any(len(pair) != 2 for pair in source):
            raise InputError("Each pair must be a user and an item.")
        source = [{"user": user, "item": item} for user, item in source]
    return read_pairs(source, snapshot.data.options)


def _stranger(snapshot: Snapshot, events: Events) -> Query:
    """About someone who has only these events, so that nothing has to be looked up."""
    by_item = events.take(np.argsort(events.item, kind="stable"))
    weigh_counts = snapshot.data.options.counts == "weigh"
    histories = Histories.of_sorted(by_item, np.array([0, len(events)]), weigh_counts)
    return Query(histories, np.array([-1], np.int32), snapshot.interactions.now)


def _after_the_present(snapshot: Snapshot, extra: Events) -> tuple[Events, float | None]:
    """A known user's latest event may be at the model's present, and the request's follow it."""
    if (now := snapshot.interactions.now) is None:
        return extra, None
    return replace(extra, time=extra.column("time") + len(extra)), now + len(extra)


def _is_anonymous(snapshot: Snapshot, key: str) -> bool:
    data = snapshot.data
    if has_only_sessions(data.options):
        return data.sign_ins is None or key not in data.sign_ins.table["user"]
    return key.startswith(SESSION_PREFIX)


def _session_user(snapshot: Snapshot, session: Id | None) -> str:
    if isinstance(session, Iterable) and not isinstance(session, str):
        raise InputError("session takes one id. For several, name users like 'session:42'.")
    if not key_of(session):
        raise InputError("The session's id is empty.")
    key = snapshot.data.options.key("session", key_of(session))
    return snapshot.interactions.user_id(SESSION_PREFIX + key)


def after_session(snapshot: Snapshot, session: Id | None, extra: Events | None) -> Events | None:
    """A user who has just signed in brings along their session's events, before the log knows."""
    data, key = snapshot.data, _session_user(snapshot, session)
    has_joined = data.sign_ins and data.sign_ins.owners(
        data.options.key("session", key_of(session))
    )
    if has_joined or (index := data.users.find(key)) == UNKNOWN:
        return extra
    events = snapshot.interactions.events_of(np.array([index], np.int32))[0]
    if (now := snapshot.interactions.now) is not None:
        end = now if extra is None else extra.column("time").min(initial=now + 1) - 1
        times = ending_at(end, events.user, events.column("time"), keep_gaps=False)
        events = replace(events, time=times)
    return events if extra is None else Events.stack([events, extra])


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
