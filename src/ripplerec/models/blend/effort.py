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
    networks: int
    rank: int  # of the taste factors, at most
    sequences: int  # examples for the sequence network, at most
    precision: float  # the least that more candidates must have, as a share of a list's own
    added_loss: float  # what dropping a signal may add to the rankers' loss

    def on(self, n_events: int) -> "Effort":
        """With fewer lists on a small log, so that it is quick."""
        fewest = int(FEWEST_LISTS * self.lists)
        return self._replace(lists=min(max(n_events // EVENTS_A_LIST, fewest), self.lists))


EFFORTS: dict[EffortSetting, Effort] = {
    "low": Effort(
        events=10_000_000, hidden=30_000, lists=8000, prefixes=15_000, labels=100_000,
        networks=1, rank=32, sequences=400_000, precision=0.3, added_loss=0.03,
    ),
    "medium": Effort(
        events=25_000_000, hidden=100_000, lists=30_000, prefixes=60_000, labels=400_000,
        networks=2, rank=512, sequences=2_000_000, precision=0.2, added_loss=0.008,
    ),
    "high": Effort(
        events=100_000_000, hidden=300_000, lists=150_000, prefixes=150_000, labels=1_000_000,
        networks=4, rank=512, sequences=4_000_000, precision=0, added_loss=0,
    ),
}  # fmt: skip
