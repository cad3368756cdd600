"""The items that a fit leaves out of lists by itself: fees, and products that are gone."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.fees import find_fees
from ripplerec.data.stale import find_stale
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array
from ripplerec.saved import saved

KINDS = ("fees", "stale", "dropped")
NAMED = 8  # items of each kind, in a note


def _none() -> Array:
    return np.empty(0, np.int64)


@saved("unlisted")
@dataclass(frozen=True, eq=False)
class Unlisted:
    """Indices of items. Unlike retirements, these are worked out again at each fit."""

    fees: Array = field(default_factory=_none)
    stale: Array = field(default_factory=_none)  # until they next have an event
    dropped: Array = field(default_factory=_none)  # from the items file, until described again
    silence: int = 0  # the days without a sale that made an item stale
    since: float = np.inf  # the time of the fit's latest event

    @staticmethod
    def of(data: Dataset) -> "Unlisted":
        stale, silence = _none(), 0
        if _applies(data, "stale"):
            stale, silence = find_stale(data.events, data.n_items, data.now)
        fees = find_fees(data.events, data.n_items) if _applies(data, "fees") else _none()
        kept = _kept_items(data)
        fees, stale = np.setdiff1d(fees, kept), np.setdiff1d(stale, np.append(kept, fees))
        return Unlisted(fees, stale, _none(), silence, data.now or np.inf)

    def after(self, old: "Unlisted", old_data: Dataset, data: Dataset) -> "Unlisted":
        """With the items that the old model's items file had, and the new one lacks."""
        if not _applies(data, "dropped"):
            return self
        ids = old_data.items.ids.gather(old.dropped).cast(pl.String)
        if data.catalogue is not None:
            ids = pl.concat([ids, _catalogue(old_data).cast(pl.String)])
            ids = ids.filter(data.catalogue.index(ids) == UNKNOWN)
        dropped = np.setdiff1d(data.items.index(ids), [UNKNOWN, *_kept_items(data)])
        return replace(self, dropped=dropped)

    def with_described_items(self, items: Array) -> "Unlisted":
        return replace(self, dropped=np.setdiff1d(self.dropped, items))

    def current(self, last_times: Array) -> dict[str, Array]:
        """By kind, given the time of each item's latest event."""
        stale = self.stale[~(last_times[self.stale] >= self.since)]
        return dict(zip(KINDS, (self.fees, stale, self.dropped), strict=True))

    def notes(self, data: Dataset) -> list[str]:
        causes = (
            "that behave like postage or fees in orders",
            f"with no sale for {self.silence} days, until they sell again",
            "that the items file no longer has",
        )
        notes = []
        for kind, items, cause in zip(
            KINDS, (self.fees, self.stale, self.dropped), causes, strict=True
        ):
            if len(items):
                leading = items[np.argsort(-data.item_degrees[items], kind="stable")[:NAMED]]
                named = ", ".join(_item_label(data, item) for item in leading.tolist())
                more = f" and {len(items) - NAMED:,} more" if len(items) > NAMED else ""
                notes.append(
                    f"Lists leave out the items {cause}: {named}{more}. "
                    f"To list them, pass --keep {kind}, or --keep ID."
                )
        return notes


def _applies(data: Dataset, kind: str) -> bool:
    return {kind, "all"}.isdisjoint(data.options.keep)


def _kept_items(data: Dataset) -> Array:
    ids = [word for word in data.options.keep if word not in (*KINDS, "all")]
    items = data.items.index(ids)
    for word in (word for word, item in zip(ids, items, strict=True) if item == UNKNOWN):
        raise InputError(f"--keep takes {', '.join(KINDS)}, all or an item's id, not {word!r}.")
    return items


def _catalogue(data: Dataset) -> pl.Series:
    if data.catalogue is not None:
        return data.catalogue.ids
    if (table := data.item_attributes) is None or not data.options.item_kinds:
        return data.items.ids.clear()
    # Format 1 did not record the file's ids.
    return data.items.ids.filter(
        table.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    )


def _item_label(data: Dataset, item: int) -> str:
    name = None if data.names is None else data.names[item]
    return f"{data.items.ids[item]}" + (f" ({name[:40]})" if name else "")
