"""Many visitors' histories, given for one request and never stored."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.dataset import Dataset, index_log
from ripplerec.data.events import CLOCK_TIMES_START, LIKED, SEEN
from ripplerec.data.steps import ending_at, latest
from ripplerec.data.vocabulary import UNKNOWN, Vocabulary, key_of
from ripplerec.errors import InputError, listed, warn
from ripplerec.kernels.csr import Array
from ripplerec.recommender.ids import keys_of
from ripplerec.state.snapshot import Snapshot

# The reader's advice names the flags of a fit, which a request for lists does not take.
_FLAG_ADVICE = re.compile(r"(?<=\.) [A-Z](?:(?!\. ).)* --[a-z].*?\.(?= |$)")
_LAYOUT = (
    "Histories are read like the model's log. They need a header with its column names, or with "
    "'user' or 'session', 'item', and 'time' or a numeric 'step'."
)


def read_visitors(snapshot: Snapshot, source: Any) -> Dataset:
    """A user for each visitor, in the order given, with events on the model's items and clock."""
    if isinstance(source, list | tuple) and any(isinstance(row, list | tuple) for row in source):
        raise InputError("histories takes a table, or each visitor's items by id: {'a': [...]}.")
    data = snapshot.data
    ids, log = (
        _of_mapping(snapshot, source) if _is_by_visitor(source) else _of_log(snapshot, source)
    )
    visitors = Vocabulary(ids.unique(maintain_order=True))
    events = index_log(log, visitors, data.items, None)
    if (is_unknown := events.item == UNKNOWN).any():
        unknown = log["item"].filter(is_unknown).unique(maintain_order=True).cast(pl.String)
        warn(f"Unknown items in the histories were left out: {listed(unknown)}.")
        events = events.take(~is_unknown)
    now, times = snapshot.interactions.now, None
    if now is not None:
        if events.time is None and len(events) > len(visitors):
            warn("The histories have no column of times or steps, so each counts as one step.")
        times = _on_the_clock(now, events.user, events.column("time"))
    return Dataset(visitors, data.items, replace(events, time=times), options=data.options)


def _is_by_visitor(source: Any) -> bool:
    """A mapping may also be a table's columns, and then one of them is for the items."""
    from ripplerec.io.reading.columns import name_fits

    return isinstance(source, Mapping) and not any(
        "item" in name_fits(key) for key in source if isinstance(key, str) and len(key) > 1
    )


def _of_mapping(snapshot: Snapshot, histories: Mapping[Any, Any]) -> tuple[pl.Series, pl.DataFrame]:
    rows = [
        (key_of(visitor), item, step, LIKED | SEEN)
        for visitor, history in histories.items()
        for step, item in enumerate(keys_of(history, "item", snapshot.data.options))
    ]
    schema = {"user": pl.String, "item": pl.String, "time": pl.Float64, "feedback": pl.UInt8}
    return pl.Series([*histories], strict=False), pl.DataFrame(rows, schema, orient="row")


def _of_log(snapshot: Snapshot, source: Any) -> tuple[pl.Series, pl.DataFrame]:
    from ripplerec.io.reading import read_log

    try:
        log = read_log(source, snapshot.data.options, loosely=True).table.drop_nulls("user")
    except InputError as error:
        if (problem := _FLAG_ADVICE.sub("", str(error))) == str(error):
            raise
        raise InputError(f"{problem} {_LAYOUT}") from None
    if log["user"].dtype == pl.String:  # A session keeps its own id, unless a user has the same.
        bare = log["user"].str.strip_prefix(SESSION_PREFIX)
        if bare.n_unique() == log["user"].n_unique():
            is_all = "session" in log and bare.equals(log["session"].cast(pl.String))
            log = log.with_columns(user=log["session"] if is_all else bare)
    return log["user"], log


def _on_the_clock(now: float, visitors: Array, times: Array) -> Array:
    """Steps end at the model's present. True times stay, unless they lie past it."""
    if now < CLOCK_TIMES_START or not (times >= CLOCK_TIMES_START).all():
        return ending_at(now, visitors, times, keep_gaps=False)
    ends = latest(visitors, times, visitors.max(initial=0) + 1)
    return times - (ends[visitors] - now).clip(0)
