"""How much work a fit and its lists may take."""

from typing import Literal, NamedTuple

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST
from ripplerec.models.model import Run

EffortSetting = Literal["low", "medium", "high"]

EVENTS_A_LIST = 28
FEWEST_LISTS = 0.4  # as a share of the most


class Effort(NamedTuple):
    events: int  # A larger log is fitted on a sample of its users.
    hidden: int  # events to hide. A small log is cut several times to get near this.
    lists: int  # about how many the rankers train on
    prefixes: int  # the same, where the next step is the main task
    labels: int  # the same in rows, on a labelled log
    networks: int
    rank: int  # of the taste factors, at most
    sequences: int  # examples for the sequence network, at most
    precision: float  # the least that more candidates must have, as a share of a list's own
    added_loss: float  # what dropping a signal may add to the rankers' loss
    many_users: int = 1  # from which on the last two hold in full

    def on(self, data: Dataset) -> "Effort":
        """A small log gets fewer lists to learn from, so that its fit is quick. With few users,
        lists for all are quick anyway, so less accuracy is given up for them."""
        lists = max(len(data.events) // EVENTS_A_LIST, int(FEWEST_LISTS * self.lists))
        haste = min(data.n_users / self.many_users, 1)
        return self._replace(
            lists=min(lists, self.lists),
            precision=self.precision * haste**0.5,
            added_loss=self.added_loss * haste**2,
        )


EFFORTS: dict[EffortSetting, Effort] = {
    "low": Effort(
        events=10_000_000, hidden=30_000, lists=8000, prefixes=15_000, labels=100_000,
        networks=1, rank=32, sequences=400_000, precision=0.3, added_loss=0.03,
    ),
    "medium": Effort(
        events=25_000_000, hidden=100_000, lists=30_000, prefixes=60_000, labels=400_000,
        networks=2, rank=432, sequences=2_000_000, precision=0.18, added_loss=0.008,
        many_users=20_000,
    ),
    "high": Effort(
        events=100_000_000, hidden=300_000, lists=150_000, prefixes=150_000, labels=1_000_000,
        networks=4, rank=432, sequences=4_000_000, precision=0, added_loss=0,
    ),
}  # fmt: skip


def within_effort(data: Dataset, effort: Effort, run: Run, rng: np.random.Generator) -> Dataset:
    """The whole histories of a random share of the users, if the log is too large."""
    events = data.events
    if (share := effort.events / max(len(events), 1)) >= 1:
        return data
    run.notes.append(
        f"Blend learned from the histories of {share:.0%} of the users, and lists for all of them. "
        f"Its `effort` bounds a fit to {effort.events:,} events."
    )
    kept = (rng.random(data.n_users + 1) < share)[events.user]
    # Guests have no history, so they are drawn by basket, or else one event at a time.
    guests = np.flatnonzero(events.user == GUEST)
    baskets = events.take(guests).column("basket")
    draws = rng.random(baskets.max(initial=0) + 1)[baskets]
    kept[guests] = np.where(baskets < 0, rng.random(len(guests)), draws) < share
    return data.with_events(events.take(kept), data.valid)
