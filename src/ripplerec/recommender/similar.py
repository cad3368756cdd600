"""Item-to-item lists. Each kind of similarity ranks like a scorer, for a history of one item."""

from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from ripplerec.data.events import LIKED, SEEN, Events
from ripplerec.data.histories import Histories
from ripplerec.data.query import Query
from ripplerec.errors import InputError, suggestion
from ripplerec.kernels.csr import Array
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.recommender.alike import by_content
from ripplerec.recommender.fallback import Top
from ripplerec.recommender.related import related
from ripplerec.state.cooccurrence import Cooccurrence
from ripplerec.state.snapshot import Snapshot

Similarity: TypeAlias = Literal["auto", "users", "basket", "attributes", "model"]
SIMILARITIES = get_args(Similarity)


def item_query(snapshot: Snapshot, items: Array) -> Query:
    """For each item, a stranger who has just chosen it."""
    now, rows = snapshot.interactions.now, np.arange(len(items) + 1)
    feedback = np.full(len(items), LIKED | SEEN, np.uint8)
    events = Events(items, items, feedback, None if now is None else np.full(len(items), now))
    return Query(Histories.of_sorted(events, rows), np.full(len(items), -1, np.int32), now)


def similarity_ranker(snapshot: Snapshot, by: str) -> Top:
    if by not in SIMILARITIES:
        raise InputError(f"similar cannot go by {by!r}. {suggestion(by, SIMILARITIES)}")
    if by == "basket" and snapshot.data.baskets is None:
        raise InputError("This log has no baskets. Fit with --basket-col, or use --by users.")
    if by == "attributes" and snapshot.content is None:
        raise InputError(
            "This model has no graph, and no attributes or embeddings that predict what users "
            "choose. Fit with --items, --kg or --embed, or name an attribute with --feature."
        )
    content = snapshot.content

    def by_attributes(query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        return by_content(snapshot, query.histories.likes.indices, n, item_filter)

    def by_cooccurrence(query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        ranking = _cooccurrence(snapshot, by).top(query.histories.likes.indices, n, item_filter)
        if content is not None and len(unmatched := np.flatnonzero(ranking.items[:, 0] < 0)):
            found = by_attributes(query.take(unmatched), n, item_filter.take(unmatched))
            ranking.items[unmatched], ranking.scores[unmatched] = found
        return ranking

    def by_both(query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        return related(snapshot, _cooccurrence(snapshot, "users"), query, n, item_filter)

    rankers = {"auto": by_both, "attributes": by_attributes, "model": snapshot.scorer.top}
    return rankers.get(by, by_cooccurrence)


def _cooccurrence(snapshot: Snapshot, by: str) -> Cooccurrence:
    """Recounting is slow, so it is done only each time that the log has grown by a thousandth."""
    data, recent = snapshot.data, snapshot.interactions.recent
    step = len(data.events) // 1000 + 1
    n_recent = recent.size // step * step if recent else 0

    def build() -> Cooccurrence:
        counted = replace(snapshot.interactions, recent=recent and recent._replace(size=n_recent))
        return (
            Cooccurrence.by_baskets(counted) if by == "basket" else Cooccurrence.by_users(counted)
        )

    return snapshot.fit.cache.get(by, build, version=len(data.events) + n_recent)
