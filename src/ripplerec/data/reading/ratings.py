"""The scale of a column of ratings, which says where dislikes end and likes begin."""

import math
from typing import NamedTuple

import numpy as np

from ripplerec.errors import InputError
from ripplerec.kernels.rows import Array

UNJUDGED, COUNTS = "none", "counts"  # the two values of --rating-scale that are no range
USUAL_TOPS = (1, 5, 10, 20, 100)
SAMPLE = 200_000
ENOUGH = 100  # ratings, to trust their shape and to expect the top of the scale among them
MOSTLY_LOW = 0.6  # People mostly rate what they like, so values this skewed are counts.


class Scale(NamedTuple):
    low: float
    high: float

    @staticmethod
    def parse(text: str) -> "Scale":
        try:
            low, high = map(float, text.split(".."))
        except ValueError:
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(
                f"--rating-scale takes a range such as 1..5 or -1..1, {UNJUDGED!r} or "
                f"{COUNTS!r}, not {text!r}."
            )
        return Scale(low, high)

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"


STARS = Scale(1, 5)


def infer_scale(ratings: Array) -> str:
    """The value of --rating-scale that fits these ratings. With none to go by, it is 1 to 5."""
    sample = ratings[:: len(ratings) // SAMPLE + 1]
    if np.isnan(sample).mean() > 0.5 if len(sample) else False:  # A few reviews among purchases.
        sample = ratings
    sample = sample[~np.isnan(sample)]
    if not sample.any():
        return str(STARS)
    top = float(np.quantile(np.abs(sample[sample != 0]), 0.999, method="higher"))  # past any typo
    if sample.min() <= -top / 2:
        return str(Scale(-top, top))
    if top > USUAL_TOPS[-1]:
        return COUNTS
    if top <= 1:
        return str(Scale(0, 1))

    given = sample[sample > 0]
    is_whole, is_many = not (given % 1).any(), len(given) >= ENOUGH
    high = top if is_many and is_whole and top < 8 else next(t for t in USUAL_TOPS if t >= top)
    low = 0.5 if high == 5 and (given < 1).any() else 1.0
    # As a grade, 0 is rarer than the grades just above it. As "not rated", it is commoner.
    zeros = np.count_nonzero(sample == 0)
    if 0 < zeros <= np.count_nonzero(given <= high / 4) or (high == 100 and not zeros):
        low = 0.0
    scale = Scale(low, high)
    is_skewed = np.mean(given < scale.middle) > MOSTLY_LOW
    return COUNTS if is_skewed and (is_many or high > 10) else str(scale)
