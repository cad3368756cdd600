"""The log of what arrived after a fit, in any store. It outlives every generation."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import count, groupby, repeat
from operator import itemgetter
from typing import TypeAlias

import polars as pl

from ripplerec.store.changes import Change, Kind

END = 2**62  # a position past any entry
WAIT_SECONDS = 60  # for another writer
FEW_ENTRIES = 1000  # More are worth the start of a parallel reader.
STORED_COLUMNS = {"feedback": "stance"}  # of an event, where the code has another name
# These kinds do not depend on the others. Moved apart, they leave longer runs, which replay faster.
REPLAY_ORDER = {"forget": -2, "sign_ins": -1, "retire": 1, "restore": 1}
_JSON = json.JSONDecoder(parse_int=float)  # 7 and 7.5 are of one type.

# Its position, key and kind; whom it is about, so that they can be forgotten; one JSON object.
Entry: TypeAlias = tuple[int, str, Kind, str | None, str]


class EventLog(ABC):
    """Threads may share one of these, and processes may each open their own.

    Writers take turns, and draw positions during their turn. So entries become visible in the
    order of their positions, and a reader that goes on from its last one skips nothing.
    """

    def read(
        self, after: int = 0, until: int = END, kind: Kind | None = None
    ) -> tuple[list[Change], int]:
        """The changes past a position, in an order to apply them, and the position they reach."""
        return changes_of(self.entries(after, until, kind), after)

    def append(self, change: Change) -> int:
        """Add entries, inside a `transaction`. Returns how many the log took."""
        # Positions follow the clock, so that a log restored from a backup never reuses one that
        # a reader has already passed.
        positions = count(max(self.end() + 1, time.time_ns() // 1000))
        column = change.user_column
        users = change.table[column].to_list() if column else repeat(None)
        table = change.table
        if change.kind == "events":
            table = table.rename(STORED_COLUMNS)
        bodies = table.to_struct().struct.json_encode().to_list()
        entries = zip(positions, change.keys, repeat(change.kind), users, bodies)
        return self.insert(entries, change.supersedes)

    @abstractmethod
    def end(self) -> int:
        """No entry lies past this position. It falls only if an older log is put back."""

    def ends_at(self, position: int) -> bool:
        """Whether `end` is still this. It never waits, and if in doubt says no."""
        return False

    @abstractmethod
    def entries(
        self, after: int = 0, until: int = END, kind: Kind | None = None, limit: int = END
    ) -> list[Entry]:
        """The first entries past a position, as they stand at one moment."""

    @abstractmethod
    def known(self, keys: Sequence[str]) -> set[str]:
        """Those of these keys that the log holds."""

    @abstractmethod
    def users(self) -> list[str]:
        """Everyone whom an entry is about."""

    @abstractmethod
    def forgotten(self, after: int = 0) -> set[str]:
        """The digests of the users who were forgotten past a position."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Keep other writers out. What was written inside is durable once the block has ended."""

    @abstractmethod
    def insert(self, entries: Iterable[Entry], supersede: bool) -> int:
        """Add entries at their own positions, inside a `transaction`. Returns how many it took.

        Of two with one key, the later stays if they `supersede`, and otherwise the earlier.
        """

    @abstractmethod
    def skip_to(self, position: int) -> None:
        """Make `end` at least this, inside a `transaction`."""

    @abstractmethod
    def erase(self, users: Sequence[str]) -> bool:
        """Delete these users' entries. False if a reader keeps that from being finished."""

    def migrate(self) -> None:  # noqa: B027 (only a folder can hold such a log)
        """Bring a log of format 1 up to date."""

    def close(self) -> None:  # noqa: B027 (a log need not hold anything open)
        """Release what the log holds open."""


def changes_of(entries: Sequence[Entry], after: int) -> tuple[list[Change], int]:
    """What `EventLog.read` gives for the entries past a position."""
    ordered = sorted(entries, key=lambda entry: REPLAY_ORDER.get(entry[2], 0))
    return [*map(_change, _runs(ordered))], entries[-1][0] if entries else after


def rekeyed(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Format 1 gave random keys to all but events, so no entry could replace another."""
    for run in _runs(entries):
        if (kind := run[0][2]) == "events":
            yield from run
        else:
            keys = Change.of(kind, _change(run).table).keys
            yield from ((old[0], key, *old[2:]) for old, key in zip(run, keys, strict=True))


def _runs(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Entries that can be read as one table."""
    for run in (list(run) for _, run in groupby(entries, itemgetter(2))):
        yield from _split_by_types(run) if run[0][2] in ("items", "users") else [run]


def _split_by_types(run: list[Entry]) -> Iterator[list[Entry]]:
    """Two writers may give one attribute two types. Kept apart, they replay alike for a reader
    that takes them one by one, and for one that takes them together."""
    start, seen, last = 0, dict[str, type](), None
    for row, fields in enumerate(_JSON.decode(entry[4]) for entry in run):
        if last == (last := [*fields, *map(type, fields.values())]):
            continue
        types = {name: type(value) for name, value in fields.items() if value is not None}
        if any(seen.get(name, own) is not own for name, own in types.items()):
            yield run[start:row]
            start, seen = row, {}
        seen |= types
    yield run[start:]


def _change(run: list[Entry]) -> Change:
    _, keys, kinds, _, bodies = zip(*run, strict=True)
    if len(run) <= FEW_ENTRIES:
        table = pl.read_json(f"[{','.join(bodies)}]".encode(), infer_schema_length=None)
    else:
        table = pl.read_ndjson("\n".join(bodies).encode(), infer_schema_length=None)
    if kinds[0] == "events":
        table = table.rename({stored: name for name, stored in STORED_COLUMNS.items()})
    return Change(kinds[0], table, keys)
