"""How a log is read. A saved model keeps these, so that its updates are read alike."""

from dataclasses import dataclass

from ripplerec.saved import saved


@saved
@dataclass(frozen=True)
class ReadOptions:
    min_rating: float | None = None
