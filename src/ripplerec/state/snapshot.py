"""Everything that one request reads. It never changes, so readers need no lock."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.models.cold_start.content import Content
from ripplerec.models.cold_start.histories import ColdHistoryScorer
from ripplerec.models.cold_start.scorer import ColdStartScorer
from ripplerec.models.model import Model, Run
from ripplerec.models.popular import PopularScorer
from ripplerec.models.scorer import Scorer
from ripplerec.saved import saved
from ripplerec.state.cache import Cache
from ripplerec.state.cooccurrence import Cooccurrence
from ripplerec.state.interactions import InteractionState
from ripplerec.state.unlisted import Unlisted

SIMILAR_ITEMS = 24  # for each item, which is what `variety` compares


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
    similar_items: CSRMatrix | None = None  # found when first needed, or on saving

    @cached_property
    def cache(self) -> Cache:
        """For values that outlast updates."""
        return Cache()


@saved("snapshot")
@dataclass(frozen=True, eq=False)
class Snapshot:
    """`training.train` makes one, and `replay.replay` the next from it."""

    fit: Fit
    interactions: InteractionState
    content: Content | None  # scores the items that have no likes
    unlisted: Unlisted = field(default_factory=Unlisted)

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
        kind = ColdHistoryScorer if content and content.scores_histories else ColdStartScorer
        return kind(self.fit.scorer, self.fit.n_items, content)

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
            fitted = replace(self.interactions, recent=None)
            return Cooccurrence.by_users(fitted).nearest(SIMILAR_ITEMS)

        return self.fit.similar_items or self.fit.cache.get("similar items", find)

    def is_cold(self, items: Array) -> Array:
        """Which items are scored by their attributes and links, and not by the model."""
        if isinstance(self.scorer, ColdStartScorer):
            return self.scorer.is_cold(items)
        return np.zeros(len(items), bool)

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

    def for_saving(self) -> "Snapshot":
        fit = replace(self.fit, similar_items=self.similar_items)
        return replace(self, fit=fit, interactions=self.interactions.compacted)
