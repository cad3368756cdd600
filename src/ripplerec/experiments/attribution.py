"""Which served list gets the credit for a click or a purchase. It is at most one."""

import polars as pl

SLOT = ["shelf", "experiment", "variant"]


class Attribution:
    """Give it the served lists a part at a time. It keeps only the positions that drew an event."""

    def __init__(self, outcomes: pl.DataFrame, window: float) -> None:
        self._outcomes, self._window = outcomes, window
        self._shown: list[pl.DataFrame] = []
        self._wanted = {
            key: outcomes.drop_nulls(key).select(
                own=pl.col(key).hash(), pair=_pair(pl.col(key).hash())
            )
            for key in ("request_id", "user")
        }

    def add(self, lists: pl.DataFrame) -> None:
        # Most positions are of no interest, and hashes rule them out faster than a join on text.
        is_near = (pl.col(key).is_in(both["own"].implode()) for key, both in self._wanted.items())
        is_hit = (
            _pair(pl.col(key)).is_in(both["pair"].implode()) for key, both in self._wanted.items()
        )
        hits = (
            lists.select(pl.col(*self._wanted).hash(), item="items")
            .with_row_index()
            .filter(pl.any_horizontal(is_near))
            .explode("item")
            .filter(pl.any_horizontal(is_hit))
        )
        shown = lists.select(*SLOT, "user", list="request_id", shown="time")[hits["index"]]
        self._shown.append(shown.with_columns(hits["item"]))

    def credited(self) -> pl.DataFrame:
        """`clicks`, `purchases` and `revenue` for each slot that has any."""
        shown = pl.concat(self._shown).unique(["list", "item"])
        named = shown.select("item", "list", request_id="list")
        events = self._outcomes.join(named, ["request_id", "item"], "left")
        clicks = self._or_latest(events.filter(~pl.col("is_purchase")), shown)
        clicks = clicks.drop_nulls("list").sort("time").unique(["list", "item"], keep="first")
        # A click shows which of several lists led to the purchase.
        clicked = clicks.select("user", "item", "list", shown="time")
        purchases = self._or_latest(self._or_latest(events.filter("is_purchase"), clicked), shown)
        return (
            pl.concat([clicks, purchases])
            .join(shown.select(*SLOT, "list", "item"), ["list", "item"])
            .group_by(SLOT)
            .agg(
                clicks=(~pl.col("is_purchase")).sum(),
                purchases=pl.col("is_purchase").sum(),
                revenue=pl.col("revenue").filter("is_purchase").sum(),
            )
        )

    def _or_latest(self, events: pl.DataFrame, shown: pl.DataFrame) -> pl.DataFrame:
        """An event with no list yet gets the last that showed its user the item, in the window."""
        joined = events.sort("time").join_asof(
            shown.drop_nulls("user").select("user", "item", "shown", last="list").sort("shown"),
            left_on="time",
            right_on="shown",
            by=["user", "item"],
            tolerance=self._window,
            check_sortedness=False,
        )
        return joined.with_columns(list=pl.coalesce("list", "last")).select(events.columns)


def _pair(hashed: pl.Expr) -> pl.Expr:
    return hashed ^ pl.col("item").hash(seed=1)
