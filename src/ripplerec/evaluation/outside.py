"""Lists that another tool made, read so that they can be judged like our own."""

import numpy as np
import polars as pl

from ripplerec.data.cells import role_ids
from ripplerec.data.numbers import parse_numbers
from ripplerec.data.options import ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading import Source
from ripplerec.io.reading.columns import find_column, spellings
from ripplerec.io.reading.headers import TableSpec
from ripplerec.io.reading.id_lists import PAIR
from ripplerec.io.reading.roles import find_roles, require_roles
from ripplerec.io.reading.sources import open_table
from ripplerec.io.reading.table import samples
from ripplerec.kernels.csr import Array
from ripplerec.splitting.split import Split


def read_lists(source: Source, split: Split, k: int) -> tuple[Array, list[str]]:
    """A list of k items for each of `split.all_users`, and notes on what was left out.

    Rows go by `rank`, or else by `score`, or else as they stand. As with our own lists, an item
    counts once and seen items leave before the cut. An unknown item keeps its place, as a miss.
    """
    rows, name = _ordered_rows(source, split.train.options)
    users = split.all_users.index(rows["user"])
    items = split.all_items.extended(rows["item"]).index(rows["item"])
    for role, known, ids in [
        ("user", np.isin(users, split.users), split.all_users.ids),
        ("item", items < len(split.all_items), split.all_items.ids),
    ]:
        if not known.any():
            raise InputError(
                f"{name} names no {role} of the test. Its ids are like {samples(rows[role])}, "
                f"and the log's are like {samples(ids)}."
            )
    seen = split.known.query(repeats=split.repeats).excluded.find(users, items) >= 0
    kept = (
        pl.DataFrame({"user": users, "item": items})
        .filter((users >= 0) & ~seen)
        .unique(maintain_order=True)
        .with_columns(place=pl.int_range(pl.len()).over("user"))
        .filter(pl.col("place") < k)
    )
    lists = np.full((len(split.all_users), k), -1, np.int32)
    lists[kept["user"].to_numpy(), kept["place"].to_numpy()] = kept["item"].to_numpy()
    counts = {
        "Rows dropped because the user already has the item": seen,
        "Places that hold an unknown item": lists[split.users] >= len(split.all_items),
        "Tested users with no list, who score 0": lists[split.users, 0] < 0,
    }
    return lists, [f"{what}: {mask.sum():,}." for what, mask in counts.items() if mask.any()]


def _ordered_rows(source: Source, read_as: ReadOptions) -> tuple[pl.DataFrame, str]:
    """The file is another tool's, so of the log's options only the meaning of its ids applies."""
    options = ReadOptions(
        user_col=read_as.user_col or read_as.session_col, item_col=read_as.item_col
    )
    table = open_table(
        source, TableSpec("the lists table", spellings(PAIR, options), "data"), options
    )
    frame = table.frame
    roles = find_roles(frame.columns, PAIR, options, table.name, strict=False)
    require_roles(roles, PAIR, frame.columns, table.name)
    with table.locating_errors():
        rows = pl.DataFrame({r: role_ids(frame[c], r, read_as).values for r, c in roles.items()})
        rank, score = find_column("rank", frame.columns), find_column("score", frame.columns)
        if column := rank or score:
            order = pl.lit(parse_numbers(frame[column], None).values)
            rows = rows.sort(order, descending=not rank, nulls_last=True, maintain_order=True)
    return rows.drop_nulls(), table.name
