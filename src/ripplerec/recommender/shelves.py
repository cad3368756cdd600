"""One person's shelves: their variants, and lists that share no item."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.events import SEEN
from ripplerec.data.query import Query
from ripplerec.data.types import Id, Ids
from ripplerec.data.vocabulary import UNKNOWN, key_of
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.recommender.catalogue import item_boost, known_items
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.options import FILTERS, ListOptions, check_seed
from ripplerec.recommender.recipients import Recipients, after_session
from ripplerec.recommender.rules import Experiment, Shelf
from ripplerec.recommender.rules_file import rules_of
from ripplerec.recommender.runners_up import RunnersUp
from ripplerec.recommender.similar import item_query, similarity_ranker
from ripplerec.recommender.sources import FOR_PEOPLE, Source, listed, recommended, similar
from ripplerec.recommender.tables import NOTES, Records, list_records
from ripplerec.state.click_counts import ClickCounts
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
    basket_weight: float | None = None  # in place of the shelves' own
    seed: int | None = None
    click_counts: ClickCounts | None = None
    # The items that they keep passing over, and a factor for each one's score.
    ignored: tuple[Array, Array] = np.empty(0, np.int32), np.empty(0, np.float32)


class ShelfList(NamedTuple):
    shelf: str
    items: Records
    experiment: Experiment | None  # None also for someone with no id, who sees the control
    variant: str | None
    unit: str | None  # the user or session that was assigned


def make_shelves(snapshot: Snapshot, names: Sequence[str], visit: Visit) -> list[ShelfList]:
    """The stored shelves with these names. Each leaves out the items of those before it."""
    return make_pages(snapshot, names, [visit])[0]


def make_pages(
    snapshot: Snapshot, names: Sequence[str], visits: Sequence[Visit]
) -> list[list[ShelfList]]:
    """`make_shelves` for each visit. Those that add nothing to a history are scored together."""
    rules, units = rules_of(snapshot), [unit_of(snapshot, v.user, v.session) for v in visits]
    groups: dict[object, list[int]] = {}
    for place, visit in enumerate(visits):
        rules.require_variants(visit.variants or {})
        rules.require_item(names, visit.item)
        check_seed(visit.seed)
        asked = visit.explain, visit.seed, *visit.columns
        key: object = asked if _is_plain(snapshot, visit) else place
        groups.setdefault(key, []).append(place)

    asks_twice = sum(rules.may_use(name, "recommend") for name in names) > 1
    answers: list[list[ShelfList]] = [[] for _ in visits]
    for key, places in groups.items():
        if isinstance(key, tuple):
            who = Recipients.by_key(snapshot, [units[place] for place in places])
        else:
            who = _described(snapshot, visits[places[0]])
        pages = Pages(snapshot, who, [visits[place] for place in places], asks_twice)
        for name in names:
            experiment = rules.experiment_on.get(name)
            variants = [_variant(experiment, visits[place], units[place]) for place in places]
            lists = pages.add([rules.shelf(name, variant) for variant in variants])
            for place, variant, items in zip(places, variants, lists, strict=True):
                assigned = experiment if variant else None
                answers[place].append(ShelfList(name, items, assigned, variant, units[place]))
    return answers


def warm_up_shelves(snapshot: Snapshot) -> None:
    """Make every shelf in every variant once, so that no request waits to compile or to count."""
    rules, data = rules_of(snapshot), snapshot.data
    visit = Visit(item=data.items.ids[0], explain=True)
    variants = (shelf for each in rules.experiments.values() for shelf in each.variants.values())
    for shelf in [*rules.shelves.values(), *variants]:
        Pages(snapshot, Recipients(data.users, np.zeros(1, np.int32)), [visit]).add([shelf])


def unit_of(snapshot: Snapshot, user: Id | None, session: Id | None) -> str | None:
    """The id that experiments assign. A session that has signed in stands for its user."""
    role, given = ("session", session) if user is None else ("user", user)
    if given is None:
        return None
    if not (key := key_of(given)) or (isinstance(given, Iterable) and not isinstance(given, str)):
        raise InputError(f"A page is for one {role}, whose id is not empty.")
    prefix = SESSION_PREFIX if user is None else ""
    return snapshot.interactions.user_id(prefix + snapshot.data.options.key(role, key))


class Pages:
    """A page for each of several people, filled a shelf at a time. Histories are read once."""

    def __init__(
        self, snapshot: Snapshot, who: Recipients, visits: Sequence[Visit], reuses: bool = False
    ) -> None:
        self._snapshot, self._who, self._visits = snapshot, who, visits
        self._runners_up = RunnersUp() if reuses else None
        self._query = who.query(snapshot, who.rows, False)
        self._items = [_indices(snapshot, visit.item, "the page")[:1] for visit in visits]
        self._shown = [
            item + _indices(snapshot, visit.exclude, "exclude")
            for item, visit in zip(self._items, visits, strict=True)
        ]

    def add(self, shelves: Sequence[Shelf]) -> list[Records]:
        """One more list for each person, with no item that is on their page already."""
        groups: dict[object, list[int]] = {}
        for row, (shelf, visit) in enumerate(zip(shelves, self._visits, strict=True)):
            # A filter's factors are for all its rows, so someone with their own goes alone.
            key = id(shelf), bool(self._items[row]), row if _sinks(shelf, visit) else None
            groups.setdefault(key, []).append(row)
        found: dict[int, Records] = {}
        for rows in groups.values():
            found.update(zip(rows, self._lists(shelves[rows[0]], rows), strict=True))
        return [found[row] for row in range(len(shelves))]

    def _lists(self, shelf: Shelf, rows: list[int]) -> list[Records]:
        snapshot, visit = self._snapshot, self._visits[rows[0]]
        shelf = shelf._replace(options=(options := _options(snapshot, shelf, visit)))
        who, query = self._who, self._query
        if len(rows) < query.n_rows:
            who, query = who._replace(rows=who.rows[rows]), query.take(np.array(rows))
        if options.explore:
            options = options._replace(seed=visit.seed, click_counts=visit.click_counts)
        if options.repeats or shelf.source == "again":
            query = query._replace(repeats=True)

        source = self._source(shelf, rows, who, query)
        boost = item_boost(snapshot, options)
        if _sinks(shelf, visit):
            boost = boost.copy()
            boost[visit.ignored[0]] *= visit.ignored[1]
        in_basket = []
        if who.extra is not None and shelf.source == "again":
            in_basket = who.extra.item[who.extra.feedback & SEEN > 0].tolist()
        excluded = _with_more(query.excluded, [self._shown[row] + in_basket for row in rows])
        explain = shelf.explain or visit.explain
        lists, notes = listed(snapshot, source, ItemFilter(boost, excluded), options, explain)
        for row, listed_items in zip(rows, lists.items.tolist(), strict=True):
            self._shown[row] += [item for item in listed_items if item >= 0]
        return list_records(snapshot, lists, (*options.columns, *visit.columns), notes)

    def _source(self, shelf: Shelf, rows: list[int], who: Recipients, query: Query) -> Source:
        snapshot, name = self._snapshot, shelf.source
        if name == "similar" and self._items[rows[0]]:
            items = np.array([self._items[row][0] for row in rows], np.int32)
            top = similarity_ranker(snapshot, shelf.by)
            return similar(snapshot, top, item_query(snapshot, items))
        if name == "similar":  # A product that the model has not heard of must not cost its page.
            name = "recommend"
        if name == "recommend" and self._runners_up and not who.is_basket:
            top = self._runners_up.reusing(snapshot.scorer.top, query, rows)
            return recommended(snapshot, who, query, shelf.options, top)
        return FOR_PEOPLE[name](snapshot, who, query, shelf.options)


def page_table(snapshot: Snapshot, shelves: Sequence[ShelfList]) -> pl.DataFrame:
    """All the rows of a page. A column that only some shelves have has gaps."""
    rows = [
        {"shelf": each.shelf, "variant": each.variant} | row
        for each in shelves
        for row in each.items
    ]
    data = snapshot.data
    given = {name: None for each in shelves for row in each.items[:1] for name in row}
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


def _is_plain(snapshot: Snapshot, visit: Visit) -> bool:
    """Whether the model already holds all that is said of the person."""
    if not (visit.history is None and visit.dislikes is None and visit.attributes is None):
        return False
    is_signing_in = visit.user is not None and visit.session is not None
    return not is_signing_in or after_session(snapshot, visit.session, None) is None


def _described(snapshot: Snapshot, visit: Visit) -> Recipients:
    history = [] if visit.history is None else visit.history  # None alone would mean everyone.
    return Recipients.of(
        snapshot, visit.user, history, visit.dislikes, visit.attributes, visit.session
    )


def _variant(experiment: Experiment | None, visit: Visit, unit: str | None) -> str | None:
    if experiment is None:
        return None
    return (visit.variants or {}).get(experiment.name) or (unit and experiment.variant_for(unit))


def _options(snapshot: Snapshot, shelf: Shelf, visit: Visit) -> ListOptions:
    """Without the ids that a fit has dropped, of which it warned. Each request need not."""

    def pruned() -> tuple[Shelf, ListOptions]:  # The entry holds the shelf, to keep its id taken.
        data, known = snapshot.data, dict[str, Any]()
        for name, each in FILTERS.items():
            if each.kind in ("ids", "allow-list") and (ids := getattr(shelf.options, name)):
                keys = keys_of(ids, "item", data.options)
                known[name] = [key for key in keys if data.items.find(key) != UNKNOWN]
        return shelf, shelf.options._replace(**known)

    options = snapshot.cache.get(("shelf", id(shelf)), pruned)[1]
    if visit.basket_weight is None or visit.history is None:
        return options
    return options._replace(basket_weight=visit.basket_weight)


def _sinks(shelf: Shelf, visit: Visit) -> bool:
    return shelf.sink and len(visit.ignored[0]) > 0


def _indices(snapshot: Snapshot, items: Ids, place: str) -> list[int]:
    return [] if items is None else known_items(snapshot, items, place).tolist()


def _with_more(excluded: CSRPattern, more: list[list[int]]) -> CSRPattern:
    """`union`, which for a few short rows is quicker on plain lists."""
    if not any(more):
        return excluded
    rows = [sorted({*excluded.row(row).tolist(), *items}) for row, items in enumerate(more)]
    indptr = np.array([0, *accumulate(map(len, rows))])
    return CSRPattern(indptr, np.array([*chain.from_iterable(rows)], np.int32))
