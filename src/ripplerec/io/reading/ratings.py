"""The scale of a column of ratings, which says where dislikes end and likes begin."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from ripplerec.errors import InputError

UNJUDGED, COUNTS = "none", "counts"  # the two values of --rating-scale that are no range
USUAL_TOPS = (1, 5, 10, 20, 100)
SAMPLE = 50_000  # rows
ENOUGH = 100  # ratings, to trust their shape and to expect the top of the scale among them
ENOUGH_ITEMS = 10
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


def describes_items(ratings: pl.Series, items: pl.Series) -> bool:
    """Whether the column is a product's average rating or its price, and nobody's opinion.

    Such values are no whole or half grades, and are the same in all rows of an item.
    """
    rows = pl.DataFrame({"item": items, "value": ratings}).head(SAMPLE).drop_nulls()
    if ((rows["value"] % 0.5 == 0) & (rows["value"] <= 10)).all():
        return False
    each = rows.group_by("item").agg(n=pl.len(), varies=pl.col("value").n_unique() > 1)
    varies = each.filter(pl.col("n") > 1)["varies"]
    return len(varies) >= ENOUGH_ITEMS and varies.sum() < len(varies) / 10


def infer_scale(ratings: pl.Series) -> str:
    """The value of --rating-scale that fits these ratings. With none to go by, it is STARS."""
    sample = ratings.drop_nulls().gather_every(ratings.count() // SAMPLE + 1).to_numpy()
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
