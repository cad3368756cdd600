"""What is rising against its own usual rate."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.data.events import CLOCK_TIMES_START, DAY, GUEST, Events
from ripplerec.kernels.csr import Array
from ripplerec.models.popular import PopularScorer
from ripplerec.state.interactions import InteractionState
from ripplerec.state.snapshot import Snapshot

HALF_LIFE = 3 * DAY  # of "lately"
ENOUGH_EVENTS = 200  # In a quiet shop, the half-life grows to cover this many.
SHORTEST_LOG = 10  # half-lives. A shorter log shortens the half-life.
USUAL = 15  # the half-life of "usually", in those of "lately"
PRIOR = 10.0  # people, added to both the count and the expected count
FEWEST = 2.5  # people above the expected count, and also one standard deviation of it


class Counts(NamedTuple):
    """How many people chose each item, with older events counting for less."""

    lately: Array  # as of `now`
    usually: Array  # Events since the fit count in full.
    now: float | None  # None if the log has no clock
    half_life: float
    n_recent: int = 0  # of the events since the fit, how many are counted

    def of_items(self, n_items: int) -> tuple[Array, Array]:
        """Copies of both counts, for a catalogue that may have grown."""
        more = np.zeros(max(n_items - len(self.lately), 0))
        return np.append(self.lately[:n_items], more), np.append(self.usually[:n_items], more)


class Trends(NamedTuple):
    scorer: PopularScorer  # An item's rate as a multiple of its usual one; or else its popularity.
    is_rising: Array


def trends(snapshot: Snapshot) -> Trends:
    def build() -> Trends:
        lately, usually = _counts(snapshot).of_items(snapshot.data.n_items)
        # Shares of the whole, so that a busy week for the shop makes nothing trend.
        expected = usually * (lately.sum() / max(usually.sum(), 1e-30))
        is_rising = lately - expected >= np.maximum(np.sqrt(expected), FEWEST)
        # The mean of a Gamma-Poisson posterior, whose prior says that nothing has changed.
        lift = (lately + PRIOR) / (expected + PRIOR)
        scores = np.where(is_rising, lift, snapshot.popular.shares)
        return Trends(PopularScorer(scores.astype(np.float32)), is_rising)

    return snapshot.cache.get("trends", build)


def has_clock(interactions: InteractionState) -> bool:
    return (interactions.clock_time or 0) >= CLOCK_TIMES_START


def _counts(snapshot: Snapshot) -> Counts:
    """The log is read once for each fit. After that, only the events that are new."""
    interactions, recent = snapshot.interactions, snapshot.interactions.recent

    def start() -> list[Counts]:
        return [_fitted_counts(interactions)] * 2

    kept = snapshot.fit.cache.derived("trend counts", interactions.data.events, start)
    fitted, latest = kept
    if recent is None:
        return fitted
    counts = latest if latest.n_recent <= recent.size else fitted  # for a reader who lags behind
    if counts.n_recent < recent.size:
        counts = _with_recent(counts, interactions)
        kept[1] = counts if counts.n_recent > latest.n_recent else latest
    return counts


def _fitted_counts(interactions: InteractionState) -> Counts:
    events, n_items = interactions.data.events, interactions.data.n_items
    times = events.column("time")
    is_dated = events.liked & (times >= CLOCK_TIMES_START)
    if not has_clock(interactions) or not is_dated.any():  # Only what was posted counts as lately.
        usually = np.bincount(events.item[events.liked], minlength=n_items)
        return Counts(np.zeros(n_items), usually.astype(float), None, HALF_LIFE)
    now = float(times[is_dated].max())
    ages = now - times[is_dated]
    nth = min(ENOUGH_EVENTS, len(ages) - 1)
    half_life = max(HALF_LIFE, np.partition(ages, nth)[nth])
    half_life = max(min(half_life, ages.max() / SHORTEST_LOG), 1.0)
    events = events.take(is_dated)
    events = events.take(_first_of_visits(events, half_life))
    ages = (now - events.column("time")) / half_life
    lately, usually = (np.bincount(events.item, 0.5 ** (ages / n), n_items) for n in (1, USUAL))
    return Counts(lately, usually, now, half_life)


def _with_recent(counts: Counts, interactions: InteractionState) -> Counts:
    recent, n_items = interactions.recent, interactions.data.n_items
    assert recent is not None
    # Their earlier events tell whether these people have been counted already.
    users = np.unique(recent.events.user[counts.n_recent :]).tolist()
    places = np.sort(np.concatenate([recent.places[user][:] for user in users]))
    places = places[places < recent.size]
    places = places[recent.buffer.take(places).liked]
    places = places[_first_of_visits(recent.buffer.take(places), counts.half_life)]
    events = recent.buffer.take(places[places >= counts.n_recent])

    lately, usually = counts.of_items(n_items)
    now, ages = counts.now, np.zeros(len(events))
    if counts.now is not None:
        now = float(events.column("time").max(initial=counts.now))
        ages = (now - events.column("time")) / counts.half_life
        lately *= 0.5 ** ((now - counts.now) / counts.half_life)
    np.add.at(lately, events.item, 0.5**ages)
    np.add.at(usually, events.item, 1)
    return Counts(lately, usually, now, counts.half_life, recent.size)


def _first_of_visits(events: Events, half_life: float) -> Array:
    """A mask that counts someone once for an item in a half-life, so one person is no trend."""
    guests = np.where(events.column("basket") >= 0, events.column("basket"), np.arange(len(events)))
    visits = pl.DataFrame(
        {
            "who": np.where(events.user == GUEST, -1 - guests, events.user),
            "item": events.item,
            "when": np.nan_to_num(events.column("time") // half_life),
        }
    )
    return visits.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
