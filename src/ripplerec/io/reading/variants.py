"""Tables with several rows for one product: its variants, its tags or its properties."""

import re
from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from ripplerec.data.attributes import TEXT_NAMES
from ripplerec.data.cells import CellError, as_text, shown, tidy
from ripplerec.data.options import ReadOptions
from ripplerec.errors import counted
from ripplerec.io.reading.columns import name_fits, plain_name
from ripplerec.io.reading.dtypes import natural
from ripplerec.io.reading.runs import first_row_columns, starts_of
from ripplerec.io.reading.table import Table
from ripplerec.io.times import parse_times

MAX_PROPERTIES = 100

_PROPERTY = re.compile(
    r"(meta)?(property|attribute|attr|feature|field|key|name)(name|key|code|id)?"
)
_VALUE = re.compile(r"\w*(value|val)")


def inherit_product_fields(table: Table, key: str, name: str | None) -> list[str]:
    """Fill a variant's blanks from its product: the first row of its run, or the row it names."""
    frame = table.frame
    cells = pl.DataFrame([c for c in frame if c.name != key and not c.dtype.is_nested()])
    if not any(0 < column.count() < len(column) for column in cells):
        return []
    parents, names = _by_reference(frame, key) or _by_position(cells, name) or (None, [])
    if parents is None:
        return []
    table.frame = frame.with_columns(frame[c].fill_null(frame[c].gather(parents)) for c in names)
    changed = [shown(c) for c in names if table.frame[c].count() > frame[c].count()]
    return [f"Gave each product's {', '.join(changed)} to its variants."] if changed else []


def _by_position(cells: pl.DataFrame, name: str | None) -> tuple[pl.Series, list[str]] | None:
    for handle in cells:
        if handle.has_nulls() or (starts := starts_of(handle)).sum() != handle.n_unique():
            continue
        names = first_row_columns(cells, starts)
        # One sparse column may line up with the runs by chance.
        always = [column for column in names if cells[column].count() == starts.sum()]
        if name in always or (name is None and len(always) > 1):
            return starts.arg_true().gather(starts.cum_sum() - 1), names
    return None


def _by_reference(frame: pl.DataFrame, key: str) -> tuple[pl.Series, list[str]] | None:
    flat = [column for column in frame if not column.dtype.is_nested()]
    ids = [
        c
        for c in flat
        if c.name == key or plain_name(c.name) == "id" or "item" in name_fits(c.name)
    ]
    for column in flat:
        if not re.fullmatch(r"(post)?parent(id|sku|productid|itemid)?", plain_name(column.name)):
            continue
        wanted = as_text(column).str.strip_prefix("id:")
        rows = {
            text: row
            for known in ids
            if known.name != column.name
            for row, text in enumerate(as_text(known))
            if text is not None
        }
        parents = pl.Series([rows.get(text) for text in wanted], dtype=pl.Int64)
        if parents.count():
            own = {column.name, *(c.name for c in ids if c.count() == c.drop_nulls().n_unique())}
            return parents, [c.name for c in flat if c.name not in own | {key}]
    return None


def spread_properties(table: Table, key: str, options: ReadOptions) -> list[str]:
    """Turn rows of id, property and value into a column for each property."""
    others = [column for column in table.frame.columns if column != key]
    values = [column for column in others if _VALUE.fullmatch(plain_name(column))]
    names = [column for column in others if _PROPERTY.fullmatch(plain_name(column))]
    times = [column for column in others if "time" in name_fits(column)]
    if len(values) != 1 or len(names) != 1:
        return []
    frame = table.frame.with_columns(tidy(table.frame[names[0]]), as_text(table.frame[values[0]]))
    # Unless some id has several, `name` and `value` may be the item's own.
    is_plain = plain_name(names[0]) != "name" and len(others) <= 2 + len(times)
    if not is_plain and frame[[key, names[0]]].n_unique() == frame[key].n_unique():
        return []
    if times:  # A log of changes, in which the latest value counts.
        frame = frame.sort(parse_times(frame[times[0]], options).seconds, maintain_order=True)
        frame = frame.unique([key, names[0]], keep="last", maintain_order=True)
    rows = frame.select(id=key, name=names[0], value=values[0]).drop_nulls("name")
    counts = rows.group_by("name").len().sort("len", "name", descending=[True, False])
    rest = [column for column in others if column not in (*names, *values, *times)]
    own = [c for c in rest if frame[[key, c]].drop_nulls().n_unique() <= frame[key].n_unique()]
    kept = [name for name in counts["name"].head(MAX_PROPERTIES) if name not in (key, *own)]
    wide = frame.group_by(key, maintain_order=True).agg(pl.col(own).drop_nulls().first())
    joined = rows.drop_nulls().group_by("name", "id", maintain_order=True).agg(_joined("value"))
    groups = joined.partition_by("name", as_dict=True)
    for name in kept:
        group = groups.get((name,), joined.clear())
        cells = wide[key].replace_strict(group["id"], group["value"], default=None)
        wide = wide.with_columns(cells.cast(pl.String).alias(name))
    table.regroup(wide)
    more = f", of {len(counts):,}" if len(counts) > len(kept) else ""
    return [f"Made a column of each {shown(names[0])} in {table.name}: {len(kept):,}{more}."]


def gather_rows(
    table: Table, key: str, name: str | None, options: ReadOptions, kinds: Mapping[str, str] | None
) -> tuple[list[str], list[str]]:
    """One row for each id. Returns the columns that now hold several values, and a summary.

    Words that differ are all kept, as tags are. Of names, numbers and dates, the first counts.
    `kinds` are the model's, in an update.
    """
    frame = table.frame
    if not (repeats := frame.height - frame[key].n_unique()):
        return [], []
    counts = frame.group_by(key).agg(pl.all().drop_nulls().n_unique()).drop(key).max()
    differing = [column.name for column in counts if column[0] > 1]
    if kinds is None:
        several = [c for c in differing if c != name and _holds_words(frame[c], options)]
    else:
        several = [c for c in differing if kinds.get(c) == "multi"]
    # Who gave a tag, and when, says nothing about the item.
    of_rows = [c for c in differing if several and name_fits(c).keys() & {"user", "time"}]
    several = [column for column in several if column not in of_rows]
    table.regroup(
        frame.group_by(key, maintain_order=True).agg(
            _joined(c) if c in several else pl.col(c).drop_nulls().first()
            for c in frame.columns
            if c != key and c not in of_rows
        )
    )
    note = f"Gathered {counted(repeats, 'row')} of {table.name} into an earlier one with that id"
    if first := [shown(c) for c in differing if c not in (*several, *of_rows)]:
        note += f"; where {', '.join(first)} differed, the first value counts"
    return several, [f"{note}."]


def _joined(column: str) -> pl.Expr:
    values = pl.col(column).cast(pl.String).drop_nulls().unique(maintain_order=True)
    return values.str.join("|").replace("", None)


def _holds_words(column: pl.Series, options: ReadOptions) -> bool:
    with suppress(CellError):
        plain_cells = not (column.dtype.is_nested() or TEXT_NAMES.match(column.name))
        return plain_cells and natural(column, options).dtype == pl.String
    return False
