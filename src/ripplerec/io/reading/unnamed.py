"""Columns whose names say nothing, but whose cells look like times or event types."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from ripplerec.data.options import ReadOptions
from ripplerec.io.reading.columns import VAGUE, name_fits, named_column
from ripplerec.io.reading.event_types import is_event_word

ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]* ?(?:Z|UTC|[+-][\d:]+)?)?$"
_DATE = r"^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:$|[T ])"


def unnamed_roles(columns: Sequence[str], options: ReadOptions) -> list[str]:
    """The roles that cells alone may fill, as no flag and no name speaks for them."""
    named = {role for column in columns for role, fit in name_fits(column).items() if fit > VAGUE}
    roles = () if options.columns else ("time", "type")
    return [role for role in roles if role not in named and named_column(role, options) is None]


def looks_like(role: str, cells: pl.Series, options: ReadOptions) -> bool:
    """Whether most of these texts are dates, or words for events."""
    if role == "time":
        fitting = cells.str.contains(_DATE)
    else:
        fitting = cells.is_in([t for t in cells.drop_nulls().unique() if is_event_word(t, options)])
    return 2 * int(fitting.sum()) > cells.count()


class Glance:
    """Picks such columns by a table's first rows, so that no others need be loaded."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.picked: set[str] = set()
        self._has_looked = False  # The first file decides for all the parts of a table.

    def __call__(self, columns: Sequence[str], top: Callable[[str], Sequence[Any]]) -> None:
        if self._has_looked:
            return
        self._has_looked, roles = True, unnamed_roles(columns, self.options)
        for column in (column for column in columns if roles and not name_fits(column)):
            texts = (str(cell).strip() for cell in top(column) if cell is not None)
            cells = [text for text in texts if 0 < len(text) < 50 and not text.isdigit()]
            if cells and any(looks_like(role, pl.Series(cells), self.options) for role in roles):
                self.picked.add(column)
