"""The signature and documentation of `rr.read`. A test keeps them in step with `ReadOptions`."""

from collections.abc import Mapping, Sequence
from typing import Literal

from ripplerec.data.dataset import Dataset
from ripplerec.data.types import FilePath, Id, SparseMatrix, TableSource
from ripplerec.io.reading.assembly import assemble
from ripplerec.keywords import suggests_keywords


@suggests_keywords
def read(
    events: TableSource | SparseMatrix,
    *,
    items: TableSource | None = None,
    users: TableSource | None = None,
    kg: TableSource | None = None,
    links: TableSource | None = None,
    valid: TableSource | None = None,
    orders: TableSource | None = None,
    query: str | None = None,
    items_query: str | None = None,
    users_query: str | None = None,
    embed: FilePath | None = None,
    user_col: str | None = None,
    session_col: str | None = None,
    item_col: str | None = None,
    time_col: str | None = None,
    sequence_col: str | None = None,
    rating_col: str | None = None,
    label_col: str | None = None,
    quantity_col: str | None = None,
    revenue_col: str | None = None,
    basket_col: str | None = None,
    type_col: str | None = None,
    name_col: str | None = None,
    columns: str | Sequence[str] | None = None,
    blank_ids: Mapping[str, Id] | None = None,
    min_rating: float | None = None,
    rating_scale: str | None = None,
    returns: Literal["cancel", "dislike", "ignore"] | None = None,
    counts: Literal["weigh", "ignore"] | None = None,
    view_cooldown: float | None = None,
    where: str | None = None,
    event_weights: Mapping[str, float] | None = None,
    owned_events: str | Sequence[str] | None = None,
    attribute_types: Mapping[str, str] | None = None,
    features: str | Sequence[str] | None = None,
    public_attributes: str | Sequence[str] | None = None,
    keep: str | Sequence[Id] | None = None,
    verb: str | None = None,
    unsold: Literal["auto", "new"] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quoting: Literal["double", "backslash", "none"] | None = None,
    item_separator: str | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["day-first", "month-first", "year-first"] | None = None,
    time_unit: Literal["s", "ms", "us", "ns", "serial"] | None = None,
) -> Dataset:
    """Read an interaction log, and whatever is known about its items and users.

    Each table is a path, a pandas, Polars or Arrow table, or a list of dicts. A path may be the URL
    of an object, such as `s3://bucket/log.parquet`, or of a database. Columns and formats are found
    from the data, so the options after the tables are needed only to overrule that.

    Parameters
    ----------
    events
        The log, with a row for each event. It may also be a SciPy sparse matrix of users by items,
        or a folder, which brings its own side files along.
    items
        Item attributes, with a row for each item.
    users
        User attributes, with a row for each user.
    kg
        A knowledge graph: head, relation and tail.
    links
        Each item's entity in `kg`, or "same" if an entity with an item's id is that item.
    valid
        Events that only choose settings and when to stop.
    orders
        The user and the time of each order, where `events` are only its lines.
    query
        The SQL that selects the events, where `events` is a database.
    items_query
        The SQL that selects the item attributes.
    users_query
        The SQL that selects the user attributes.
    embed
        A sentence model that embeds the items' text now, so that `evaluate` and `tune` can use it.
        See `fit`, whose own `embed` also reuses the vectors of the model that it replaces.
    user_col
        The column of user ids.
    session_col
        The column of sessions, which stand in for missing users, or "none".
    item_col
        The column of item ids.
    time_col
        The column of times, or "none".
    sequence_col
        In place of times: the column of numbers that order each user's events, or "none". Equal
        values are one step, such as a basket.
    rating_col
        The column of ratings, or "none".
    label_col
        The column of 1 (like) and 0 (dislike), or "none".
    quantity_col
        The column of quantities or plays, or "none".
    revenue_col
        The column of what each line sold for, which only `results` uses, or "none".
    basket_col
        The column of order numbers, or "none".
    type_col
        The column of event types, or "none".
    name_col
        The column of item names, or "none".
    columns
        Names for the columns of a log that has no header.
    blank_ids
        By role, an id that stands for none, such as `{"user": 0}`. With `""`, none does.
    min_rating
        The lowest rating that counts as a like.
    rating_scale
        The range of ratings, such as "1..5", whose lower half is dislikes; "none" if any counts.
    returns
        What a return or a negative quantity does: cancel (a purchase), dislike or ignore.
    counts
        Whether plays and repeats make a like stronger: weigh or ignore.
    view_cooldown
        For how many hours an item that was only viewed stays out of that user's first five places.
        Default 24.
    where
        Keep only the events that meet this SQL condition.
    event_weights
        Each event type's weight: 0 ignores it, and below 0 is a dislike.
    owned_events
        The event types that mean that the user already has the item.
    attribute_types
        Each attribute's kind: number, category, multi, text, vector, ignore, or multi:SEPARATOR.
    features
        Item attributes to learn from without testing them on held-out events, or "all".
    public_attributes
        Item attributes or graph relations that reasons may name, or "all". "none" hides the usual
        ones, such as brand.
    keep
        List what a fit would leave out: fees, stale, dropped, all, or items by id.
    verb
        What reasons say that a user did, such as 'watched'.
    unsold
        Which items without events are new arrivals: the recently added, or all.
    encoding
        The encoding of text files that are not UTF-8.
    separator
        What separates the cells, such as ';' or 'tab'.
    quoting
        How a quote is written in a cell: double (""), backslash, or none (as it is).
    item_separator
        What separates several items in one cell, such as 'space'; or "none".
    sheet
        The worksheet that holds the events.
    decimal
        The decimal mark, '.' or ',', for a number like 1,234.
    date_order
        day-first, month-first or year-first, for a date like 01/02/03.
    time_unit
        For times that are numbers: s, ms, us, ns, or serial (spreadsheet days).

    Returns
    -------
    Dataset
        Its `summary` says what was read, and what was set aside.

    Raises
    ------
    InputError
        If a table cannot be read in one certain way. The message names the option that settles it.

    Examples
    --------
    >>> rr.read("sales.csv", items="products.csv")
    Dataset(8,094 events, 400 users, 241 items)
    >>> rr.read([{"who": "ann", "what": "tea"}], user_col="who", item_col="what").n_items
    1
    """
    return assemble(**locals())
