"""The LGCNHS paper's filter of users by how active they are (its Section 4.3)."""

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import Events
from ripplerec.errors import InputError


def users_between(data: Dataset, low: float, high: float) -> Dataset:
    """Only the events of users whose number of liked items lies between two quantiles of it.

    Both ends count, and they may come in either order: the paper gives the higher first.
    Indices stay as they are, so the other users, and items that only they had, have no events.
    """
    if not (0 <= low <= 1 and 0 <= high <= 1):
        raise InputError(f"Quantiles lie between 0 and 1, but these are {low} and {high}.")
    degrees = data.histories.likes.rows.lengths
    if not degrees.any():
        raise InputError("No user likes any item, so there are no quantiles to take.")
    least, most = np.quantile(degrees[degrees > 0], sorted((low, high)), method="nearest")
    kept = np.flatnonzero((least <= degrees) & (degrees <= most))

    def of_kept(events: Events) -> Events:
        return events.take(np.isin(events.user, kept))

    valid = None if data.valid is None else of_kept(data.valid)
    return data.with_events(of_kept(data.events), valid)
