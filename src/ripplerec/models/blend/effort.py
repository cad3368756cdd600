"""How much work a fit and its lists may take."""

from typing import Literal, NamedTuple

EffortSetting = Literal["low", "medium", "high"]

EVENTS_A_LIST = 28
FEWEST_LISTS = 0.4  # as a share of the most


class Effort(NamedTuple):
    events: int  # A larger log is fitted on a sample of its users.
    hidden: int  # events to hide. A small log is cut several times to get near this.
    lists: int  # about how many the rankers train on
    prefixes: int  # the same, where the next step is the main task
    labels: int  # the same in rows, on a labelled log
    rank: int  # of the taste factors, at most
    sequences: int  # examples for the sequence network, at most
    precision: float  # the least that more candidates must have, as a share of a list's own
    added_loss: float  # what dropping signals may add to the rankers' loss

    def on(self, n_events: int) -> "Effort":
        """With fewer lists on a small log, so that it is quick."""
        fewest = int(FEWEST_LISTS * self.lists)
        return self._replace(lists=min(max(n_events // EVENTS_A_LIST, fewest), self.lists))


EFFORTS: dict[EffortSetting, Effort] = {
    "low": Effort(
        10_000_000, 30_000, 8000, 15_000, 100_000, 32, 400_000, precision=0.3, added_loss=0.03
    ),
    "medium": Effort(
        25_000_000,
        100_000,
        30_000,
        60_000,
        400_000,
        512,
        2_000_000,
        precision=0.2,
        added_loss=0.006,
    ),
    "high": Effort(
        100_000_000, 300_000, 150_000, 150_000, 1_000_000, 512, 4_000_000, precision=0, added_loss=0
    ),
}
