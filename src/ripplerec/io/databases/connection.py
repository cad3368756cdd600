"""What differs from one database to the next."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import polars as pl

STAGING = "ripplerec_staging"


def quoted(name: str) -> str:
    """A name as an SQL identifier, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'


def quoted_table(name: str) -> str:
    """What comes before the first dot is the schema."""
    return ".".join(map(quoted, name.split(".", 1)))


class Connection(ABC):
    """One transaction. Unless it is for `writing`, the database itself refuses any change."""

    @abstractmethod
    def __init__(self, address: str, writing: bool) -> None: ...

    @staticmethod
    @abstractmethod
    def errors() -> tuple[type[Exception], ...]:
        """What the driver raises."""

    @staticmethod
    def cause(error: Exception) -> str:
        """The driver's message, as one line."""
        return str(error)

    @abstractmethod
    def fetch(self, query: str) -> tuple[list[str], Iterator[pl.DataFrame]]:
        """The names of the query's columns, and its rows in batches."""

    def joined(self, batches: list[pl.DataFrame]) -> pl.DataFrame:
        """The fetched batches as one table."""
        return pl.concat(batches, how="vertical_relaxed", rechunk=False)

    @abstractmethod
    def stage(self, batches: Iterable[pl.DataFrame]) -> None:
        """Fill the temporary table `STAGING`."""

    @abstractmethod
    def columns(self, table: str) -> dict[str, bool]:
        """For each column, whether it holds text. Empty if there is no such table."""

    @abstractmethod
    def lock(self, table: str) -> dict[str, bool]:
        """Keep other writers of the table waiting until the commit. Returns its `columns`."""

    @abstractmethod
    def execute(self, statement: str) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
