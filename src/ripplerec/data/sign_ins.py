"""Who signed in during which session."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from ripplerec.saved import saved


class Owners(NamedTuple):
    """On a shared computer, several users may sign in during one session."""

    first: str  # gets what the session did before anyone signed in
    latest: str  # gets what it does now


@saved("sign_ins")
@dataclass(frozen=True, eq=False)
class SignIns:
    table: pl.DataFrame  # session and user, as text, oldest first

    def owners(self, session: str) -> Owners | None:
        fitted, added = self._lookup
        return added.get(session) or fitted.get(session)

    def later_users(self, sessions: pl.Series) -> list[dict[str, str]]:
        """By session: the second user of those that have one, then the third, and so on."""
        rows = self.table.filter(pl.col("session").is_in(sessions.implode()))
        rows = rows.unique(maintain_order=True).with_columns(
            n=pl.int_range(pl.len()).over("session")
        )
        turns = rows.filter(pl.col("n") > 0).partition_by("n", include_key=False)
        return [dict(turn.iter_rows()) for turn in turns]

    def extended(self, rows: pl.DataFrame) -> "SignIns":
        fitted, added = self._lookup
        added, news = dict(added), []
        for session, user in rows.iter_rows():
            before = added.get(session) or fitted.get(session)
            if before is None or before.latest != user:
                added[session] = Owners(before.first if before else user, user)
                news.append((session, user))
        if not news:
            return self
        more = pl.DataFrame(news, self.table.schema, orient="row")
        grown = SignIns(pl.concat([self.table, more], rechunk=self.table.n_chunks() > 16))
        grown.__dict__["_lookup"] = fitted, added
        return grown

    @cached_property
    def _lookup(self) -> tuple[dict[str, Owners], dict[str, Owners]]:
        """Two dicts, so that a sign-in does not copy the large one."""
        user = pl.col("user")
        rows = self.table.group_by("session").agg(first=user.first(), latest=user.last())
        return {session: Owners(first, latest) for session, first, latest in rows.iter_rows()}, {}


def no_sign_ins() -> SignIns:
    return SignIns(pl.DataFrame(schema={"session": pl.String, "user": pl.String}))
