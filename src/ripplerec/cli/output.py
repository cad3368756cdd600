"""Results go to a file or standard output, and messages to standard error."""

import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ripplerec.errors import without_passwords

if TYPE_CHECKING:
    import polars as pl

TERMINAL_ROWS = 200


def tell(*lines: str) -> None:
    from ripplerec.io.writing import printable

    for line in lines:
        print(printable(without_passwords(line)), file=sys.stderr)


def emit(batches: Iterable["pl.DataFrame"], path: str | Path | None = None) -> None:
    """Write to the file if there is one. Otherwise a terminal gets a table, and a pipe CSV."""
    from ripplerec.io.writing import checked_target, write_tables

    if path is None and sys.stdout.isatty():
        _show_start(batches)
        return
    rows = 0

    def counted(batch: "pl.DataFrame") -> "pl.DataFrame":
        nonlocal rows
        rows += len(batch)
        return batch

    write_tables(map(counted, batches), path)
    if path is not None:
        tell(f"Wrote {rows:,} rows to {checked_target(path)}.")


def show_table(table: "pl.DataFrame", title: str | None = None) -> None:
    """Draw a table on standard output. Cells are never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(
        title=title and Text(title), box=box.SIMPLE_HEAD, title_justify="left", pad_edge=False
    )
    for name, dtype in table.schema.items():
        drawn.add_column(
            Text(_cell(name)), justify="right" if dtype.is_numeric() else "left", overflow="fold"
        )
    for row in table.iter_rows():
        drawn.add_row(*(Text(_cell(value)) for value in row))
    Console().print(drawn)


def _show_start(batches: Iterable["pl.DataFrame"]) -> None:
    rest = iter(batches)
    table = next(rest)
    for batch in chain([table.clear()], rest):
        if len(table := table.vstack(batch)) > TERMINAL_ROWS:
            break
    show_table(table.head(TERMINAL_ROWS))
    if len(table) > TERMINAL_ROWS:
        tell(f"These are the first {TERMINAL_ROWS} rows. Use -o FILE, or a pipe, for all of them.")


def _cell(value: Any) -> str:
    from ripplerec.io.writing import printable

    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    return printable(str(value))
