"""Charts and their scales. The page draws them as inline SVG.

Positions are percentages and colours are the page's own. So a chart fills any width without
shrinking its text, and follows a dark theme.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MOST_STEPS = 5  # between an axis's ticks, so that their labels fit a phone


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Mapping[float, str] = {}

    @staticmethod
    def around(values: Iterable[float], is_share: bool = False) -> "Axis":
        """An axis from one round tick to another, which holds all the values."""
        values = [*values] or [0.0]
        low, high = min(values), max(values)
        least_step = (high - low or abs(high) or 1) / MOST_STEPS
        if high - low > 1 and not any(value % 1 for value in values):  # Counts get whole ticks.
            least_step = max(least_step, 1)
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(power * n for n in (1, 2, 5, 10) if power * n >= least_step * (1 - 1e-9))
        first = math.floor(round(low / step, 6))
        last = max(math.ceil(round(high / step, 6)), first + 1)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9) - 2 * is_share)
        form = f",.{decimals}{'%' if is_share else 'f'}"
        ticks = {n * step: format(n * step, form) for n in range(first, last + 1)}
        return Axis(first * step, last * step, ticks)

    def at(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 100."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def down(self, value: float) -> float:
        """The same for an upright axis, since SVG measures from the top."""
        return round(100 - self.at(value), 2)


class Series(NamedTuple):
    name: str
    x: ArrayLike
    y: ArrayLike
    ringed: bool = False  # whether to circle its first point

    @property
    def points(self) -> list[list[float]]:
        points = np.column_stack([np.array(self.x, float), np.array(self.y, float)])
        return points[np.isfinite(points).all(axis=1)].tolist()


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    shares: str = ""  # the axes, "x" or "y" or both, that read as percentages
    levels: Mapping[str, float] = {}  # baselines, drawn as dashed lines across the panel

    @property
    def axes(self) -> tuple[Axis, Axis]:
        points = [point for series in self.series for point in series.points]
        return (
            Axis.around((x for x, _ in points), "x" in self.shares),
            Axis.around([*(y for _, y in points), *self.levels.values()], "y" in self.shares),
        )


class Lines(NamedTuple):
    """Panels of lines under one legend."""

    about: str  # the alternative text
    panels: Sequence[Panel]

    @property
    def legend(self) -> dict[str, bool]:
        """Each name, and whether its line is dashed."""
        solid = {series.name: False for panel in self.panels for series in panel.series}
        return solid | {name: True for panel in self.panels for name in panel.levels}


class Bar(NamedTuple):
    name: str
    value: float  # may be negative
    text: str  # the value as people read it
    interval: tuple[float, float] | None = None  # drawn as a whisker


class Bars(NamedTuple):
    """Horizontal bars from zero, on one scale."""

    about: str  # the caption
    groups: Mapping[str, Sequence[Bar]]  # by heading, which may be empty

    @property
    def axis(self) -> Axis:
        bars = [bar for group in self.groups.values() for bar in group]
        ends = [0.0, *(end for bar in bars for end in (bar.value, *(bar.interval or ())))]
        return Axis(min(ends), max(ends) if any(ends) else 1)
