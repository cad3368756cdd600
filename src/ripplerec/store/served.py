"""Where a model keeps the lists that it served: a sequence of compressed batches.

A store implements the six abstract methods. All that knows what is inside a batch is written once.
"""

import io
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import polars as pl

from ripplerec.data.events import DAY

KEPT_DAYS = 90
MAX_LISTS = 50_000_000  # Past this the oldest go sooner, so that they cannot fill the disk.
MERGED_LISTS = 50_000  # the size up to which batches are merged

SCHEMA: dict[str, Any] = {
    "request_id": pl.Int64,
    "time": pl.Float64,  # Unix seconds
    "user": pl.String,  # or "session:ID", or a gap for a visitor with neither
    "shelf": pl.String,  # or the route of a plain list, which starts with "/"
    "experiment": pl.String,
    "variant": pl.String,
    "version": pl.String,  # of the experiment, which changes when that is edited
    "shares": pl.String,  # as JSON: each variant's due share of the users, the control first
    "items": pl.List(pl.String),  # in the order shown
    "propensities": pl.List(pl.Float32),  # for each position, where chance had a say
    "position": pl.Int64,  # of the batch that first held the list, which merging keeps
}


class Batch(NamedTuple):
    position: int
    first: int  # It stands for the batches from here up to `position`, which were merged into it.
    time: float  # when the last of those was written
    lists: int
    lost: int  # lists that were served, and could not be logged
    body: bytes = b""  # a Parquet file of `SCHEMA`

    def holding(self, table: pl.DataFrame) -> "Batch":
        table.write_parquet(body := io.BytesIO(), statistics=False, compression_level=1)
        return self._replace(lists=len(table), body=body.getvalue())


class ServedLog(ABC):
    """Threads may share one of these, and processes may each open their own.

    It must never hold up the event log. Its errors are `ModelFileError`s.
    """

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Keep other writers out. Readers see all that was written inside, or none of it."""

    @abstractmethod
    def end(self) -> int:
        """The last batch's position, or 0."""

    @abstractmethod
    def index(self, after: int = 0) -> list[Batch]:
        """The batches past a position, in order, without their bodies."""

    @abstractmethod
    def read(self, after: int, limit: int) -> list[Batch]:
        """The first `limit` batches past a position, in order."""

    @abstractmethod
    def put(self, batch: Batch) -> None:
        """Store a batch in place of any from its `first` to its `position`, in a `transaction`."""

    @abstractmethod
    def delete(self, until: int) -> None:
        """Delete the batches up to a position and including it, in a `transaction`."""

    def close(self) -> None:  # noqa: B027 (only some stores keep a connection)
        """Let go of any connection."""

    def append(self, table: pl.DataFrame, lost: int = 0) -> None:
        """Add lists, in a `transaction`. The table has the columns of `SCHEMA` but `position`."""
        # Positions follow the clock, so that none is used again after the last was deleted.
        position = max(self.end() + 1, int((now := time.time()) * 1e6))
        table = table.with_columns(position=pl.lit(position, pl.Int64))
        self.put(Batch(position, position, now, 0, lost).holding(table))

    def position_before(self, oldest: float, lists: int) -> int:
        """The position to read on from, for the batches since a time, up to this many lists."""
        for batch in reversed(self.index()):
            if batch.time < oldest or (lists := lists - batch.lists) < 0:
                return batch.position
        return 0

    def runs(self, after: int = 0, lists: int = 400_000) -> Iterator[list[Batch]]:
        """The batches that are now past a position, in runs of about this many lists."""
        sizes, size = [0], lists
        for batch in self.index(after):
            if size >= lists:
                sizes.append(size := 0)
            sizes[-1], size = sizes[-1] + 1, size + batch.lists
        for limit in sizes[1:]:
            if run := self.read(after, limit):
                after = run[-1].position
                yield run

    def tables(self, after: int = 0) -> Iterator[tuple[pl.LazyFrame, int]]:
        """The lists past a position, each once, in parts, with the position that each reaches."""
        for run in self.runs(after):
            table = scan(run)
            if run[0].first <= after:  # Some that were read before have been merged with others.
                table = table.filter(pl.col("position") > after)
            yield table, (after := run[-1].position)

    def tidy(self) -> None:
        """Delete what is past keeping, and merge small batches, which are slow to read."""
        if not self.end():
            return
        with self.transaction():
            index, oldest, room = self.index(), time.time() - KEPT_DAYS * DAY, MAX_LISTS
            for batch in reversed(index):
                if batch.time < oldest or (room := room - batch.lists) < 0:
                    self.delete(batch.position)
                    index = [later for later in index if later.position > batch.position]
                    break
            for run in _mergeable(index):
                batches = self.read(run[0].position - 1, len(run))
                merged = run[-1]._replace(first=run[0].first, lost=sum(b.lost for b in run))
                self.put(merged.holding(scan(batches).collect()))

    def copy_to(self, target: "ServedLog") -> None:
        for run in self.runs():
            with target.transaction():
                for batch in run:
                    target.put(batch)


def scan(batches: Sequence[Batch]) -> pl.LazyFrame:
    return pl.scan_parquet([batch.body for batch in batches], schema=SCHEMA)


def _mergeable(index: Sequence[Batch]) -> list[list[Batch]]:
    """Runs of neighbours to merge. A run keeps to one day, since a batch expires as a whole."""
    runs: list[list[Batch]] = []
    size = 0
    for batch in index:
        size += batch.lists
        if not runs or size > MERGED_LISTS or batch.time // DAY != runs[-1][0].time // DAY:
            runs.append([])
            size = batch.lists
        runs[-1].append(batch)
    return [run for run in runs if len(run) > 1]
