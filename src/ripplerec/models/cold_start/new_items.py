"""Which items are new arrivals, as against those that have long been on offer."""

import re
import time
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.attributes import magnitudes
from ripplerec.data.dataset import Dataset
from ripplerec.data.events import DAY
from ripplerec.data.vocabulary import UNKNOWN
from ripplerec.kernels.csr import Array

NEW_DAYS = 30
_ADDED = re.compile(r"(?i)added|creat|launch|releas|publish|first.?(available|listed|seen)")


class PreviousCatalogue(NamedTuple):
    """What the model that a fit replaces knew of the catalogue."""

    data: Dataset
    n_fitted: int  # Any later items came by update.
    arrivals: Array | None


def arrival_times(data: Dataset, previous: PreviousCatalogue | None) -> Array:
    """When each item arrived, or NaN if that was not in the last NEW_DAYS or nothing tells."""
    now = time.time() if data.now is None else data.now
    if data.options.unsold == "new":
        return np.full(data.n_items, now)
    times = np.full(data.n_items, np.nan)
    if previous is not None:
        before = previous.data.items.index(data.items.ids)
        times[before >= previous.n_fitted] = now
        if previous.data.item_attributes is not None:  # A first items file lists the old stock too.
            times[before == UNKNOWN] = now
        if previous.arrivals is not None:
            fitted = (before != UNKNOWN) & (before < previous.n_fitted)
            times[fitted] = previous.arrivals[before[fitted]]
    for column in [] if data.item_attributes is None else data.item_attributes.get_columns():
        if column.dtype in (pl.Date, pl.Datetime) and _ADDED.search(column.name):
            times = np.fmax(times, magnitudes(column) * DAY)
    if data.events.time is not None:  # An item without likes may yet have been bought by guests.
        sold = data.events.liked & (data.item_degrees == 0)[data.events.item]
        np.fmin.at(times, data.events.item[sold], data.events.time[sold])
    return np.where(times > now - NEW_DAYS * DAY, times, np.nan)
