"""The places that exploration drew, from a model's log of served lists, and which were clicked."""

import time
from contextlib import closing

import polars as pl

from ripplerec.data.events import DAY, HOUR
from ripplerec.errors import InputError, suggestion
from ripplerec.experiments.outcomes import outcomes
from ripplerec.state.loading import read_model
from ripplerec.store.changes import merged_events
from ripplerec.store.interface import Store
from ripplerec.store.served import KEPT_DAYS, SCHEMA


def logged_draws(store: Store, shelf: str | None) -> pl.DataFrame:
    """`user`, `rank`, `item`, `click` and `propensity`.

    Only an event with the list's request id is a click, since one that is credited by time may
    belong to another list.
    """
    snapshot, oldest = read_model(store)[0], time.time() - KEPT_DAYS * DAY
    with closing(store.open_log()) as log, closing(store.open_served()) as served:
        parts = [_drawn(table, oldest) for table, _ in served.tables()]
        draws = pl.concat([_drawn(pl.LazyFrame(schema=SCHEMA), oldest), *parts])
        if draws.is_empty():
            raise InputError(
                f"{store.shown} has logged no list with propensities. Serve some with `explore`."
            )
        since = draws["time"].to_numpy().min() - HOUR
        events = outcomes(snapshot, merged_events(log.read(kind="events")[0]), since)
    if shelf is not None:
        if shelf not in (shelves := draws["shelf"].unique().sort().to_list()):
            advice = suggestion(shelf, shelves)
            raise InputError(f"No list of the shelf {shelf[:60]!r} has explored. {advice}")
        draws = draws.filter(shelf=shelf)
    clicked = events.select("request_id", "item", click=1.0).unique()
    return draws.join(clicked, ["request_id", "item"], "left", maintain_order="left").select(
        "user", "rank", "item", pl.col("click").fill_null(0), pl.col("propensity").cast(pl.Float64)
    )


def _drawn(lists: pl.LazyFrame, oldest: float) -> pl.DataFrame:
    length = pl.col("propensities").list.len()
    columns = {"item": "items", "propensity": "propensities"}
    ranks = pl.int_ranges(1, length + 1, dtype=pl.Int32)
    return (
        lists.filter(length > 0, pl.col("time") >= oldest)
        .select("request_id", "time", "user", "shelf", rank=ranks, **columns)
        .explode("rank", *columns)
        .drop_nulls("propensity")
        .collect()
    )
