"""The event log as arrays. Everything else about users is derived from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ripplerec.kernels.csr import Array, Selection
from ripplerec.kernels.histories import DISLIKED, LIKED, RETURNED, SEEN
from ripplerec.saved import saved

__all__ = [
    "CLOCK_TIMES_START",
    "DAY",
    "DISLIKED",
    "GUEST",
    "HOUR",
    "LIKED",
    "OPTIONAL",
    "SEEN",
    "Events",
]

GUEST = -1
HOUR, DAY = 3600, 86_400  # Times are Unix seconds.
CLOCK_TIMES_START = 1e8  # 1973. Smaller times only count steps.

# The columns that a log may lack, with their dtype and what stands for a gap.
OPTIONAL: dict[str, tuple[type, float]] = {
    "time": (np.float64, np.nan),
    "rating": (np.float32, np.nan),
    "label": (np.int8, -1),
    "weight": (np.float32, 1),
    "quantity": (np.float32, np.nan),
    "basket": (np.int32, -1),
    "event_id": (np.int64, 0),
    "arrival": (np.float64, np.nan),
    "revenue": (np.float64, np.nan),
    "request_id": (np.int64, 0),
}


@saved("events")
@dataclass(frozen=True, eq=False)
class Events:
    """One entry for each row of the log, repeats included."""

    user: Array  # int32; GUEST for a row that has a basket but no user
    item: Array  # int32
    feedback: Array  # uint8 bits: LIKED | SEEN for a purchase, SEEN for a low rating, and so on
    time: Array | None = None  # Unix seconds, or step numbers: see `steps.py`
    rating: Array | None = None
    label: Array | None = None
    weight: Array | None = None  # the weight of the event's type
    quantity: Array | None = None
    basket: Array | None = None
    event_id: Array | None = None  # a hash of the sender's id
    arrival: Array | None = None  # Unix seconds, for an event that was sent without a time
    revenue: Array | None = None
    request_id: Array | None = None  # the served list that led to it: see `request_ids.py`

    def __len__(self) -> int:
        return len(self.user)

    @property
    def liked(self) -> Array:
        return (self.feedback & LIKED) != 0

    @property
    def clock_times(self) -> Array:
        """When each event happened by the wall clock, or NaN. `time` may be deferred, or a step."""
        times, arrival = self.column("time"), self.column("arrival")
        times = np.where(np.isfinite(arrival), arrival, times)
        return np.where(times >= CLOCK_TIMES_START, times, np.nan)

    @property
    def is_labelled(self) -> Array:
        """Which events can be scored against a label: those with both a label and a user."""
        return (self.column("label") >= 0) & (self.user != GUEST)

    @property
    def n_returns(self) -> int:
        """The events that only undo others. Counts shown to users leave them out."""
        return int(np.count_nonzero(self.feedback == RETURNED))

    @property
    def pairs(self) -> Array:
        """One number for each (user, item)."""
        return (self.user.astype(np.int64) << 32) + self.item

    def take(self, rows: Selection) -> "Events":
        """Some events, by mask, indices or slice."""
        parts: list[Any] = [None if part is None else part[rows] for part in vars(self).values()]
        return Events(*parts)

    def column(self, name: str) -> Array:
        """An optional column, all gaps if the log lacks it."""
        dtype, gap = OPTIONAL[name]
        values = getattr(self, name)
        return np.full(len(self), gap, dtype) if values is None else values

    @staticmethod
    def stack(parts: Sequence["Events"]) -> "Events":
        present = [name for name in OPTIONAL if any(getattr(p, name) is not None for p in parts)]
        return Events(
            np.concatenate([part.user for part in parts]),
            np.concatenate([part.item for part in parts]),
            np.concatenate([part.feedback for part in parts]),
            **{name: np.concatenate([part.column(name) for part in parts]) for name in present},
        )
