"""All that is known of users and items at one moment: a dataset, and the changes since."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX, has_bare_sessions
from ripplerec.data.arrivals import with_deferred_arrivals, with_imputed_times
from ripplerec.data.dataset import Dataset, index_log
from ripplerec.data.entities import without_entities
from ripplerec.data.events import GUEST, Events
from ripplerec.data.histories import Histories
from ripplerec.data.sign_ins import no_sign_ins
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary
from ripplerec.kernels.csr import Array, locate, offsets
from ripplerec.saved import saved
from ripplerec.state.attribute_rows import padded, with_rows
from ripplerec.state.forgetting import erased, sessions_of, with_sessions, without_users
from ripplerec.state.recent import Recent
from ripplerec.state.vector_rows import with_vectors, without_vectors
from ripplerec.store.changes import ID, NAME, Change


@saved("interactions")
@dataclass(frozen=True, eq=False)
class InteractionState:
    """Immutable: applying a change gives a new state, in a time that does not grow with the log."""

    data: Dataset  # Its ids and attributes are current. Its events lack the recent ones.
    by_user: tuple[Array, Array]  # of `data.events`, with one more row, empty, for later users
    degrees: Array  # float32: how many users like each item
    last_times: Array  # float64: each item's latest event, or NaN
    now: float | None
    retired: tuple[str, ...] = ()  # item ids
    forgotten: tuple[str, ...] = ()  # digests
    recent: Recent | None = None
    # For a user's index, the anonymous users whose events are theirs now. `compacted` moves those.
    joined: Mapping[int, tuple[int, ...]] | None = None
    rules: str = ""  # the text of the rules file

    @staticmethod
    def of(
        data: Dataset, retired: tuple[str, ...] = (), forgotten: tuple[str, ...] = ()
    ) -> "InteractionState":
        indptr, order = data.by_user
        last_times = _latest(np.full(data.n_items, np.nan), data.events)
        index = np.append(indptr, indptr[-1]), order
        return InteractionState(
            data, index, data.item_degrees, last_times, data.now, retired, forgotten
        )

    def with_data(self, data: Dataset) -> "InteractionState":
        """Other events, under the same retirements, erasures and rules."""
        return replace(InteractionState.of(data, self.retired, self.forgotten), rules=self.rules)

    @property
    def n_events(self) -> int:
        return len(self.data.events) + (self.recent.size if self.recent else 0)

    @property
    def n_users(self) -> int:
        """Without those who were forgotten, and the sessions that have joined a user."""
        gone = self.data.users.ids.null_count() + sum(map(len, (self.joined or {}).values()))
        return self.data.n_users - gone

    @cached_property
    def n_returns(self) -> int:
        return sum(part.n_returns for part in self.parts)

    @property
    def clock_time(self) -> float | None:
        """`now`, unless it is only a step number."""
        return None if self.data.options.has_steps else self.now

    @property
    def has_types(self) -> bool:
        """Whether some events are views or the like, which leave an item in a user's lists."""
        return any(part.weight is not None for part in self.parts)

    @property
    def parts(self) -> list[Events]:
        return [self.data.events, *([self.recent.events] if self.recent else [])]

    @cached_property
    def compacted(self) -> "InteractionState":
        """The same facts, with the recent events inside the dataset, each under its own user."""
        if self.recent is None and not self.joined:
            return self
        data = replace(self.data, events=Events.stack(self.parts))
        if self.joined:
            data = _merged(data, self.joined)
        return self.with_data(data)

    def user_id(self, key: str, now: bool = True) -> str:
        """The id under which the model holds a user, or a session given as "session:ID".

        A session stands for whoever has signed in: the latest `now`, or else the first.
        """
        is_bare = self._has_bare_sessions
        if not (is_bare or key.startswith(SESSION_PREFIX)):
            return key
        session, sign_ins = key.removeprefix(SESSION_PREFIX), self.data.sign_ins
        if owners := sign_ins and sign_ins.owners(session):
            return owners.latest if now else owners.first
        return session if is_bare else key

    def resolved(self, log: pl.DataFrame) -> pl.DataFrame:
        """Logged events with each user's `user_id`."""
        if "session" not in log and not self._has_bare_sessions:
            return log
        users = [key and self.user_id(key, now=False) for key in log["user"].to_list()]
        return log.with_columns(user=pl.Series(users, dtype=pl.String))

    def events_of(self, users: Array, extra: Events | None = None) -> tuple[Events, Array]:
        """A row of events for each user, sorted by item, and the rows' `indptr`.

        An index past the last user has none. `extra` events are added to every row.
        """
        if self.joined and not self.joined.keys().isdisjoint(users.tolist()):
            return self._with_joined(users, extra, self.joined)
        indptr, order = self.by_user
        nobody = len(indptr) - 2
        if len(users) == 1:
            user = min(int(users[0]), nobody)
            indptr, places = locate(indptr, slice(user, user + 1))
        else:
            indptr, places = locate(indptr, np.minimum(users, nobody))
        events = self.data.events.take(order[places])
        later = [found] if self.recent and (found := self.recent.of_users(users)) else []
        if extra is not None:
            copies = np.tile(np.arange(len(extra)), len(users))
            later.append((extra.take(copies), np.repeat(np.arange(len(users)), len(extra))))
        if not later:
            return events, indptr
        rows = np.repeat(np.arange(len(users)), np.diff(indptr))
        rows = np.concatenate([rows, *(more_rows for _, more_rows in later)])
        return _in_rows(Events.stack([events, *(more for more, _ in later)]), rows, len(users))

    def histories(self, users: Array, extra: Events | None = None) -> Histories:
        weigh_counts = self.data.options.counts == "weigh"
        return Histories.of_sorted(*self.events_of(users, extra), weigh_counts)

    def without_forgotten(self, change: Change) -> Change:
        return without_users(change, self._forgotten)

    def sessions_to_forget(self, sign_ins: Change) -> Change:
        """The change that erases the new sessions in which forgotten users sign in."""
        digests = sessions_of(sign_ins.table, self._forgotten) - self._forgotten
        return Change.of_ids("forget", sorted(digests))

    def for_training(self) -> "InteractionState":
        """With all events inside the dataset, and the figures about items counted afresh."""
        data = self.compacted.data
        if (events := with_deferred_arrivals(data.events)) is not data.events:
            data = replace(data, events=events)
        if any(len(part.later_items) for part in data.embeddings.values()):
            data = replace(data, embeddings=data.embeddings_of(np.arange(data.n_items)))
        return self.with_data(data)

    def applied(self, *changes: Change) -> "InteractionState":
        return reduce(InteractionState._applied, changes, self)

    @cached_property
    def _forgotten(self) -> frozenset[str]:
        return frozenset(self.forgotten)

    @cached_property
    def _has_bare_sessions(self) -> bool:
        return has_bare_sessions(self.data.options)

    def _with_joined(
        self, users: Array, extra: Events | None, joined: Mapping[int, tuple[int, ...]]
    ) -> tuple[Events, Array]:
        pairs = [(row, s) for row, user in enumerate(users.tolist()) for s in joined.get(user, ())]
        (owners, sessions), apart = np.array(pairs).T, replace(self, joined=None)
        (early, starts), (own, indptr) = apart.events_of(sessions), apart.events_of(users, extra)
        rows = np.repeat(
            np.append(owners, np.arange(len(users))), np.append(np.diff(starts), np.diff(indptr))
        )
        events = replace(Events.stack([early, own]), user=users[rows].astype(np.int32))
        return _in_rows(events, rows, len(users))

    def _applied(self, change: Change) -> "InteractionState":
        table = self.without_forgotten(change).table
        match change.kind:
            case _ if table.is_empty():
                return self
            case "events":
                return self._with_events(self.resolved(table))
            case "sign_ins":
                return self._with_sign_ins(table.select("session", "user"))
            case "items":
                return self._grown(items=table[ID])._with_item_rows(table)
            case "users":
                data = (grown := self._grown(users=table[ID])).data
                rows = with_rows(data.user_attributes, data.users, table)
                return replace(grown, data=replace(data, user_attributes=rows))
            case "retire":
                return replace(self, retired=tuple(sorted({*self.retired, *table[ID]})))
            case "restore":
                return replace(self, retired=tuple(sorted({*self.retired} - {*table[ID]})))
            case "rules":
                return replace(self, rules=table["text"][-1])
            case "forget":
                return self._without_users({*table[ID]} - self._forgotten)

    def _grown(self, **ids: pl.Series) -> "InteractionState":
        """With room for whichever of these users, items or baskets are new."""
        data, known = self.data, {name: getattr(self.data, name) for name in ids}
        grown = {
            name: Vocabulary.of(values) if known[name] is None else known[name].extended(values)
            for name, values in ids.items()
        }
        if grown == known:
            return self
        n_users, n_items = len(grown.get("users", data.users)), len(grown.get("items", data.items))
        more = n_items - data.n_items
        data = replace(
            data,
            **grown,  # type: ignore[arg-type]
            names=padded(data.names, n_items),
            item_attributes=padded(data.item_attributes, n_items),
            user_attributes=padded(data.user_attributes, n_users),
        )
        degrees = np.append(self.degrees, np.zeros(more, np.float32))
        last_times = np.append(self.last_times, np.full(more, np.nan))
        return replace(self, data=data, degrees=degrees, last_times=last_times)

    def _with_events(self, log: pl.DataFrame) -> "InteractionState":
        ids = {
            f"{name}s": log[name].cast(pl.String)
            for name in ("user", "item", "basket")
            if name in log
        }
        grown = self._grown(**ids)
        data = grown.data
        events = with_imputed_times(
            index_log(log, data.users, data.items, data.baskets), log, self.now
        )
        now = None if self.now is None else max(self.now, float(events.column("time").max()))
        if "name" in log and data.n_items > self.data.n_items:
            names = log.select(pl.col("name").alias(NAME), pl.col("item").alias(ID)).filter(
                events.item >= self.data.n_items
            )
            grown = grown._with_item_rows(names.drop_nulls().unique(ID, keep="first"))

        recent = self.recent.extended(events) if self.recent else Recent.of(events)
        last_times = _latest(grown.last_times.copy(), events)
        users = np.unique(events.user[events.user != GUEST])
        after = replace(grown, last_times=last_times, now=now, recent=recent)
        return after._recounted(self.histories(users), users)

    def _with_sign_ins(self, table: pl.DataFrame) -> "InteractionState":
        """The first user to sign in during a session gets the events that it has so far."""
        before = self.data.sign_ins or no_sign_ins()
        if (sign_ins := before.extended(table)) is before:
            return self
        moves: dict[int, str] = {}
        for session, user in table.iter_rows():
            key = session if self._has_bare_sessions else SESSION_PREFIX + session
            if not before.owners(session) and key != user:
                moves.setdefault(self.data.users.find(key), user)
        moves.pop(UNKNOWN, None)
        state = replace(self, data=replace(self.data, sign_ins=sign_ins))
        if not moves:
            return state
        state, joined = state._grown(users=pl.Series([*moves.values()])), dict(self.joined or {})
        users = state.data.users.index(moves.values())
        for anonymous, index in zip(moves, users.tolist(), strict=True):
            joined[index] = *joined.get(index, ()), anonymous
        apart = state.histories(np.union1d(users, [*moves]))
        return replace(state, joined=joined)._recounted(apart, np.unique(users))

    def _recounted(self, before: Histories, users: Array) -> "InteractionState":
        """With `degrees` counting these users' histories in place of some earlier ones."""
        degrees = self.degrees.copy()
        np.subtract.at(degrees, before.likes.indices, 1)
        np.add.at(degrees, self.histories(users).likes.indices, 1)
        return replace(self, degrees=degrees)

    def _with_item_rows(self, table: pl.DataFrame) -> "InteractionState":
        data = self.data
        cells = without_vectors(table).drop(NAME, strict=False)
        attributes = with_rows(data.item_attributes, data.items, cells)
        names = data.names
        if NAME in table:
            before = None if names is None else names.to_frame(NAME)
            after = with_rows(before, data.items, table.select(ID, without_entities(table[NAME])))
            names = None if after is None else after[NAME].alias("name")
        embeddings = with_vectors(data.embeddings, data.items, table)
        data = replace(data, item_attributes=attributes, names=names, embeddings=embeddings)
        return replace(self, data=data)

    def _without_users(self, digests: set[str]) -> "InteractionState":
        if not digests:
            return self
        compacted, digests = self.compacted, with_sessions(self.data, digests)
        forgotten = tuple(sorted({*self.forgotten, *digests}))
        if (data := erased(compacted.data, digests)).events is compacted.data.events:
            return replace(compacted, data=data, forgotten=forgotten)
        return replace(self.with_data(data), forgotten=forgotten)


def _in_rows(events: Events, rows: Array, n_rows: int) -> tuple[Events, Array]:
    in_order = np.argsort(rows << 32 | events.item, kind="stable")
    return events.take(in_order), offsets(np.bincount(rows, minlength=n_rows))


def _merged(data: Dataset, joined: Mapping[int, tuple[int, ...]]) -> Dataset:
    """With the events of anonymous users under the users whom they joined, and their ids blank."""
    moved = np.append(np.arange(data.n_users), GUEST).astype(np.int32)
    for user, sessions in joined.items():
        moved[[*sessions]] = user
    return replace(
        data,
        users=data.users.blanked(moved[:-1] != np.arange(data.n_users)),
        events=replace(data.events, user=moved[data.events.user]),
        valid=None if data.valid is None else replace(data.valid, user=moved[data.valid.user]),
    )


def _latest(last_times: Array, events: Events) -> Array:
    if events.time is not None:
        np.fmax.at(last_times, events.item, events.time)
    return last_times
