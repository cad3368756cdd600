"""What a log's cells say for or against a column in a role, going by a sample of its rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import polars as pl

from ripplerec.data.cells import GAPS_AND_NAN, CellError, as_text, shown
from ripplerec.data.numbers import try_numbers
from ripplerec.data.options import ReadOptions
from ripplerec.io.reading.columns import RARE, USUAL, VAGUE, name_fits, plain_name
from ripplerec.io.reading.event_types import are_event_words, has_event_types, return_word
from ripplerec.io.reading.unnamed import ISO_DATE, looks_like
from ripplerec.io.times import CLOCK

BLOCKS, BLOCK_ROWS = 4, 500  # Runs of rows keep an order's lines together.
ENOUGH = 8  # cells, to speak of a pattern
FULL = 0.98  # as good as always filled
WEAK = 0.1  # A column in this much doubt gets a role only if no other fits.

# A factor for a column's score, and the reason for it, to follow "which".
Doubt = tuple[float, str]
# For each of some columns of ids, the share that the items table lists.
Listed = Callable[[list[pl.Series]], list[float]]


class CellScores:
    def __init__(self, frame: pl.DataFrame, options: ReadOptions, listed: Listed | None) -> None:
        self.frame, self.options, self.listed = frame, options, listed
        self._against: dict[tuple[str, str], str] = {}  # by role and column
        self._cells: dict[str, pl.Series] = {}
        self._unclear: list[tuple[str, str]] = []  # role and column

    def weigh(
        self, role: str, fits: Mapping[str, float], found: Mapping[str, str]
    ) -> dict[str, float]:
        """Each column's score: the fit of its name, less whatever its cells say against it."""
        loaded = {*self.frame.columns}
        scores = {column: fit for column, fit in fits.items() if column in loaded}
        if not self.frame.height:
            return {column: fit for column, fit in scores.items() if fit > VAGUE}
        doubts = [(c, doubt) for c in scores for doubt in self._doubts(role, c, fits[c], found)]
        if len(scores) > 1:
            doubts += self._compared(role, list(scores), found)
        for column, (factor, reason) in sorted(doubts, key=lambda doubt: -doubt[1][0]):
            scores[column] *= factor
            self._against[role, column] = reason
        return scores

    def fits_by_cells(
        self, role: str, columns: Sequence[str], found: Mapping[str, str]
    ) -> dict[str, float]:
        """The one column that plainly holds the events' times or types, whatever its name."""
        unused = {*self.frame.columns} - {*found.values()}
        free = [column for column in columns if column in unused]
        alike = [
            c for c in free if not name_fits(c) and looks_like(role, self.cells(c), self.options)
        ]
        owners = [
            found[r] for r in ("item", "user" if "user" in found else "session") if r in found
        ]
        varies = {c: [self._varies_within(c, owner) for owner in owners] for c in alike}
        alike = [column for column in alike if False not in varies[column]]
        if len(alike) == 1 and all(varies[alike[0]]) and self._is_plainly(role, alike[0]):
            return {alike[0]: VAGUE / 2}  # Any name that says something counts for more.
        self._unclear += [(role, column) for column in alike]
        return {}

    def break_tie(self, role: str, first: str, second: str) -> str | None:
        """Of two equally good columns, one to take if they tell the same story."""
        one, other = self.cells(first), self.cells(second)
        coarser, finer = (second, first) if one.n_unique() > other.n_unique() else (first, second)
        if self.cells(coarser).n_unique() < 2 or not self._determines(finer, coarser):
            return None
        same = self._determines(coarser, finer)
        if same and role == "time":
            coarser, finer = sorted(
                (second, first), key=lambda c: self.cells(c).str.len_bytes().sum()
            )
        if same and role != "time":
            winner, loser, reason = first, second, "tells the same rows apart"
        elif role == "item":
            winner, loser, reason = coarser, finer, "holds its variants"
        elif role == "time":
            winner, loser, reason = finer, coarser, "is less exact"
        else:
            return None
        self._against[role, loser] = reason
        return winner

    def explain(self, roles: Mapping[str, str]) -> Iterator[str]:
        """Why columns whose names fit at least as well were passed over."""
        for role, column in self._unclear:
            if role not in roles:
                yield (
                    f"{shown(column)} was not used, but may hold the events' {role}s. "
                    f"If so, pass --{role}-col {shown(column)}."
                )
        for (role, column), reason in self._against.items():
            fit, chosen = name_fits(column).get(role, 0), roles.get(role)
            rival = name_fits(chosen).get(role, 0) if chosen else RARE
            if column not in roles.values() and fit >= rival and fit > VAGUE:
                taken = f"The {role} is {shown(chosen)}, not" if chosen else f"The {role} is not"
                yield f"{taken} {shown(column)}, which {reason}."
            elif role == "type" and (word := return_word(self.cells(column))):
                yield (
                    f"Rows whose {shown(column)} is {shown(word)} count like the others. "
                    "To leave them out, pass --where."
                )

    def cells(self, name: str) -> pl.Series:
        """A column of the sample as text, with its gaps as nulls."""
        if name not in self._cells:
            self._cells[name] = _text(self._sample[name])
        return self._cells[name]

    @cached_property
    def _sample(self) -> pl.DataFrame:
        if (spare := self.frame.height - BLOCK_ROWS) <= BLOCKS * BLOCK_ROWS:
            return self.frame
        starts = (spare * block // (BLOCKS - 1) for block in range(BLOCKS))
        return pl.concat([self.frame.slice(start, BLOCK_ROWS) for start in starts])

    def _doubts(
        self, role: str, name: str, fit: float, found: Mapping[str, str]
    ) -> Iterator[Doubt]:
        """What speaks against a column whatever the other candidates are."""
        column = self.frame[name]
        if not column.count():
            yield (WEAK / 10 if role in ("user", "item") else 0), "is empty"
        elif role == "session" and fit <= VAGUE and not self._has_unnamed_users(name):
            yield 0, "is needed as the user"
        elif role == "time" and self._share(name, CLOCK) > 0.5:
            yield 0, "holds times of day"
        elif role == "sequence" and ("time" in found or not self._holds_numbers(name)):
            yield 0, "is not needed beside times" if "time" in found else "holds no numbers"
        elif role == "basket" and fit <= VAGUE and not self._groups_lines(name, found):
            yield 0, "does not group the lines"
        elif role in ("rating", "quantity") and fit < USUAL and not self._holds_numbers(name):
            yield 0, "holds no numbers"
        elif role in ("rating", "quantity") and fit < USUAL and (owner := self._owner(name, found)):
            yield 0, f"keeps to one value for each {owner}"
        elif role == "revenue" and not self._holds_numbers(name):
            yield 0, "holds no numbers"
        elif (
            role == "revenue"
            and "basket" in found
            and self.cells(name).n_unique() > 2
            and self._varies_within(name, found["basket"]) is False
        ):
            yield 0, "is a whole order's, and not one line's"
        elif role == "type" and fit <= VAGUE:
            if not are_event_words(_text(column.unique()), self.options):
                yield 0, "holds other words"
        elif role == "type" and plain_name(name.rpartition(".")[2]) == "type":
            ids = (self.frame[found[role]] for role in ("item", "user") if role in found)
            if not has_event_types(column, self.options, *ids):
                yield 0, "holds no known event types"
        elif role == "name" and "item" in found:
            if fit <= VAGUE and self._share(name, r"\pL{3}") <= 0.5:
                yield 0, "holds codes"
            elif not self._names_items(name, found["item"]):
                yield 0, "does not keep to one value for each item"

    def _compared(
        self, role: str, names: list[str], found: Mapping[str, str]
    ) -> Iterator[tuple[str, Doubt]]:
        """What speaks against some candidates beside the others."""
        counts = {name: self.cells(name).count() for name in names}
        for name in names:
            filled = counts[name] / max(*counts.values(), 1)
            # Guests have no user id, but their sessions or the few others stand in for them.
            tolerated = (0 if "session" in found else 0.5) if role == "user" else FULL
            if filled < tolerated or not filled:
                blank = f"is blank in {1 - counts[name] / len(self._sample):.0%} of the rows"
                yield name, (max(filled**2, WEAK / 2), blank)
            if role in ("item", "basket") and self._never_repeats(name):
                yield name, (0.3, "differs in every row")
            if role == "time" and self.frame[name].n_unique() == 1:
                yield name, (WEAK, "is the same in every row")
            if role == "item" and self._numbers_lines(name, names):
                yield name, (WEAK, "starts again in every order, as line numbers do")
            if role == "item" and self._share(name, r"\pL \pL|^\pL+$") > 0.5:
                yield name, (0.75, "holds names")
            if role == "basket" and "user" in found and not self._determines(name, found["user"]):
                yield name, (0.3, "mixes several users")
        if role == "item" and self.listed is not None:
            names = [name for name in names if not self._numbers_lines(name, names)]
            shares = self.listed([self.cells(name) for name in names])
            for name, share in zip(names, shares, strict=True):
                if share < max(shares) - 0.02:
                    yield name, (WEAK, f"matches the items table in only {share:.0%} of its ids")

    def _share(self, name: str, pattern: str) -> float:
        if self.frame[name].dtype != pl.String:
            return 0
        cells = self.cells(name)
        return int(cells.str.contains(pattern).sum()) / max(cells.count(), 1)

    def _determines(self, key: str, other: str) -> bool:
        """Whether each value of `key` goes with one value of `other`, but for the odd slip."""
        pairs = pl.DataFrame({"key": self.cells(key), "other": self.cells(other)}).drop_nulls()
        return not len(pairs) or pairs.n_unique() <= 1.02 * pairs["key"].n_unique()

    def _owner(self, name: str, found: Mapping[str, str]) -> str | None:
        """The user or the item, if a column describes that, as a shipping weight does."""
        for role in ("item", "user"):
            if role in found and self.cells(name).n_unique() > 1:
                ids = self.cells(found[role])
                if len(ids) >= 2 * ids.n_unique() + ENOUGH and self._determines(found[role], name):
                    return role
        return None

    def _is_plainly(self, role: str, name: str) -> bool:
        """Whether it can be read with no flag. Mostly blank, it tells of only some events."""
        if self.cells(name).count() < 0.9 * len(self._sample):
            return False
        if role == "time":
            return bool(self.cells(name).str.contains(ISO_DATE).all())
        return are_event_words(_text(self.frame[name].unique()), self.options)

    def _varies_within(self, name: str, owner: str) -> bool | None:
        """Whether one id's rows differ here, as a birth date does not. None if too few repeat."""
        rows = self._rows_of_some(owner)
        pairs = pl.DataFrame({"id": _text(rows[owner]), "cell": _text(rows[name])}).drop_nulls()
        ids = pairs["id"].n_unique()
        if len(pairs) - ids < ENOUGH:
            return None
        # A launch date that was put right once gives an item a second value, and no more.
        return pairs.n_unique() > 1.25 * ids or (None if pairs.n_unique() > ids else False)

    def _rows_of_some(self, key: str) -> pl.DataFrame:
        """Rows of the first few ids. In a large log, the sample would seldom hold an id twice."""
        rows = self.frame.head(10**6)
        if not rows[key].dtype.is_nested():
            rows = rows.filter(rows[key].is_in(rows[key].drop_nulls().head(100).implode()))
        return rows.head(BLOCKS * BLOCK_ROWS)

    def _never_repeats(self, name: str) -> bool:
        cells, column = self.cells(name).drop_nulls(), self.frame[name]
        if len(cells) < max(ENOUGH, len(self._sample) / 2) or cells.is_duplicated().any():
            return False
        return column.drop_nulls().n_unique() == column.count()

    def _numbers_lines(self, name: str, rivals: list[str]) -> bool:
        numbers = self.cells(name).cast(pl.Int64, strict=False).drop_nulls()
        if len(numbers) < ENOUGH or (first := numbers.min()) not in (0, 1, 10):
            return False
        restarts = numbers == first
        counting = restarts | (numbers.diff() == (first or 1))
        if restarts.sum() <= 2 or counting.sum() < 0.9 * len(numbers):
            return False
        # A small catalogue that everyone goes through in order counts so too, but keeps its names.
        filled = [other for other in rivals if other != name and self.cells(other).count()]
        return not any(self._determines(name, other) for other in filled)

    def _holds_numbers(self, name: str) -> bool:
        cells = self.cells(name)
        return try_numbers(cells, ".").values.count() * 2 >= cells.count()

    def _has_unnamed_users(self, name: str) -> bool:
        """Whether another column is for users who signed in, and some did not."""
        others = [c for c in self.frame.columns if name_fits(c).get("user", 0) > 2.5 and c != name]
        return any(self.cells(other).has_nulls() for other in others)

    def _groups_lines(self, name: str, found: Mapping[str, str]) -> bool:
        """Whether codes come in runs of rows, each with one user and one time."""
        cells = self.cells(name)
        owners = [found[role] for role in ("user", "time") if role in found]
        if cells.has_nulls() or not cells.str.contains(r"\d").all() or not owners:
            return False
        runs = len(cells.rle())
        return (
            1 < runs < len(cells)
            and runs <= 1.1 * cells.n_unique()
            and all(self._determines(name, owner) for owner in owners)
            and ("time" in found or not self._determines(found["user"], name))
        )

    def _names_items(self, name: str, item: str) -> bool:
        """An item keeps its name. A review's headline and a customer's name vary with the row."""
        if self.frame[item].dtype.is_nested():
            return False
        rows = self._rows_of_some(item)
        pairs = pl.DataFrame({"item": rows[item], "name": _text(rows[name])}).drop_nulls()
        counts = pairs.group_by("item", "name").len().group_by("item").agg(pl.col("len").max())
        return 2 * (int(counts["len"].sum()) - len(counts)) >= len(pairs) - len(counts)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        column = column.list.first()
    with suppress(CellError):
        text = as_text(column).str.strip_chars()
        return text.set(text.str.to_lowercase().is_in(GAPS_AND_NAN).fill_null(False), None)
    return pl.Series(column.name, [None] * len(column), pl.String)
