"""From a scorer's top items to finished lists: the fallback, reranking and view cooldown."""

from ripplerec.data.query import Query
from ripplerec.kernels.topk import ItemFilter
from ripplerec.recommender.fallback import Lists, Top
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.reranking import reranked
from ripplerec.recommender.view_cooldown import with_view_cooldown
from ripplerec.state.snapshot import Snapshot


def make_lists(
    snapshot: Snapshot, top: Top, query: Query, item_filter: ItemFilter, options: ListOptions
) -> Lists:
    """A list for each row of the query. Every kind of list is made here."""
    hours = snapshot.data.options.view_cooldown
    if not hours or query.repeats or not snapshot.interactions.has_types:
        return reranked(snapshot, top, query, item_filter, options)

    def make(query: Query, item_filter: ItemFilter, k: int) -> Lists:
        return reranked(snapshot, top, query, item_filter, options._replace(k=k))

    return with_view_cooldown(make, query, item_filter, options.k, hours, bool(options.max_per))
