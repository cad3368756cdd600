"""Which column plays which role: the one whose name and cells together score highest."""

from collections.abc import Mapping, Sequence

from ripplerec.data.cells import shown
from ripplerec.data.options import FLAGS, ReadOptions
from ripplerec.errors import InputError
from ripplerec.io.reading.cell_scores import CellScores
from ripplerec.io.reading.columns import (
    VAGUE,
    columns_hint,
    find_column,
    is_none,
    name_fits,
    named_column,
)
from ripplerec.io.reading.unnamed import unnamed_roles

TIE = 0.98  # A score this close to the best is as good.


def find_roles(
    columns: Sequence[str],
    roles: Sequence[str],
    options: ReadOptions,
    source: str,
    *,
    strict: bool,
    cells: CellScores | None = None,
) -> dict[str, str]:
    """The column of each role that has one. With no `cells`, names alone decide.

    Unless `strict`, a column that the options name may be absent, as it is in an update that
    uses plain names.
    """
    found: dict[str, str] = {}
    open_roles = []
    for role in roles:
        name = named_column(role, options)
        if name is not None and (column := find_column(name, columns)):
            found[role] = column
        elif name is not None and is_none(name):
            continue
        elif name is None or not strict or role == "name":  # The items table may hold the names.
            open_roles.append(role)
        else:
            raise InputError(
                f"{source} has no column {shown(name)} (--{role}-col). {columns_hint(columns)}"
            )
    # The session goes first, because it would otherwise stand in for a missing user.
    unnamed = unnamed_roles(columns, options) if cells else []
    for role in sorted(open_roles, key=lambda role: role != "session"):
        free = (column for column in columns if column not in found.values())
        fits = {column: fit for column in free if (fit := name_fits(column).get(role))}
        if cells and role in unnamed:
            fits |= cells.fits_by_cells(role, columns, found)
        if fits and (column := _best(role, fits, found, source, cells)):
            found[role] = column
    return {role: found[role] for role in roles if role in found}


def _best(
    role: str,
    fits: dict[str, float],
    found: dict[str, str],
    source: str,
    cells: CellScores | None,
) -> str | None:
    if cells is None:
        scores = {column: fit for column, fit in fits.items() if fit > VAGUE}
    else:
        scores = cells.weigh(role, fits, found)
    if not (top := max(scores.values(), default=0)):
        return None
    best, *rivals = (column for column, score in scores.items() if score >= TIE * top)
    for rival in rivals if role not in ("name", "revenue", "request_id") else ():
        if not (winner := cells and cells.break_tie(role, best, rival)):
            flag = FLAGS.get(f"{role}_col")
            raise InputError(
                f"{source}: both {shown(best)} and {shown(rival)} could be the {role} "
                f"column. {f'Choose one with {flag}.' if flag else 'Rename one of them.'}"
            )
        best = winner
    return best


def require_roles(
    found: Mapping[str, str], roles: Sequence[str], columns: Sequence[str], source: str
) -> None:
    for role in roles:
        if role not in found:
            raise InputError(
                f"{source} has no {role} column. Call it {role!r}, or name it with --{role}-col. "
                + columns_hint(columns)
            )
