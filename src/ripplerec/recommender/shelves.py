"""One person's shelves: their variants, and lists that share no item."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.types import Id, Ids
from ripplerec.data.vocabulary import key_of
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.recommender.catalogue import item_boost, known_items
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.rules import Experiment, Shelf
from ripplerec.recommender.rules_file import rules_of
from ripplerec.recommender.similar import item_query, similarity_ranker
from ripplerec.recommender.sources import FOR_PEOPLE, listed, similar
from ripplerec.recommender.tables import NOTES, list_records
from ripplerec.state.snapshot import Snapshot


class Visit(NamedTuple):
    """Who is looking, at what, and what they are to be told."""

    user: Id | None = None
    session: Id | None = None
    history: Ids = None
    dislikes: Ids = None
    attributes: Mapping[str, Any] | None = None
    item: Ids = None  # the one on show
    exclude: Ids = None
    explain: bool = False
    columns: Sequence[str] = ()
    variants: Mapping[str, str] | None = None  # by experiment, in place of the assigned ones
    ignored: tuple[Array, Array] | None = None  # items that they pass over, and each one's factor


class ShelfList(NamedTuple):
    shelf: str
    items: list[dict[str, Any]]
    experiment: Experiment | None  # None also for someone with no id, who sees the control
    variant: str | None
    unit: str | None  # the user or session that was assigned


def make_shelves(snapshot: Snapshot, names: Sequence[str], visit: Visit) -> list[ShelfList]:
    """The stored shelves with these names. Each leaves out the items of those before it."""
    rules, unit = rules_of(snapshot), unit_of(snapshot, visit.user, visit.session)
    rules.require_variants(forced := visit.variants or {})
    rules.require_item(names, visit.item)
    page, answers = Page(snapshot, visit), []
    for name in names:
        shelf, experiment, variant = rules.shelves[name], rules.experiment_on.get(name), None
        if experiment is not None:
            variant = forced.get(experiment.name) or (unit and experiment.variant_for(unit))
            shelf = experiment.variants[variant or experiment.control]
        answers.append(
            ShelfList(name, page.add(shelf), experiment if variant else None, variant, unit)
        )
    return answers


def unit_of(snapshot: Snapshot, user: Id | None, session: Id | None) -> str | None:
    """The id that experiments assign. A session that has signed in stands for its user."""
    role, given = ("session", session) if user is None else ("user", user)
    if given is None:
        return None
    if not (key := key_of(given)) or (isinstance(given, Iterable) and not isinstance(given, str)):
        raise InputError(f"A page is for one {role}, whose id is not empty.")
    prefix = SESSION_PREFIX if user is None else ""
    return snapshot.interactions.user_id(prefix + snapshot.data.options.key(role, key))


class Page:
    """Lists for one person, whose history is looked up once."""

    def __init__(self, snapshot: Snapshot, visit: Visit) -> None:
        self._snapshot, self._visit = snapshot, visit
        is_named = visit.user is not None or visit.session is not None
        history = [] if visit.history is None and not is_named else visit.history
        self._who = who = Recipients.of(
            snapshot, visit.user, history, visit.dislikes, visit.attributes, visit.session
        )
        self._query = who.query(snapshot, who.rows, False)
        self._item = known_items(snapshot, visit.item, "the page")[:1]
        self._shown = [self._item, known_items(snapshot, visit.exclude, "exclude")]

    def add(self, shelf: Shelf) -> list[dict[str, Any]]:
        """The rows of one more list, with no item that is on the page already."""
        snapshot, visit, options = self._snapshot, self._visit, shelf.options
        query = self._query._replace(repeats=options.repeats or shelf.source == "again")
        barred = [query.excluded.indices, *self._shown]
        if self._who.extra is not None and shelf.source == "again":  # It is in the basket.
            barred.append(self._who.extra.item)

        if shelf.source != "similar":
            source = FOR_PEOPLE[shelf.source](snapshot, self._who, query, options)
        elif len(self._item):
            top = similarity_ranker(snapshot, shelf.by)
            source = similar(snapshot, top, item_query(snapshot, self._item))
        else:  # A product that the model has not heard of must not cost its page.
            source = FOR_PEOPLE["recommend"](snapshot, self._who, query, options)
        boost = item_boost(snapshot, options)
        if shelf.sink and visit.ignored and len(visit.ignored[0]):
            boost = boost.copy()
            boost[visit.ignored[0]] *= visit.ignored[1]
        item_filter = ItemFilter(boost, _one_row(barred))
        lists, notes = listed(
            snapshot, source, item_filter, options, shelf.explain or visit.explain
        )
        self._shown.append(lists.items[lists.items >= 0])
        return list_records(snapshot, lists, (*options.columns, *visit.columns), notes)[0]


def page_table(snapshot: Snapshot, shelves: Sequence[ShelfList]) -> pl.DataFrame:
    """All the rows of a page. A column that only some shelves have has gaps."""
    rows = [
        {"shelf": each.shelf, "variant": each.variant} | row
        for each in shelves
        for row in each.items
    ]
    data, given = (
        snapshot.data,
        {name: None for each in shelves for row in each.items[:1] for name in row},
    )
    schema: dict[str, Any] = {
        "shelf": pl.String,
        "variant": pl.String,
        "rank": pl.Int32,
        "item": data.items.ids.dtype,
        "score": pl.Float32,
        "fallback": pl.Boolean,
        **({} if data.names is None else {"name": pl.String}),
    }
    schema |= {name: None for name in given if name not in schema and name not in NOTES}
    schema |= {name: dtype for name, dtype in NOTES.items() if name in given}
    return pl.DataFrame(rows, schema, infer_schema_length=None)


def _one_row(parts: list[Array]) -> CSRPattern:
    items = np.concatenate(parts)
    if len(items) > len(parts[0]):
        items = np.unique(items)
    return CSRPattern(np.array([0, len(items)]), items)
