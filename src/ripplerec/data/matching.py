"""Which events of an export are those that were already logged.

The two sides seldom agree to the second. An export may cut its times, keep another clock or use
local time. So events are paired one to one, in passes from the surest match to the weakest, and
a true repeat is whatever is left over.
"""

from typing import NamedTuple

import numpy as np

from ripplerec.data.events import CLOCK_TIMES_START, DAY, HOUR, LIKED, SEEN, Events
from ripplerec.kernels.csr import Array
from ripplerec.kernels.matching import pair_off

UNITS = (DAY, HOUR, 60, 1)  # seconds, to which exports cut their times
FINEST = 1e-3
SKEW = 60  # seconds by which two clocks may differ
ZONE, ZONE_STEP = 14 * HOUR, HOUR // 4  # how far local time can be from UTC, and in what steps
ENOUGH = 5  # events that must agree before a pattern is believed
ALWAYS = (-np.inf, np.inf)
_MIX = np.int64(0x2545F4914F6CDD1D)  # odd, so that keys which differ stay apart


class Coverage(NamedTuple):
    """What is known of a whole log, of which only a part may be matched."""

    unit: float  # the precision of its times
    start: float
    end: float

    @staticmethod
    def of(events: Events) -> "Coverage":
        times = events.column("time") if events.time is None else events.time
        sample = times[:: len(times) // 10_000 + 1]
        sample = np.unique(sample[~np.isnan(sample)])
        # People type round hours, so a few of those say nothing of the precision.
        units = [unit for unit in UNITS if unit != HOUR or len(sample) >= 2 * ENOUGH]
        fitting = (unit for unit in units if 2 * np.sum(sample % unit == 0) > len(sample))
        start, end = (extreme.reduce(times, initial=np.nan) for extreme in (np.fmin, np.fmax))
        return Coverage(next(fitting, 1), start, end)


class Side:
    """The events of one side, and which of them are still unmatched."""

    def __init__(self, events: Events, coverage: Coverage) -> None:
        self.events, self.coverage = events, coverage
        self.is_free = np.ones(len(events), bool)
        self.previous: Array | float = -np.inf  # See `arrivals.PREVIOUS`.
        self.pairs = events.pairs
        self.kinds = self.pairs * _MIX + events.feedback
        arrival, basket = events.column("arrival"), events.column("basket")
        self.times = np.where(np.isnan(arrival), events.column("time"), arrival)
        self.units = np.full(len(events), FINEST)
        for unit in reversed([unit for unit in UNITS if unit <= coverage.unit]):
            self.units[np.nan_to_num(self.times, posinf=0.5) % unit == 0] = unit
        self.labels = {"event_id": events.column("event_id"), "basket": basket + np.int64(1)}

    def window(self, slack: Array | float = 0, shift: float = 0) -> Array:
        """When each event may have happened. One with no time may have happened at any."""
        starts, ends = self.times - slack, self.times + self.units - FINEST / 10 + slack
        return np.where(np.isnan(starts)[:, None], ALWAYS, np.c_[starts, ends] + shift)

    def always(self) -> Array:
        return np.tile(ALWAYS, (len(self.events), 1))

    def fields(self) -> Array:
        labels = (np.where(label == 0, np.nan, label) for label in self.labels.values())
        return np.column_stack([*map(self.events.column, ("rating", "weight")), *labels])


class Matcher:
    def __init__(self, logged: Side, exported: Side) -> None:
        self.logged, self.exported = logged, exported
        self.twins = np.full(len(exported.events), -1)  # for each exported event, the logged one

    def match_ids(self) -> None:
        """The same event id, whatever else differs."""
        keys = [side.pairs * _MIX + side.labels["event_id"] for side in self._sides]
        always = [side.always() for side in self._sides]
        self._take(self._pair(keys, always, self.logged.labels["event_id"] != 0))

    def match_all(self) -> None:
        logged, exported = self._sides
        self.match_ids()
        self._drop_if_foreign("event_id")
        self.match_orders()
        self._drop_if_foreign("basket")
        self._take(self._by_time(logged.window(), exported.window()))
        if exported.coverage.end >= CLOCK_TIMES_START:
            self._match_other_clock()
        self._match_arrivals()

    @property
    def _sides(self) -> tuple[Side, Side]:
        return self.logged, self.exported

    def match_orders(self) -> None:
        """The same item in the same order, at any time. Views share a session, and may repeat."""
        logged = self.logged
        keys = [side.kinds * _MIX + side.labels["basket"] for side in self._sides]
        rows = [np.c_[side.always(), side.fields()] for side in self._sides]
        is_view = logged.events.feedback & (LIKED | SEEN) == LIKED
        self._take(self._pair(keys, rows, (logged.labels["basket"] != 0) & ~is_view))

    def _drop_if_foreign(self, name: str) -> None:
        """Different ids mean different events, unless each side numbers events in its own way.
        Then many events with different ids agree to the minute."""
        logged, exported = self._sides
        labels = logged.labels[name]
        if not labels.any() or not exported.labels[name].any():
            return
        kept, logged.labels = logged.labels, dict.fromkeys(logged.labels, 0 * labels)
        is_precise = (labels != 0) & (logged.units <= SKEW) & np.isfinite(logged.times)
        _, others = self._by_time(logged.window(SKEW), exported.window(), is_precise)
        agree = (exported.units[others] <= SKEW) & np.isfinite(exported.times[others])
        logged.labels = kept | {name: 0 * labels} if agree.sum() >= ENOUGH else kept

    def _match_other_clock(self) -> None:
        """An export that covers an event's time should hold it, so a row close by is that event."""
        logged, exported = self._sides
        if exported.coverage.unit > SKEW:  # A local date may be the day before or after.
            asked = self._covered() & (logged.units < exported.coverage.unit)
            self._take(self._by_time(logged.window(ZONE), exported.window(), asked))
            return
        for shift in [0, *self._zones()]:
            asked = self._covered(shift) & (logged.units <= SKEW)
            self._take(self._by_time(logged.window(SKEW, shift), exported.window(), asked))

    def _zones(self) -> list[float]:
        """The offsets of an export in local time: those that line up many of the events left."""
        logged, exported = self._sides
        own, others = self._by_time(logged.window(ZONE + SKEW), exported.window())
        gaps = exported.times[others] - logged.times[own]
        gaps = gaps[np.isfinite(gaps)]
        steps = np.round(gaps / ZONE_STEP) * ZONE_STEP
        shifts, counts = np.unique(steps[np.abs(gaps - steps) <= 2 * SKEW], return_counts=True)
        return shifts[(counts >= max(ENOUGH, len(gaps) / 5)) & (shifts != 0)].tolist()

    def _match_arrivals(self) -> None:
        """An event that came without a time happened at some point before it arrived."""
        logged, exported = self._sides
        placed, arrival = logged.events.column("time"), logged.events.column("arrival")
        is_deferred = placed < arrival  # See `arrivals.py`. It followed all that the model held.
        # Unless the export goes on past the arrival, it may lack the event and hold an earlier one.
        earliest = np.where(self._covered(), -np.inf, np.nextafter(logged.previous, np.inf))
        starts = np.maximum(arrival - DAY, earliest)
        starts = np.where(is_deferred, np.nextafter(placed, np.inf), starts)
        moments = np.c_[exported.times, exported.times]
        self._take(self._by_time(np.c_[starts, arrival + ZONE], moments))

    def _covered(self, shift: float = 0) -> Array:
        unit, start, end = self.exported.coverage
        times = self.logged.times + shift
        return (times >= start) & (times < end + unit)

    def _by_time(
        self, own: Array, others: Array, asked: Array | bool = True
    ) -> tuple[Array, Array]:
        rows = [np.c_[own, self.logged.fields()], np.c_[others, self.exported.fields()]]
        return self._pair([side.kinds for side in self._sides], rows, asked)

    def _pair(
        self, keys: list[Array], rows: list[Array], asked: Array | bool
    ) -> tuple[Array, Array]:
        """The places of the unmatched events that would pair off, on each side."""
        orders = []
        for side, key, row, among in zip(self._sides, keys, rows, (asked, True), strict=True):
            free = np.flatnonzero(side.is_free & among & ~np.isnan(row[:, 0]))
            orders.append(free[np.lexsort((row[free, 0], key[free]))])
        own, others = orders
        found = pair_off(keys[0][own], rows[0][own], keys[1][others], rows[1][others])
        return own[found >= 0], others[found[found >= 0]]

    def _take(self, places: tuple[Array, Array]) -> None:
        self.logged.is_free[places[0]] = self.exported.is_free[places[1]] = False
        self.twins[places[1]] = places[0]
