"""What a list's items may come from, and the reasons that each source can give for them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ripplerec.data.query import Query
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top
from ripplerec.recommender.again import due_items
from ripplerec.recommender.exploration import explored
from ripplerec.recommender.fallback import Lists, Top
from ripplerec.recommender.lists import make_lists
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.placement import RULES, Make, with_rules
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.reranking import reranked
from ripplerec.recommender.tables import Notes
from ripplerec.recommender.trending import trends
from ripplerec.recommender.wording import (
    name_keys,
    nameable,
    popularity_sentences,
    purchase_sentences,
    sentences,
    short_names,
    under_rule,
)
from ripplerec.state.snapshot import Snapshot

CITED = 4  # A reason names at most two history items. The rest are spares for retired ones.


class Source(NamedTuple):
    """Bound to the rows of one query."""

    make: Make
    reasons: Callable[[CSRPattern, Array], list[str]]  # for listed items, and their `fallback`
    query: Query
    owners: Array  # the index of each row's user, or of its item


def listed(
    snapshot: Snapshot,
    source: Source,
    item_filter: ItemFilter,
    options: ListOptions,
    explain: bool = False,
) -> tuple[Lists, Notes]:
    """Finished lists, with each item's `rule` if there are rules, and its `reason` if asked."""
    placed, chances = with_rules(snapshot, source.make, item_filter, options), None
    if options.explore:
        asked = source.make, source.query, source.owners
        placed, chances = explored(snapshot, placed, *asked, item_filter, options)
    (lists, rules), notes = placed, dict[str, list[Any]]()
    if rules is not None:
        notes["rule"] = [RULES[code] for code in rules[lists.items >= 0].tolist()]
    if chances is not None:
        notes["propensity"] = [chance or None for chance in chances[lists.items >= 0].tolist()]
    if explain:
        said = source.reasons(CSRPattern.from_padded(lists.items), lists.fallback[lists.items >= 0])
        notes["reason"] = said if rules is None else [*map(under_rule, said, notes["rule"])]
    return lists, notes


def recommended(
    snapshot: Snapshot, who: Recipients, query: Query, options: ListOptions, top: Top | None = None
) -> Source:
    """The model's own lists. `top` may stand in for its scorer's."""
    scorer = who.scorer(snapshot, options)

    def reasons(pairs: CSRPattern, fallback: Array) -> list[str]:
        found = scorer.contributions(query, pairs, CITED)
        return sentences(snapshot, who, query, pairs, fallback, found)

    return Source(partial(make_lists, snapshot, top or scorer.top, query), reasons, query, who.rows)


def popular(snapshot: Snapshot, who: Recipients, query: Query, options: ListOptions) -> Source:
    def make(item_filter: ItemFilter, options: ListOptions) -> Lists:
        lists = make_lists(snapshot, snapshot.popular.top, query, item_filter, options)
        return lists._replace(fallback=(lists.scores <= 0) & (lists.items >= 0))

    return Source(
        make, lambda pairs, _: popularity_sentences(snapshot, pairs.indices), query, who.rows
    )


def trending(snapshot: Snapshot, who: Recipients, query: Query, options: ListOptions) -> Source:
    scorer, is_rising = trends(snapshot)

    def make(item_filter: ItemFilter, options: ListOptions) -> Lists:
        lists = make_lists(snapshot, scorer.top, query, item_filter, options)
        return lists._replace(fallback=~is_rising[lists.items] & (lists.items >= 0))

    def reasons(pairs: CSRPattern, fallback: Array) -> list[str]:
        return np.where(
            fallback, popularity_sentences(snapshot, pairs.indices), "Trending"
        ).tolist()

    return Source(make, reasons, query, who.rows)


def again(snapshot: Snapshot, who: Recipients, query: Query, options: ListOptions) -> Source:
    """Nothing fills a short list, which would offer "again" what was never bought."""
    due = query._replace(histories=due_items(snapshot, who.rows, query.histories))

    def make(item_filter: ItemFilter, options: ListOptions) -> Lists:
        if not options.variety and not options.max_per:
            items, scores = _top_due(due, min(options.k, len(item_filter.boost)), item_filter)
            return Lists(items, scores, np.zeros(items.shape, bool))
        items, scores, fallback = reranked(snapshot, _top_due, due, item_filter, options)
        order = np.arange(len(items))[:, None], np.argsort(fallback, axis=1, kind="stable")
        items, scores = np.where(fallback, -1, items), scores * ~fallback
        return Lists(items[order], scores[order], np.zeros(items.shape, bool))

    return Source(
        make, lambda pairs, _: purchase_sentences(snapshot, who, due, pairs), query, who.rows
    )


def similar(snapshot: Snapshot, top: Top, query: Query) -> Source:
    """Each row of the query is a history of one item."""

    def reasons(pairs: CSRPattern, fallback: Array) -> list[str]:
        names, keys = short_names(snapshot), name_keys(snapshot)
        sources = query.histories.likes.indices[pairs.owners]
        may_name = nameable(snapshot)[sources] & (keys[sources] != keys[pairs.indices])
        related = [
            f"Related to {names[item] if is_named else 'this item'}"
            for item, is_named in zip(sources.tolist(), may_name.tolist(), strict=True)
        ]
        return np.where(fallback, popularity_sentences(snapshot, pairs.indices), related).tolist()

    return Source(
        partial(make_lists, snapshot, top, query), reasons, query, query.histories.likes.indices
    )


FOR_PEOPLE: dict[str, Callable[[Snapshot, Recipients, Query, ListOptions], Source]] = {
    "recommend": recommended,
    "popular": popular,
    "trending": trending,
    "again": again,
}


def _top_due(due: Query, n: int, item_filter: ItemFilter) -> Ranking:
    likes, excluded = due.histories.likes, item_filter.excluded
    if len(excluded.indices):
        likes = likes.keep(excluded.find(likes.rows.owners, likes.indices) < 0)
    return listed_top(likes, n, item_filter.boost)
