"""Events that arrived after the arrays were built."""

from typing import NamedTuple

import numpy as np

from ripplerec.data.events import OPTIONAL, Events
from ripplerec.kernels.csr import Array


class Recent(NamedTuple):
    """The first `size` events of a buffer that only grows.

    Later versions share the buffer and the index, and write only past `size`. So adding an
    event copies nothing, and a reader that holds an earlier version never sees it change.
    """

    buffer: Events
    size: int
    places: dict[int, list[int]]  # each user's places in the buffer
    written: list[int]  # one number: how far any version has filled the buffer

    @staticmethod
    def of(events: Events) -> "Recent":
        return Recent(events.take(slice(0, 0)), 0, {}, [0]).extended(events)

    @property
    def events(self) -> Events:
        return self.buffer.take(slice(0, self.size))

    def extended(self, events: Events) -> "Recent":
        if self.written[0] != self.size:  # Another version went on from here, as in a failed save.
            return Recent.of(Events.stack([self.events, events]))
        buffer, size = self.buffer, self.size + len(events)
        given = [name for name in OPTIONAL if getattr(events, name) is not None]
        if size > len(buffer) or any(getattr(buffer, name) is None for name in given):
            buffer = Events.stack([self.events, events] * 2)  # The second half is spare room.
        self.written[0] = size
        for name, column in vars(buffer).items():
            if column is not None:
                column[self.size : size] = (
                    events.column(name) if name in OPTIONAL else getattr(events, name)
                )
        for place, user in enumerate(events.user.tolist(), self.size):
            self.places.setdefault(user, []).append(place)
        return Recent(buffer, size, self.places, self.written)

    def of_users(self, users: Array) -> tuple[Events, Array] | None:
        """These users' events, and the position in `users` that each belongs to."""
        found = [
            (place, row)
            for row, user in enumerate(users.tolist())
            for place in self.places.get(user, ())
            if place < self.size
        ]
        if not found:
            return None
        places, rows = np.array(found).T
        return self.buffer.take(places), rows
