"""What can be done to a model's folder without loading the model."""

import os
from contextlib import closing

import polars as pl

from ripplerec.errors import InputError
from ripplerec.recommender.overlap import NOT_BEFORE
from ripplerec.store.folder import ModelFolder


def rollback(path: str | os.PathLike[str]) -> None:
    """Swap the current generation with the one before it. The log is kept whole."""
    folder = ModelFolder(path)
    folder.manifest()
    with folder.writing() as manifest:
        if len(manifest.generations) < 2:
            raise InputError("This model has no earlier generation to go back to.")
        folder.read(manifest.generations[1])
        folder.switch(manifest._replace(generations=manifest.generations[::-1]))


def logged_events(path: str | os.PathLike[str]) -> pl.DataFrame:
    """Every event that arrived by an update, in order, as a table that `read` takes."""
    folder = ModelFolder(path)
    folder.manifest()
    with closing(folder.open_log()) as log:
        tables = [change.table for change in log.read(kind="events")[0]]
    blank = pl.DataFrame(schema={"user": pl.String, "item": pl.String, "stance": pl.Int64})
    table = pl.concat([blank, *tables], how="diagonal_relaxed").drop(NOT_BEFORE, strict=False)
    if "time" in table:
        microseconds = (pl.col("time").cast(pl.Float64) * 1e6).round().cast(pl.Int64)
        table = table.with_columns(microseconds.cast(pl.Datetime("us", "UTC")))
    if "type" in table:  # An event that came without a type counted as a purchase.
        table = table.with_columns(pl.col("type").fill_null("purchase"))
    return table.drop("stance", "weight", strict=False)
