"""The one object that users hold, whatever the model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.vocabulary import UNKNOWN, key_of
from ripplerec.errors import InputError, UnknownIdError, listed, warn
from ripplerec.io.urls import with_queries
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.memory import require_memory
from ripplerec.models.model import Model, Run
from ripplerec.models.scorer import Scorer
from ripplerec.process import require_unforked
from ripplerec.progress import tracked
from ripplerec.recommender.catalogue import item_boost, item_table
from ripplerec.recommender.lists import Lists, batch_size, make_lists
from ripplerec.recommender.options import Ids, ListOptions, keys_of
from ripplerec.recommender.people import People, pairs_table
from ripplerec.recommender.reasons import Explanation, explanation, reasons
from ripplerec.recommender.scores import best_users, score_pairs
from ripplerec.recommender.similar import item_query, likeness
from ripplerec.recommender.tables import list_records, list_table, taken
from ripplerec.state.info import describe
from ripplerec.state.interactions import digest
from ripplerec.state.manager import SnapshotManager
from ripplerec.state.safeguards import require_no_collapse
from ripplerec.state.snapshot import Snapshot
from ripplerec.state.updates import Incoming, Update
from ripplerec.store.changes import Change, Kind

BYTES_A_ROW = 64


class Recommender:
    """A fitted model with its users and items. Get one from `fit` or `load`.

    Any number of threads may read from it, also while one updates it.
    """

    def __init__(self, manager: SnapshotManager) -> None:
        self._keeper = manager

    @property
    def manager(self) -> SnapshotManager:
        require_unforked()  # Every method passes through here.
        return self._keeper

    @property
    def model(self) -> Model:
        return self.manager.snapshot.fit.model

    @property
    def scorer(self) -> Scorer:
        return self.manager.snapshot.fit.scorer

    @property
    def run(self) -> Run:
        return self.manager.snapshot.fit.run

    @property
    def data(self) -> Dataset:
        """All that the model holds, updates included."""
        return self.manager.snapshot.interactions.settled.data

    @property
    def items(self) -> pl.DataFrame:
        """The catalogue, with every column that `where` can filter on."""
        return item_table(self.manager.snapshot)

    def recommend(
        self, users: Ids = None, k: int = 10, *, threads: int | None = None, **options: Any
    ) -> pl.DataFrame:
        """The k best items for some users, for a bare `history`, or for everyone.

        Takes the keywords of `batches`. The columns are user, rank, item, score, fallback, and
        name if items have names.
        """
        with using_threads(threads):
            return _joined(self.batches(users, k, **options))

    def batches(
        self,
        users: Ids = None,
        k: int = 10,
        *,
        history: Ids = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
        exclude_pairs: Any = None,
        explain: bool = False,
        **options: Any,
    ) -> Iterator[pl.DataFrame]:
        """`recommend`, a part at a time, in bounded memory.

        `history`, `dislikes` and `attributes` describe someone new, or add to what is known of
        `users`, for this call alone: a known user's `history` is their basket. `ListOptions` has
        the filters and dials.
        """
        snapshot, chosen = self.manager.snapshot, ListOptions.of(k, options)
        people = People.of(snapshot, users, history, dislikes, attributes)
        boost, owners = item_boost(snapshot, chosen), people.known.ids.alias("user")
        sent = None if exclude_pairs is None else people.pairs(snapshot, exclude_pairs)
        scorer = people.scorer(snapshot, chosen)
        for rows in tracked("Recommending", people.rows, batch_size(min(k, len(boost)))):
            query = people.query(snapshot, rows, chosen.repeats)
            excluded = query.excluded if sent is None else query.excluded.union(sent.take(rows))
            lists = make_lists(snapshot, scorer.top, query, ItemFilter(boost, excluded), chosen)
            table = list_table(snapshot, owners, rows, lists, chosen)
            if explain:
                pairs, fallback = (
                    CSRPattern.from_padded(lists.items),
                    lists.fallback[lists.items >= 0],
                )
                table = table.hstack([reasons(snapshot, scorer, people, query, pairs, fallback)])
            yield table

    def records(
        self, users: Sequence[Any], k: int = 10, *, repeats: bool = False
    ) -> list[list[dict[str, Any]]]:
        """A few users' plain lists as dicts, in order. Quicker than going through a table."""
        snapshot = self.manager.snapshot
        chosen, known = ListOptions.of(k, {"repeats": True} if repeats else {}), snapshot.data.users
        found = (known.find(snapshot.data.options.key("user", key_of(user))) for user in users)
        indices = [len(known) if index == UNKNOWN else index for index in found]
        lists = _lists(snapshot, np.array(indices, np.int32), item_boost(snapshot, chosen), chosen)
        return list_records(snapshot, lists)

    def rank(self, users: Array, k: int = 10, **options: Any) -> Ranking:
        """`recommend` by index, for measuring."""
        snapshot, chosen = self.manager.snapshot, ListOptions.of(k, options)
        boost, parts = item_boost(snapshot, chosen), []
        for rows in tracked("Recommending", users.astype(np.int32), batch_size(k)):
            parts.append(Ranking(*_lists(snapshot, rows, boost, chosen)[:2]))
        return Ranking.stack(parts)

    def score(
        self, pairs: Any, *, repeats: bool = False, threads: int | None = None
    ) -> pl.DataFrame:
        """user, item, score and fallback for each row of a file, a table or a list of pairs."""
        snapshot = self.manager.snapshot
        with using_threads(threads):
            return score_pairs(snapshot, pairs_table(snapshot, pairs), repeats)

    def similar(
        self, item: Ids = None, k: int = 10, *, threads: int | None = None, **options: Any
    ) -> pl.DataFrame:
        """The k items most like one item, several or all. `source` is the item asked about."""
        with using_threads(threads):
            return _joined(self.similar_batches(item, k, **options))

    def similar_batches(
        self, item: Ids = None, k: int = 10, *, by: str = "auto", **options: Any
    ) -> Iterator[pl.DataFrame]:
        """`similar`, a part at a time. `by` is auto, users, basket, attributes or model."""
        snapshot, chosen = self.manager.snapshot, ListOptions.of(k, options)
        top, boost = likeness(snapshot, by), item_boost(snapshot, chosen)
        items = np.arange(len(boost), dtype=np.int32) if item is None else _indices(snapshot, item)
        sources = snapshot.data.items.ids.alias("source")
        for rows in tracked("Finding similar items", items, batch_size(min(k, len(boost)))):
            query = item_query(snapshot, rows)
            lists = make_lists(snapshot, top, query, ItemFilter(boost, query.excluded), chosen)
            yield list_table(snapshot, sources, rows, lists, chosen)

    def audience(
        self,
        item: Any,
        k: int = 10,
        *,
        repeats: bool = False,
        exclude_pairs: Any = None,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """The k users most likely to want an item. Those who have it count only with `repeats`."""
        snapshot, k = self.manager.snapshot, ListOptions.of(k, {}).k
        index, data = int(_indices(snapshot, key_of(item))[0]), snapshot.data
        if key_of(item) in snapshot.interactions.retired:
            raise InputError(f"The item {item!r} is retired. Restore it first.")
        sent = (
            CSRPattern.empty(0)
            if exclude_pairs is None
            else People.of(snapshot).pairs(snapshot, exclude_pairs)
        )
        with using_threads(threads):
            users, scores = best_users(
                snapshot, index, k, repeats, sent.owners[sent.indices == index]
            )
        return pl.DataFrame(
            {
                "item": data.items.ids.new_from_index(index, len(users)),
                "rank": np.arange(1, len(users) + 1, dtype=np.int32),
                "user": taken(data.users.ids, users),
                "score": scores,
            }
        )

    def explain(
        self,
        user: Any,
        item: Any,
        *,
        history: Ids = None,
        dislikes: Ids = None,
        attributes: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Explanation:
        """Why an item scores as it does for a user, or for a `history` with `user=None`.

        Given a list's filters and dials, such as `novelty`, it gives that list's score.
        """
        snapshot, chosen = self.manager.snapshot, ListOptions.of(options.pop("k", 10), options)
        index = int(_indices(snapshot, key_of(item))[0])
        users = None if user is None else [user]
        people = People.of(
            snapshot, users, [] if history is None else history, dislikes, attributes
        )
        return explanation(snapshot, people, index, chosen)

    def update(
        self,
        events: Any = None,
        *,
        items: Any = None,
        users: Any = None,
        orders: Any = None,
        query: str | None = None,
        items_query: str | None = None,
        users_query: str | None = None,
        fresh: bool = False,
    ) -> Update:
        """Take in events and attributes with no retraining, read with the model's saved options.

        Events that the model already holds are skipped. `fresh` says that these have just
        happened, so that only ids and orders can mark a duplicate. `read` explains `orders`
        and the queries.
        """
        events, items, users = with_queries(events, items, users, query, items_query, users_query)
        incoming = Incoming(self.manager.snapshot, events, items, users, fresh, orders)
        return incoming.report(self.manager.record(incoming.decide))

    def retire(self, items: Ids) -> None:
        """Keep items out of every list, through later fits too, until they are restored."""
        keys = keys_of(items, "item", self.manager.snapshot.data.options)
        if unknown := [
            key for key in keys if self.manager.snapshot.data.items.find(key) == UNKNOWN
        ]:
            warn(f"Retired, though not in the catalogue: {listed(unknown)}.")
        self._record("retire", keys)

    def restore(self, items: Ids) -> None:
        keys = keys_of(items, "item", self.manager.snapshot.data.options)
        if active := [key for key in keys if key not in self.manager.snapshot.interactions.retired]:
            warn(f"These were not retired: {listed(active)}. What a fit left out needs --keep.")
        self._record("restore", keys)

    def forget(self, users: Ids) -> int:
        """Erase users' ids, events and attributes, and refuse them from now on.

        Returns how many of them the model knew.
        """
        data = self.manager.snapshot.data
        keys, known = keys_of(users, "user", data.options), data.users
        self._record("forget", [*map(digest, keys)])
        return sum(known.find(key) != UNKNOWN for key in set(keys))

    def refit(
        self, *, threads: int | None = None, device: str | None = None, force: bool = False
    ) -> None:
        """Train again on all that the model holds, with its own settings and seed.

        Unless `force` is set, it stops if the result is far worse, or if another fit or a
        rollback has replaced the saved model meanwhile.
        """

        def train(old: Snapshot) -> Snapshot:
            run = Run(old.fit.run.seed, device or "auto")
            new = Snapshot.trained(old.interactions.for_training(), old.fit.model, run, old)
            if not force:
                require_no_collapse(old, new)
            return new

        with using_threads(threads):
            self.manager.retrain(train, force)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a model folder. One that is there keeps its log, and its generation as a spare.

        Unless `force` is set, it is not replaced by a model whose log lacks one of its columns.
        """
        self.manager.save(path, force)

    def refresh(self) -> None:
        """For a live model: take in what other processes logged, and any new generation."""
        self.manager.refresh()

    def info(self) -> dict[str, Any]:
        return describe(self.manager)

    def __repr__(self) -> str:
        data = self.manager.snapshot.data
        return f"Recommender({self.model.name}, {data.n_users:,} users, {data.n_items:,} items)"

    def _record(self, kind: Kind, keys: list[str]) -> None:
        if keys:
            self.manager.record(lambda _: [Change.of_ids(kind, keys)])


def _lists(snapshot: Snapshot, users: Array, boost: Array, options: ListOptions) -> Lists:
    query = snapshot.query(users, options.repeats)
    return make_lists(
        snapshot, snapshot.scorer.top, query, ItemFilter(boost, query.excluded), options
    )


def _indices(snapshot: Snapshot, items: Ids) -> Array:
    keys = keys_of(items, "item", snapshot.data.options)
    indices = snapshot.data.items.index(keys)
    if unknown := [key for key, index in zip(keys, indices, strict=True) if index == UNKNOWN]:
        raise UnknownIdError(f"The catalogue has no item {listed(unknown)}.")
    return indices


def _joined(batches: Iterator[pl.DataFrame]) -> pl.DataFrame:
    tables = [next(batches)]
    for table in batches:
        tables.append(table)
        remedy = "Lower k, or write to a file, which streams."
        require_memory(BYTES_A_ROW * sum(map(len, tables)), "This many rows", remedy)
    return tables[0] if len(tables) == 1 else pl.concat(tables, rechunk=False)
