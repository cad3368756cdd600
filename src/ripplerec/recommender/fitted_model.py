"""The half of a `Recommender` that holds its state: reading, updating and saving it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.types import FilePath, Ids, TableSource
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.errors import listed, warn
from ripplerec.io.urls import with_queries
from ripplerec.kernels.threads import using_threads
from ripplerec.models.model import Model, Run, settings_table
from ripplerec.models.scorer import Scorer
from ripplerec.process import require_unforked
from ripplerec.recommender.catalogue import item_table
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.options import ListOptions
from ripplerec.state.forgetting import erasure
from ripplerec.state.info import describe
from ripplerec.state.manager import SnapshotManager
from ripplerec.state.snapshot import Snapshot
from ripplerec.state.updates import PendingUpdate, Update
from ripplerec.store.changes import Change, Kind
from ripplerec.store.opening import open_store


class FittedModel:
    """A fitted model and the changes since its fit. `Recommender` adds the lists."""

    def __init__(self, manager: SnapshotManager) -> None:
        self._manager = manager

    @property
    def manager(self) -> SnapshotManager:
        """What holds the current snapshot, for the library's own use."""
        require_unforked()  # Every method passes through here.
        return self._manager

    @property
    def model(self) -> Model:
        """The model's settings."""
        return self.manager.snapshot.fit.model

    @property
    def scorer(self) -> Scorer:
        """What the fit learned."""
        return self.manager.snapshot.fit.scorer

    @property
    def run(self) -> Run:
        """The fit's seed and notes, and the settings that it chose."""
        return self.manager.snapshot.fit.run

    @property
    def data(self) -> Dataset:
        """All the data that the model holds, updates included."""
        return self.manager.snapshot.interactions.compacted.data

    @property
    def items(self) -> pl.DataFrame:
        """The catalogue, with every column that `where` can filter on."""
        return item_table(self.manager.snapshot)

    def update(
        self,
        events: TableSource | None = None,
        *,
        items: TableSource | None = None,
        users: TableSource | None = None,
        orders: TableSource | None = None,
        query: str | None = None,
        items_query: str | None = None,
        users_query: str | None = None,
        fresh: bool = False,
    ) -> Update:
        """Take in new events and attributes at once, with no retraining.

        They are read as the first log was. Events that the model already holds are skipped.

        Parameters
        ----------
        events
            New events, in any form that `read` takes.
        items
            Attributes of new or changed items.
        users
            Attributes of new or changed users.
        orders, query, items_query, users_query
            As in `read`.
        fresh
            These events have just happened, so only an event's id or order can mark a duplicate.

        Returns
        -------
        Update
            How many rows were added, and how many were skipped.

        Examples
        --------
        >>> shop = rr.load("shop.model")
        >>> print(shop.update([{"user": "C001", "item": "P013"}]))
        Added 1 event.
        """
        events, items, users = with_queries(events, items, users, query, items_query, users_query)
        pending = PendingUpdate(self.manager.snapshot, events, items, users, fresh, orders)
        return pending.report(self.manager.record(pending.decide))

    def retire(self, items: Ids) -> None:
        """Keep items out of every list, through later fits too, until they are restored.

        Parameters
        ----------
        items
            One id, several, or a `pathlib.Path` to a file of them.

        Examples
        --------
        >>> shop = rr.load("shop.model")
        >>> shop.retire("P013")
        >>> shop.recommend("C001", only=["P013"]).is_empty()
        True
        """
        data = self.manager.snapshot.data
        keys = keys_of(items, "item", data.options)
        if unknown := [key for key in keys if data.items.find(key) == UNKNOWN]:
            warn(f"Retired, though not in the catalogue: {listed(unknown)}.")
        self._record("retire", keys)

    def restore(self, items: Ids) -> None:
        """Let retired items be listed again.

        Parameters
        ----------
        items
            One id, several, or a `pathlib.Path` to a file of them.

        Examples
        --------
        >>> shop = rr.load("shop.model")
        >>> shop.retire(["P013", "P021"])
        >>> shop.restore("P013")
        >>> shop.info()["retired"]
        ['P021']
        """
        keys = keys_of(items, "item", self.manager.snapshot.data.options)
        if active := [key for key in keys if key not in self.manager.snapshot.interactions.retired]:
            warn(f"These were not retired: {listed(active)}. What a fit left out needs --keep.")
        self._record("restore", keys)

    def forget(self, users: Ids) -> int:
        """Erase users' ids, events and attributes, and refuse them from now on.

        Parameters
        ----------
        users
            One id, several, or a `pathlib.Path` to a file of them.

        Returns
        -------
        int
            How many of them the model knew.

        Examples
        --------
        >>> rr.load("shop.model").forget(["C001", "never seen"])
        1
        """
        data = self.manager.snapshot.data
        keys, known = keys_of(users, "user", data.options), data.users
        if keys:
            self.manager.record(lambda latest: [erasure(latest.data, keys)])
        return sum(known.find(key) != UNKNOWN for key in set(keys))

    def refit(
        self,
        *,
        embed: FilePath | None = None,
        threads: int | None = None,
        device: str | None = None,
        force: bool = False,
    ) -> None:
        """Train again on all that the model holds, with its own settings and seed.

        Parameters
        ----------
        embed, threads, device
            As in `fit`.
        force
            Go on even if the result is far worse, or if another fit or a rollback has replaced
            the saved model meanwhile.

        Examples
        --------
        >>> shop = rr.fit("sales.csv", "popular")
        >>> added = shop.update([{"user": "C001", "item": "P013"}])
        >>> shop.refit()
        >>> shop.info()["since_fit"]["events"]
        0
        """
        with using_threads(threads):
            self.manager.refit(device or "auto", force, embed)

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write the model to a folder or a database, which `load` opens.

        Parameters
        ----------
        path
            The folder or URL. A model that is there keeps its log, and `rollback` brings it back.
        force
            Replace that model even if this one's log lacks one of its columns.

        Examples
        --------
        >>> rr.fit("sales.csv", "popular").save("popular.model")
        >>> rr.load("popular.model").model.name
        'popular'
        """
        self.manager.save(open_store(path), force)

    def refresh(self) -> None:
        """Bring a live model up to date with what other processes logged or fitted.

        While its database is down, this warns once and keeps the model as it is.

        Examples
        --------
        >>> shop = rr.load("shop.model", live=True)
        >>> rr.load("shop.model", live=True).retire("P013")
        >>> shop.refresh()
        >>> shop.info()["retired"]
        ['P013']
        """
        self.manager.refresh()

    def info(self) -> dict[str, Any]:
        """Describe the model in plain values.

        Returns
        -------
        dict
            Its settings, its counts of users, items and events, what has changed since the fit,
            and the fit's notes.

        Examples
        --------
        >>> info = rr.load("shop.model").info()
        >>> info["model"], info["users"]
        ('blend', 400)
        """
        return describe(self.manager)

    def __repr__(self) -> str:
        data = self.manager.snapshot.data
        return f"Recommender({self.model.name}, {data.n_users:,} users, {data.n_items:,} items)"

    def _repr_html_(self) -> str:
        from ripplerec import notebook

        info = self.info()
        since_fit = [f"{count:,} {what}" for what, count in info["since_fit"].items() if count]
        facts = {
            "Fitted": f"{info['fitted_at']}, in {info['fit_seconds']} s, with seed {info['seed']}",
            "Latest event": info["latest_event"],
            "Added since": ", ".join(since_fit),
            "Retired": listed(info["retired"]),
            "Filter on": ", ".join(self.items.columns),
        }
        return notebook.card(
            f"Recommender: {info['model']}",
            "{events:,} events, {users:,} users, {items:,} items".format_map(info),
            notebook.facts(facts.items()),
            notebook.folded("Notes from the fit", notebook.lines(info["notes"])),
            notebook.folded("Settings", settings_table(self.model, info["chosen"])),
        )

    def _record(self, kind: Kind, keys: list[str]) -> None:
        if keys:
            self.manager.record(lambda _: [Change.of_ids(kind, keys)])

    def _request(self, arguments: Mapping[str, Any]) -> tuple[ListOptions, Snapshot]:
        """The list options among a method's arguments, and the snapshot to answer from."""
        manager = self.manager
        return ListOptions.of({**arguments, "click_counts": manager.click_counts}), manager.snapshot
