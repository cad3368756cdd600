"""Charts, drawn with Matplotlib as SVG."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ripplerec.evaluation.report import require_plotting
from ripplerec.evaluation.report.page import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY, INK = "#8a96a3", "#1c2733"
# These stay apart under the common kinds of colour blindness.
PALETTE = ("#0b6e99", "#e08a00", "#00976f", "#c4508b", "#6f55c2", "#56b4e9", "#c2450f", "#8c8a1e")
STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#c5cdd6",
    "axes.grid": True,
    "axes.labelcolor": "#5a6877",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "figure.constrained_layout.wspace": 0.05,
    "font.size": 9.5,
    "grid.color": "#edf0f4",
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, so that any script shows.
    "svg.hashsalt": "ripplerec",
    "text.color": INK,
    "text.parse_math": False,  # "$5 to $9" is a price band, not a formula.
    "xtick.color": "#5a6877",
    "ytick.color": "#5a6877",
}


class Series(NamedTuple):
    name: str
    x: ArrayLike  # for bars, the names of the groups
    y: ArrayLike
    margins: ArrayLike | None = None
    ringed: bool = False  # whether to circle its first point


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    shares: str = ""  # the axes, "x" or "y" or both, that read as percentages
    levels: Mapping[str, float] = {}  # baselines, drawn as dashed lines across the panel


def colours(names: Sequence[str], baselines: Mapping[str, str] | None = None) -> dict[str, str]:
    """A colour for each model, to keep through a page. Popularity is always grey."""
    fixed = {"popular": GREY, **(baselines or {})}
    return dict(zip((name for name in names if name not in fixed), cycle(PALETTE))) | fixed


def lines(about: str, panels: Sequence[Panel], colour: Mapping[str, str]) -> Chart:
    return Chart(about, lambda: _drawn(_lines, panels, colour))


def bars(about: str, panels: Sequence[Panel], colour: Mapping[str, str]) -> Chart:
    return Chart(about, lambda: _drawn(_bars, panels, colour))


def _lines(axes: "Axes", panel: Panel, colour: Mapping[str, str]) -> list[Any]:
    drawn = []
    for name, places, values, _, ringed in panel.series:
        x, y = np.array(places, float), np.array(values, float)
        marker = "o" if len(x) <= 12 else ""
        drawn += axes.plot(x, y, color=colour[name], linewidth=2, marker=marker, markersize=4.5)
        if not np.any(x % 1) and np.ptp(x) > 1:  # Whole numbers, such as steps, get whole ticks.
            axes.locator_params("x", integer=True)
        if ringed:
            start = x[0], y[0]
            axes.plot(*start, "o", color=colour[name], fillstyle="none", markersize=12, mew=1.6)
    return drawn


def _bars(axes: "Axes", panel: Panel, colour: Mapping[str, str]) -> list[Any]:
    groups = [
        textwrap.fill(str(g), 14, max_lines=3, placeholder="…") for g in np.ravel(panel.series[0].x)
    ]
    width, places = 0.8 / len(panel.series), np.arange(len(groups))
    axes.set_xticks(places + 0.4 - width / 2, groups)
    axes.grid(False, axis="x")
    whiskers = {"ecolor": INK, "elinewidth": 0.8}
    drawn = [
        axes.bar(
            places + n * width, y, width * 0.92, yerr=margins, color=colour[name], error_kw=whiskers
        )
        for n, (name, _, y, margins, _) in enumerate(panel.series)
    ]
    axes.set_ylim(bottom=0)
    return drawn


def _drawn(
    plot: Callable[["Axes", Panel, Mapping[str, str]], list[Any]],
    panels: Sequence[Panel],
    colour: Mapping[str, str],
) -> str:
    """The panels, up to three in a row under one legend, as an SVG data URL."""
    require_plotting()
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((10, 0.5 + rows * (3.3 if rows == 1 else 2.6)), layout="constrained")
        legend: dict[str, Any] = {}
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, place)
            axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
            names = (series.name for series in panel.series)
            legend |= zip(names, plot(axes, panel, colour), strict=True)
            for name, level in panel.levels.items():
                legend[name] = axes.axhline(level, color=colour[name], linestyle="--")
            for axis in panel.shares:
                getattr(axes, f"{axis}axis").set_major_formatter(PercentFormatter(1))
        figure.legend(legend.values(), legend.keys(), loc="outside upper right", ncols=6)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
