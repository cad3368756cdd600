"""The entries of a model's log: what arrived after a fit."""

import os
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Literal, NamedTuple

import polars as pl

Kind = Literal["events", "sign_ins", "items", "users", "retire", "restore", "forget", "rules"]

# Columns of a change. The space keeps them apart from any attribute, whose names are trimmed.
ID, NAME = " id", " name"
FORGET_KEY = "forget:"


class Change(NamedTuple):
    """Entries of one kind, a row each.

    `events` is a clean log with ids as text, `sign_ins` has `session` and `user`, and `rules` has
    the `text` of a rules file. The other kinds have an ID column: `items` and `users` with
    attributes and NAME beside it, and `forget` with the digest of the id in its place.
    """

    kind: Kind
    table: pl.DataFrame
    keys: Sequence[str]  # The log holds one entry for each key.
    is_fresh: bool = False  # for events: they have just happened, so they overlap no export

    @staticmethod
    def of(kind: Kind, table: pl.DataFrame, is_fresh: bool = False) -> "Change":
        return Change(kind, table, _keys(kind, table), is_fresh)

    @staticmethod
    def of_ids(kind: Kind, ids: Iterable[str]) -> "Change":
        return Change.of(kind, pl.DataFrame({ID: list(ids)}, {ID: pl.String}))

    @staticmethod
    def of_rules(text: str) -> "Change":
        return Change.of("rules", pl.DataFrame({"text": [text]}))

    @property
    def user_column(self) -> str | None:
        return {"events": "user", "sign_ins": "user", "users": ID}.get(self.kind)

    @property
    def supersedes(self) -> bool:
        """Whether an entry takes the place of an earlier one with its key, or yields to it."""
        return self.kind not in ("events", "sign_ins", "forget")

    def keep(self, rows: Sequence[bool]) -> "Change":
        keys = [key for key, kept in zip(self.keys, rows, strict=True) if kept]
        return self._replace(table=self.table.filter(pl.Series(rows, dtype=pl.Boolean)), keys=keys)


def merged_events(changes: Iterable[Change]) -> Change:
    """All the events among these changes, as one."""
    events = [change for change in changes if change.kind == "events"]
    blank = pl.DataFrame(schema={"user": pl.String, "item": pl.String, "feedback": pl.UInt8})
    table = pl.concat([blank, *(change.table for change in events)], how="diagonal_relaxed")
    return Change("events", table, [key for change in events for key in change.keys])


def _keys(kind: Kind, table: pl.DataFrame) -> list[str]:
    """An event's id makes a retry safe. Any other entry shares its key with the entries that it
    makes void, so a catalogue that is sent each night takes no more room than once."""
    match kind:
        case "events":
            given = table["event_id"] if "event_id" in table else [None] * len(table)
            return [f"id:{key}" if key else os.urandom(12).hex() for key in given]
        case "sign_ins":
            pairs = table.select(pl.concat_str("session", "user", separator="\0")).to_series()
            return [f"sign_in:{_short_hash(pair)}" for pair in pairs]
        case "items" | "users":
            # A gap leaves the old value, so a row only replaces one that set the same attributes.
            filled = [
                pl.when(pl.nth(table.get_column_index(name)).is_not_null()).then(pl.lit(name))
                for name in sorted(table.columns)
            ]
            rows = table.select(pl.concat_str(ID, *filled, separator="\0", ignore_nulls=True))
            return [f"{kind}:{_short_hash(row)}" for row in rows.to_series()]
        case "retire" | "restore":
            return [f"listing:{item}" for item in table[ID]]
        case "forget":
            return [FORGET_KEY + digest for digest in table[ID]]
        case "rules":
            return ["rules"] * len(table)


def _short_hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()
