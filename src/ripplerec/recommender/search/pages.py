"""One page of a search's results, and how many there are."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.query import Query
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top
from ripplerec.recommender.catalogue import boost_factors, item_boost
from ripplerec.recommender.fallback import Lists
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.reranking import reranked
from ripplerec.recommender.search.ranking import KINDS, find_matches
from ripplerec.recommender.tables import list_table
from ripplerec.state.snapshot import Snapshot

MAX_CHARACTERS = 1000
RERANKED = 500  # results, whatever the page, so that pages neither overlap nor skip


class Page(NamedTuple):
    items: Array  # int32, best first
    scores: Array
    kinds: Array  # places in KINDS
    offset: int
    total: int  # on all pages

    def table(self, snapshot: Snapshot, options: ListOptions) -> pl.DataFrame:
        """A list's columns, with `match` in place of `fallback`, and no `user`."""
        if len(self.items):
            ranking = Ranking(self.items[None], self.scores[None])
        else:
            ranking = Ranking.empty(1, 1)
        lists = Lists(*ranking, np.zeros(ranking.items.shape, bool))
        notes = {}
        if options.boost:
            is_raised = boost_factors(snapshot, options)[self.items] > 1
            notes["rule"] = ["boost" if each else None for each in is_raised]
        nobody = pl.Series("user", [0]), np.zeros(1, np.int32)
        table = list_table(snapshot, *nobody, lists, options, notes)
        _, rank, item, score, _, *described = table.get_columns()
        match = pl.Series("match", [KINDS[kind] for kind in self.kinds.tolist()], pl.String)
        described = [c.alias("item_match") if c.name == "match" else c for c in described]
        rank = rank + self.offset if self.offset and len(rank) else rank
        return pl.DataFrame([rank, item, score, match, *described])


def search_page(
    snapshot: Snapshot,
    text: str,
    options: ListOptions,
    offset: int = 0,
    person: Recipients | None = None,
    by_meaning: bool = True,
) -> Page:
    """The `options.k` results that follow the first `offset`. By default, for a stranger."""
    text = _checked(text, offset)
    person = person or Recipients.of(snapshot, history=[])
    if len(person.rows) != 1:
        raise InputError("A search is for one user at a time.")
    boost, query = item_boost(snapshot, options), person.query(snapshot, person.rows, repeats=True)
    taste = person.scorer(snapshot, options), query
    matches = find_matches(snapshot, text, boost > 0, taste, by_meaning)
    scores, total = matches.scores(boost), len(matches.items)
    scored = CSRPattern(np.array([0, total]), matches.items).weighted(scores)

    def top(_: Query, n: int, item_filter: ItemFilter) -> Ranking:
        return listed_top(scored, n, item_filter.boost)

    is_match = np.zeros(len(boost), np.float32)
    is_match[matches.items] = 1
    only_matches, end = ItemFilter(is_match, CSRPattern.empty(1)), int(offset) + options.k
    items = top(query, max(min(end, total), 1), only_matches).items[0, :total]
    if total and (options.variety or options.max_per):
        options = options._replace(k=min(total, RERANKED), only=matches.items)
        first = reranked(snapshot, top, query, only_matches, options).items[0]
        first = first[first >= 0]
        rest = items[:0] if options.max_per else items[~np.isin(items, first)]
        items, total = np.append(first, rest), len(first) if options.max_per else total
    items = items[min(offset, total) : min(end, total)]
    places = np.searchsorted(matches.items, items)
    return Page(items, scores[places], matches.kinds[places], int(offset), total)


def _checked(text: str, offset: int) -> str:
    """The text, without the lone surrogates that stand for a command line's stray bytes."""
    if not isinstance(text, str | Integral):
        raise InputError(f"A search takes text, not {type(text).__name__}.")
    if len(text := str(text)) > MAX_CHARACTERS:
        raise InputError(f"A search takes up to {MAX_CHARACTERS:,} characters, not {len(text):,}.")
    if not isinstance(offset, Integral) or offset < 0:
        raise InputError(f"offset must be a whole number from 0 up, not {offset!r}.")
    return text.encode(errors="replace").decode()
