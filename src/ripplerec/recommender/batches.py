"""Lists as tables, made a batch at a time so that memory stays bounded."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ripplerec.data.types import Ids, Pairs
from ripplerec.kernels.csr import Array
from ripplerec.kernels.topk import ItemFilter
from ripplerec.memory import require_memory
from ripplerec.progress import tracked
from ripplerec.recommender.catalogue import item_boost, item_indices
from ripplerec.recommender.fallback import Lists
from ripplerec.recommender.lists import make_lists
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.similar import Similarity, item_query, similarity_ranker
from ripplerec.recommender.sources import FOR_PEOPLE, listed, similar
from ripplerec.recommender.tables import Records, list_records, list_table
from ripplerec.state.snapshot import Snapshot

BATCH_CELLS = 2**20  # rows × k that are ranked at a time
BYTES_PER_ROW = 64


def batch_size(k: int) -> int:
    return min(max(BATCH_CELLS // k, 1), 32_768)


def user_lists(
    snapshot: Snapshot,
    recipients: Recipients,
    options: ListOptions,
    exclude_pairs: Pairs | None,
    explain: bool,
    source: str = "recommend",
) -> Iterator[pl.DataFrame]:
    boost, owners = item_boost(snapshot, options), recipients.known.ids.alias("user")
    sent = None if exclude_pairs is None else recipients.pairs(snapshot, exclude_pairs)
    for rows in tracked("Recommending", recipients.rows, batch_size(min(options.k, len(boost)))):
        query = recipients.query(snapshot, rows, options.repeats)
        excluded = query.excluded if sent is None else query.excluded.union(sent.take(rows))
        made_by = FOR_PEOPLE[source](snapshot, recipients._replace(rows=rows), query, options)
        lists, notes = listed(snapshot, made_by, ItemFilter(boost, excluded), options, explain)
        yield list_table(snapshot, owners, rows, lists, options, notes)


def similar_lists(
    snapshot: Snapshot, item: Ids, by: Similarity, options: ListOptions
) -> Iterator[pl.DataFrame]:
    top, boost = similarity_ranker(snapshot, by), item_boost(snapshot, options)
    items = np.arange(len(boost), dtype=np.int32) if item is None else item_indices(snapshot, item)
    sources = snapshot.data.items.ids.alias("source")
    for rows in tracked("Finding similar items", items, batch_size(min(options.k, len(boost)))):
        query = item_query(snapshot, rows)
        item_filter = ItemFilter(boost, query.excluded)
        lists, notes = listed(snapshot, similar(snapshot, top, query), item_filter, options)
        yield list_table(snapshot, sources, rows, lists, options, notes)


def user_records(
    snapshot: Snapshot,
    recipients: Recipients,
    options: ListOptions,
    explain: bool = False,
    source: str = "recommend",
) -> list[Records]:
    """The lists of a few people as plain values, which takes less time than a table."""
    query = recipients.query(snapshot, recipients.rows, options.repeats)
    made_by = FOR_PEOPLE[source](snapshot, recipients, query, options)
    item_filter = ItemFilter(item_boost(snapshot, options), query.excluded)
    lists, notes = listed(snapshot, made_by, item_filter, options, explain)
    return list_records(snapshot, lists, options.columns, notes)


def similar_records(
    snapshot: Snapshot, items: Ids, by: Similarity, options: ListOptions
) -> list[Records]:
    """As `user_records`, for the items most like each of a few."""
    query = item_query(snapshot, item_indices(snapshot, items))
    source = similar(snapshot, similarity_ranker(snapshot, by), query)
    item_filter = ItemFilter(item_boost(snapshot, options), query.excluded)
    lists, notes = listed(snapshot, source, item_filter, options)
    return list_records(snapshot, lists, options.columns, notes)


def lists_by_index(snapshot: Snapshot, users: Array, boost: Array, options: ListOptions) -> Lists:
    """The lists of known users, by index, with nothing added to their histories."""
    query = snapshot.query(users, options.repeats)
    return make_lists(
        snapshot, snapshot.scorer.top, query, ItemFilter(boost, query.excluded), options
    )


def concatenated(batches: Iterator[pl.DataFrame]) -> pl.DataFrame:
    """All batches as one table, if that fits in memory."""
    tables = [next(batches)]
    for table in batches:
        tables.append(table)
        remedy = "Lower k, or write to a file, which streams."
        require_memory(BYTES_PER_ROW * sum(map(len, tables)), "This many rows", remedy)
    return tables[0] if len(tables) == 1 else pl.concat(tables, rechunk=False)
