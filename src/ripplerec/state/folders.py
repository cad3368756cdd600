"""What can be done to a model's folder without loading the model."""

from contextlib import closing

import polars as pl

from ripplerec.data.arrivals import ARRIVAL, NOT_BEFORE, STAMPS
from ripplerec.data.types import FilePath
from ripplerec.store.changes import merged_events
from ripplerec.store.copying import copy_folder
from ripplerec.store.folder import ModelFolder


def copy(source: FilePath, target: FilePath) -> None:
    """Copy a model whole, with its log and its spare generation, to a new folder.

    The copy is of one moment, even while a server writes to the model or a fit replaces it.

    Parameters
    ----------
    source
        The model's folder.
    target
        A new folder.

    Examples
    --------
    >>> rr.copy("shop.model", "backup.model")
    >>> rr.load("backup.model").info()["users"]
    400
    """
    copy_folder(ModelFolder(source), ModelFolder(target))


def logged_events(path: FilePath) -> pl.DataFrame:
    """Every event that arrived by an update, in order, as a table that `read` takes.

    Parameters
    ----------
    path
        The model's folder.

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
    folder = ModelFolder(path)
    folder.manifest()
    with closing(folder.open_log()) as log:
        table = merged_events(log.read(kind="events")[0]).table
    if times := [name for name in ("time", ARRIVAL, NOT_BEFORE) if name in table]:
        microseconds = (pl.coalesce(times).cast(pl.Float64) * 1e6).round().cast(pl.Int64)
        table = table.with_columns(time=microseconds.cast(pl.Datetime("us", "UTC")))
    if "type" in table:  # An event that came without a type counted as a purchase.
        table = table.with_columns(pl.col("type").fill_null("purchase"))
    return table.drop("feedback", "weight", *STAMPS, strict=False)
