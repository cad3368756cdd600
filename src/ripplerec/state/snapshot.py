"""Everything that one request reads. It never changes, so readers need no lock."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.data.features import Features
from ripplerec.data.graph import Graph
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.models.cold_start.content import Content
from ripplerec.models.cold_start.new_items import Previous, arrival_times
from ripplerec.models.cold_start.scorer import ColdStartScorer
from ripplerec.models.model import Model, Run
from ripplerec.models.popular import PopularScorer
from ripplerec.models.scorer import Scorer
from ripplerec.saved import saved
from ripplerec.splitting.labelled import has_both_labels
from ripplerec.state.attribute_notes import attribute_notes
from ripplerec.state.cooccurrence import Cooccurrence
from ripplerec.state.interactions import InteractionState
from ripplerec.state.unlisted import Unlisted
from ripplerec.store.changes import ID, Change

T = TypeVar("T")

SIMILAR_ITEMS = 24  # for each item, which is what `variety` compares
CACHE_SIZE = 32


class Cache:
    """A few derived values. Threads may compute one twice, which is harmless."""

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[int, Any]] = {}

    def get(self, key: Hashable, compute: Callable[[], T], version: int = 0) -> T:
        entry = self._values.get(key)
        if entry is None or entry[0] != version:
            if len(self._values) >= CACHE_SIZE:
                self._values = {}
            entry = self._values[key] = version, compute()
        return entry[1]


@saved("fit")
@dataclass(frozen=True, eq=False)
class Fit:
    """What was learned, and from how much."""

    model: Model
    run: Run
    scorer: Scorer
    n_users: int
    n_items: int
    n_events: int
    has_labels: bool
    started: float  # Unix seconds
    seconds: float
    graph: Graph | None  # Only older models hold one, and nothing reads it.
    similar_items: CSRMatrix | None = None  # found when first needed, or on saving

    @cached_property
    def cache(self) -> Cache:
        """For values that outlast updates."""
        return Cache()


@saved("snapshot")
@dataclass(frozen=True, eq=False)
class Snapshot:
    fit: Fit
    interactions: InteractionState
    content: Content | None
    unlisted: Unlisted = field(default_factory=Unlisted)

    @staticmethod
    def trained(
        interactions: InteractionState, model: Model, run: Run, old: "Snapshot | None" = None
    ) -> "Snapshot":
        """`old` is the model that this one replaces, which tells what is new in the catalogue."""
        data, started = interactions.data, time.time()
        data.require_likes()
        features = Features.of_items(data)
        run.notes += attribute_notes(data, features)
        unlisted = Unlisted.of(data)
        if old is not None:
            unlisted = unlisted.after(old.unlisted, old.data, data)
        run.notes += unlisted.notes(data)
        scorer = model.fit(data, run)
        has_labels, content = has_both_labels(data.events), None
        if features.width or data.triples is not None:
            # A probability learned from labels covers items without likes too, so it is kept.
            is_warm = (data.item_degrees > 0) | has_labels
            arrivals = arrival_times(data, None if old is None else old._as_previous())
            content = Content.of(data, scorer, is_warm, arrivals)
        sizes = data.n_users, data.n_items, len(data.events)
        fit = Fit(model, run, scorer, *sizes, has_labels, started, time.time() - started, None)
        return Snapshot(fit, interactions, content, unlisted)

    def _as_previous(self) -> Previous:
        return Previous(
            self.data, self.fit.n_items, self.content.arrivals if self.content else None
        )

    @property
    def data(self) -> Dataset:
        """The current ids and attributes."""
        return self.interactions.data

    @cached_property
    def cache(self) -> Cache:
        """For values that any update outdates."""
        return Cache()

    @cached_property
    def scorer(self) -> Scorer:
        content = self.content if self.content and len(self.content.cold.weights.indices) else None
        if content is None and self.data.n_items == self.fit.n_items:
            return self.fit.scorer
        return ColdStartScorer(self.fit.scorer, self.fit.n_items, content)

    @cached_property
    def popular(self) -> PopularScorer:
        return PopularScorer.of(self.interactions.degrees, self.data.n_users)

    @cached_property
    def is_active(self) -> Array:
        """For each item: whether lists may hold it."""
        is_active = np.ones(self.data.n_items + 1, bool)  # An unknown id lands on the spare one.
        is_active[self.data.items.index(self.interactions.retired)] = False
        for items in self.unlisted.current(self.interactions.last_times).values():
            is_active[items] = False
        return is_active[:-1]

    @property
    def similar_items(self) -> CSRMatrix:
        def find() -> CSRMatrix:
            return Cooccurrence.by_users(replace(self.interactions, recent=None)).nearest(
                SIMILAR_ITEMS
            )

        return self.fit.similar_items or self.fit.cache.get("lookalikes", find)

    def is_cold(self, items: Array) -> Array:
        """Which items are scored by their attributes and links, and not by the model."""
        scorer = self.scorer
        return (
            scorer.is_cold(items)
            if isinstance(scorer, ColdStartScorer)
            else np.zeros(len(items), bool)
        )

    def query(
        self,
        users: Array,
        repeats: bool,
        extra: Events | None = None,
        attributes: pl.DataFrame | None = None,
    ) -> Query:
        """Ask about users by index. An index past the last user is a stranger."""
        if int(users[0] if len(users) == 1 else users.max(initial=0)) < self.fit.n_users:
            fitted = users
        else:
            fitted = np.where(users < self.fit.n_users, users, -1)
            table = self.data.user_attributes
            if attributes is None and table is not None and self.fit.scorer.uses_user_attributes:
                rows = pl.Series(np.where(users < len(table), users, -1)).replace(-1, None)
                if rows.null_count() < len(rows):
                    attributes = table.select(pl.all().gather(rows))
        histories = self.interactions.histories(users, extra)
        return Query(histories, fitted, self.interactions.now, repeats, attributes)

    def applied(self, *changes: Change) -> "Snapshot":
        interactions = self.interactions.applied(*changes)
        if interactions is self.interactions:
            return self
        fit, content, data = self.fit, self.content, interactions.data
        described = [change.table[ID] for change in changes if change.kind == "items"]
        unlisted = self.unlisted
        if described and len(unlisted.dropped):
            unlisted = unlisted.describing(data.items.index(pl.concat(described)))
        known = self.data.n_items  # An event may bring a new item, and its name.
        if data.n_items > known and data.names is not None and data.names[known:].count():
            described.append(data.items.ids[known:].cast(pl.String))
        if described and content is not None:
            content = content.describing(data, np.unique(data.items.index(pl.concat(described))))
        if interactions.forgotten == self.interactions.forgotten:
            return Snapshot(fit, interactions, content, unlisted)
        n_erased = max(self.interactions.n_events - interactions.n_events, 0)
        fit = replace(fit, n_events=max(fit.n_events - n_erased, 0))
        return Snapshot(fit, interactions, content, unlisted).scrubbed()

    def scrubbed(self) -> "Snapshot":
        """Without what the scorer holds of forgotten users."""
        gone = np.flatnonzero(self.data.users.ids[: self.fit.n_users].is_null().to_numpy())
        if not len(gone):
            return self
        scorer = self.fit.scorer.forgetting(gone.astype(np.int32), self.data.user_attributes)
        return replace(self, fit=replace(self.fit, scorer=scorer))

    def for_saving(self) -> "Snapshot":
        fit = replace(self.fit, similar_items=self.similar_items)
        return replace(self, fit=fit, interactions=self.interactions.settled)
