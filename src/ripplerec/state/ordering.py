"""Where in a user's history an event goes that came with no time and no step: at its end."""

import numpy as np
import polars as pl

from ripplerec.data.arrivals import ARRIVAL, NOT_BEFORE, PREVIOUS
from ripplerec.data.steps import latest
from ripplerec.kernels.csr import Array
from ripplerec.state.interactions import InteractionState

TICK = 0.001  # seconds between two events of one user that arrive together


def with_ordered_stamps(
    interactions: InteractionState, log: pl.DataFrame, is_fresh: bool
) -> pl.DataFrame:
    """A stamped log, with each user's undated rows after all that the model holds of them.

    Fresh events are a stream, so each follows the one before. The rows of a file are one step.
    """
    now, options = interactions.now, interactions.data.options
    if now is None:
        return log
    known = interactions.data.users
    found = known.index(interactions.resolved(log)["user"])
    users, rows = np.unique(np.where(found < 0, len(known), found), return_inverse=True)
    held, indptr = interactions.events_of(users)
    owners, times = np.repeat(np.arange(len(users)), np.diff(indptr)), held.column("time")
    last = latest(owners, times, len(users))[rows]
    is_one_basket = options.has_steps and options.basket_col == options.sequence_col
    places = _places(log) if is_fresh and not is_one_basket else np.zeros(len(log))
    if "session" in log:  # A new session starts after everyone, as it may yet join any history.
        last = np.where(np.isnan(last) & log["session"].is_not_null().to_numpy(), now, last)
    if not options.has_steps:
        stamps = {
            NOT_BEFORE: np.fmax(last + TICK, now) + TICK * places,
            ARRIVAL: log[ARRIVAL].to_numpy() + TICK * places,
        }
    else:
        if "time" in log:
            last = np.fmax(last, log.select(pl.col("time").max().over("user"))["time"].to_numpy())
        is_given = np.isnan(held.column("arrival"))
        stamps = {
            NOT_BEFORE: np.nan_to_num(last) + 1 + places,
            PREVIOUS: latest(owners[is_given], times[is_given], len(users))[rows],
        }
    return log.with_columns(pl.Series(name, stamps[name], nan_to_null=True) for name in stamps)


def _places(log: pl.DataFrame) -> Array:
    """Each row's step among its user's rows, from 0. The lines of one order share a step."""
    steps: dict[str, dict[int | str, int]] = {}
    places = np.zeros(len(log))
    gaps = pl.Series([None] * len(log))
    columns = (log.get_column(name, default=gaps) for name in ("user", "basket", "session"))
    for row, (user, basket, session) in enumerate(zip(*columns, strict=True)):
        own = steps.setdefault(user, {})
        places[row] = own.setdefault(row if basket in (None, session) else basket, len(own))
    return places
