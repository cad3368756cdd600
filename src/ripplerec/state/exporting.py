"""Taking a saved model, or its events, out of its store without loading it."""

from contextlib import closing

import polars as pl

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.arrivals import ARRIVAL, NOT_BEFORE, STAMPS
from ripplerec.data.events import CLOCK_TIMES_START
from ripplerec.data.sign_ins import no_sign_ins
from ripplerec.data.types import FilePath
from ripplerec.store.changes import merged_events
from ripplerec.store.copying import copy_model
from ripplerec.store.opening import open_store


def copy(source: FilePath, target: FilePath) -> None:
    """Copy a model whole, with its log, its served lists and its spare generation.

    The copy is of one moment, even while a server writes to the model or a fit replaces it.

    Parameters
    ----------
    source
        The model's folder or URL.
    target
        A new folder, or the URL of a model that does not exist yet.

    Examples
    --------
    >>> rr.copy("shop.model", "backup.model")
    >>> rr.load("backup.model").info()["users"]
    400
    """
    copy_model(open_store(source), open_store(target))


def logged_events(path: FilePath) -> pl.DataFrame:
    """Every event that arrived by an update, in order, as a table that `read` takes.

    Parameters
    ----------
    path
        The model's folder or URL.

    Returns
    -------
    polars.DataFrame
        A row for each event, with `user`, `item` and the other columns that the updates had.

    Examples
    --------
    >>> added = rr.load("shop.model", live=True).update([{"user": "C001", "item": "P013"}])
    >>> rr.logged_events("shop.model")["user", "item"].rows()
    [('C001', 'P013')]
    """
    store = open_store(path)
    store.manifest()  # Refuses a path that holds no model.
    with closing(store.open_log()) as log:
        table = merged_events(log.read(kind="events")[0]).table
        sign_ins = [change.table for change in log.read(kind="sign_ins")[0]]
    if "session" in table:
        table = _with_signed_in_users(table, sign_ins)
    if steps := _step_columns(table):
        numbers = table.select(pl.coalesce(steps)).to_series()
        numbers = numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers
        table = table.with_columns(sequence=numbers).drop("time", strict=False)
    elif times := [name for name in ("time", ARRIVAL, NOT_BEFORE) if name in table]:
        microseconds = (pl.coalesce(times).cast(pl.Float64) * 1e6).round().cast(pl.Int64)
        table = table.with_columns(time=microseconds.cast(pl.Datetime("us", "UTC")))
    if "type" in table:  # An event that came without a type counted as a purchase.
        table = table.with_columns(pl.col("type").fill_null("purchase"))
    return table.drop("feedback", "weight", *STAMPS, strict=False)


def _with_signed_in_users(table: pl.DataFrame, sign_ins: list[pl.DataFrame]) -> pl.DataFrame:
    """A session's anonymous events go to the first user who signed in, or else have no user."""
    owners = pl.concat([no_sign_ins().table, *sign_ins]).unique("session", keep="first")
    session = pl.col("session").cast(pl.String)
    owner = session.replace_strict(owners["session"], owners["user"], default=None)
    table = table.with_columns(
        user=pl.when(pl.col("user") == SESSION_PREFIX + session).then(owner).otherwise("user")
    )
    return table if table["user"].count() else table.drop("user")


def _step_columns(table: pl.DataFrame) -> list[str]:
    """Where the events' steps are, if the model has steps in place of times."""
    names = [name for name in ("sequence", NOT_BEFORE) if name in table]
    is_made_up = (
        names
        and "time" not in table
        and (table[names[0]].cast(pl.Float64) < CLOCK_TIMES_START).any()
    )
    return names if "sequence" in table or is_made_up else []
