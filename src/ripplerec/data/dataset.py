"""Everything that a model may learn from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from ripplerec.data.embeddings import TEXT, Embeddings
from ripplerec.data.events import OPTIONAL, Events
from ripplerec.data.histories import Histories, by_user
from ripplerec.data.matching import Coverage
from ripplerec.data.options import ReadOptions
from ripplerec.data.query import Query
from ripplerec.data.request_ids import request_numbers
from ripplerec.data.sign_ins import SignIns
from ripplerec.data.triples import Triples
from ripplerec.data.vocabulary import FEW, Vocabulary
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array
from ripplerec.kernels.matching import hash_texts
from ripplerec.saved import saved


@saved("dataset")
@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """An interaction log with its attributes and graph, in memory. Get one from `read`.

    Users and items go by index, and may have no events.

    Attributes
    ----------
    users, items
        Their `ids` are a Polars series with the id of each index.
    events
        The log, as an array for each column.
    valid
        Events that only choose settings and when to stop.
    item_attributes, user_attributes
        A row for each index, without the id. It is all gaps where nothing is known.
    names
        Each item's name, or a gap.
    triples
        The knowledge graph, and the items' links to it.
    embeddings
        The items' vectors: from each column of vectors, by its name, and from their text.
    options
        How the log was read. Updates are read alike.
    summary
        What was read and what was set aside, in sentences.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> data.n_users, data.item_attributes.columns
    (400, ['name', 'category', 'brand', 'price'])
    """

    users: Vocabulary
    items: Vocabulary
    events: Events
    baskets: Vocabulary | None = None
    valid: Events | None = None
    item_attributes: pl.DataFrame | None = None
    user_attributes: pl.DataFrame | None = None
    names: pl.Series | None = None
    triples: Triples | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    summary: tuple[str, ...] = ()
    catalogue: Vocabulary | None = None  # the ids that the items file had
    sign_ins: SignIns | None = None
    embeddings: Mapping[str, Embeddings] = field(default_factory=dict)

    @staticmethod
    def of_log(log: pl.DataFrame) -> "Dataset":
        """A dataset of just these events. `index_log` describes the table."""
        users, items = Vocabulary.of(log["user"]), Vocabulary.of(log["item"])
        baskets = Vocabulary.of(log["basket"]) if "basket" in log.columns else None
        return Dataset(users, items, index_log(log, users, items, baskets), baskets)

    @property
    def n_users(self) -> int:
        """The number of users."""
        return len(self.users)

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.items)

    @property
    def text_embeddings(self) -> Embeddings | None:
        """The vectors that a sentence model made, if `embed` named one."""
        return self.embeddings.get(TEXT)

    def embeddings_of(self, items: Array) -> dict[str, Embeddings]:
        """The embeddings of a catalogue of just these items, in this order."""
        return {name: part.select(items) for name, part in self.embeddings.items()}

    @cached_property
    def by_user(self) -> tuple[Array, Array]:
        """Each user's `indptr`, and the order that sorts the events by user, then item."""
        return by_user(self.events, self.n_users)

    @cached_property
    def histories(self) -> Histories:
        indptr, order = self.by_user
        return Histories.of_sorted(self.events.take(order), indptr, self.options.counts == "weigh")

    @cached_property
    def item_degrees(self) -> Array:
        """How many users like each item, as float32."""
        return np.bincount(self.histories.likes.indices, minlength=self.n_items).astype(np.float32)

    @cached_property
    def now(self) -> float | None:
        """The time of the latest event."""
        if self.events.time is None:
            return None
        latest = float(np.fmax.reduce(self.events.time, initial=np.nan))
        return None if np.isnan(latest) else latest

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.events)

    def query(self, users: Array | None = None, repeats: bool = False) -> Query:
        """Ask about some users by index, or about all."""
        if users is None:
            return Query(self.histories, np.arange(self.n_users, dtype=np.int32), self.now, repeats)
        return Query(self.histories.take(users), users.astype(np.int32), self.now, repeats)

    def side(self, kind: str) -> tuple[Vocabulary, pl.DataFrame | None]:
        """The ids and the attributes of the "items" or of the "users"."""
        if kind == "items":
            return self.items, self.item_attributes
        return self.users, self.user_attributes

    def require_likes(self) -> None:
        if not len(self.histories.likes.indices):
            raise InputError("No user likes any item in this log, so there is nothing to learn.")

    def with_events(self, events: Events, valid: Events | None = None) -> "Dataset":
        """The same users, items and side data with other events, such as one side of a split."""
        return replace(self, events=events, valid=valid)

    def __repr__(self) -> str:
        return f"Dataset({self._size()})"

    def _repr_html_(self) -> str:
        from ripplerec import notebook

        def names(table: pl.DataFrame | None) -> str:
            return "" if table is None else ", ".join(table.columns)

        facts = {
            "Event columns": ", ".join(
                ["user", "item", *(n for n in OPTIONAL if getattr(self.events, n) is not None)]
            ),
            "Item attributes": names(self.item_attributes),
            "User attributes": names(self.user_attributes),
            "Graph": self.triples and f"{len(self.triples.head):,} triples",
            "Validation": self.valid and f"{len(self.valid):,} events",
        }
        return notebook.card(
            "Dataset",
            self._size(),
            notebook.facts(facts.items()),
            notebook.folded("How it was read", notebook.lines(self.summary)),
        )

    def _size(self) -> str:
        n_events = len(self.events) - self.events.n_returns
        return f"{n_events:,} events, {self.n_users:,} users, {self.n_items:,} items"


def index_log(
    log: pl.DataFrame, users: Vocabulary, items: Vocabulary, baskets: Vocabulary | None
) -> Events:
    """Turn a clean log into arrays.

    A clean log has the columns of `Events`, with outside ids in `user` (a gap for a guest),
    `item` and `basket`.
    """
    optional: dict[str, Array] = {
        name: np.require(log[name].fill_null(gap).to_numpy(), dtype, ["C", "W"])
        for name, (dtype, gap) in OPTIONAL.items()
        if name in log.columns and name not in ("basket", "event_id", "request_id")
    }
    if baskets is not None and "basket" in log.columns:
        optional["basket"] = baskets.index(log["basket"])
    if "event_id" in log.columns:
        optional["event_id"] = text_hashes(log["event_id"])
    if "request_id" in log.columns:
        optional["request_id"] = request_numbers(log["request_id"])
    feedback = np.require(log["feedback"].to_numpy(), np.uint8, ["C", "W"])
    return Events(users.index(log["user"]), items.index(log["item"]), feedback, **optional)


def text_hashes(values: pl.Series) -> Array:
    """A number for each text that is the same in every release, and 0 for a gap."""
    if len(values) < FEW:
        few = [(text or "").encode() for text in values.cast(pl.String).to_list()]
        lengths = np.fromiter(map(len, few), np.int64)
        return hash_texts(np.frombuffer(b"".join(few), np.uint8), lengths)
    texts = values.cast(pl.String).fill_null("")
    joined = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
    return hash_texts(joined, texts.str.len_bytes().to_numpy().astype(np.int64))
