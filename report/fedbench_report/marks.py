"""The kinds of panel that several figures share. Each takes a few names or thousands."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from .style import BLACK, GREY, Style
from .words import label

_MOST_BARS = 40
_MOST_MARKERS = 25

BAND = "A line is the mean of the repeats, and its band one sample deviation to either side."


def crossed(
    rows: pd.DataFrame, down: str, across: str, values: str, how: str = "mean"
) -> pd.DataFrame:
    """A pivot table that keeps the order in which names first occur, and cells that are NaN."""
    cells = rows.groupby([down, across])[values].agg(how).unstack()
    return cells.reindex(index=rows[down].unique(), columns=rows[across].unique())


def name_ticks(axis: Axis, names: Sequence[object], most: int, longest: int = 36) -> None:
    places = range(0, len(names), math.ceil(len(names) / most))
    axis.set_ticks(places, labels=[label(names[place], longest) for place in places])


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(
        MaxNLocator(nbins="auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )


def logarithmic(axes: Axes, which: str, base: int = 10) -> None:
    """With plain numbers: matplotlib's own are mathtext, which is off."""
    getattr(axes, f"set_{which}scale")("log", base=base)
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def line(axes: Axes, values: pd.Series, name: str, style: Style) -> None:
    """The values against their index."""
    every = max(1, math.ceil(len(values) / _MOST_MARKERS))
    look = {"label": label(name, 60), "markevery": every} | style
    axes.plot(values.index.to_numpy(), values.to_numpy(), **look)


def band(
    axes: Axes, mean: pd.Series, deviation: pd.Series, name: str, style: Style, least: float = 0
) -> None:
    """A `line` with the deviation to either side, down to `least`: a bar, if it has one point."""
    line(axes, mean, name, style)
    known = mean.notna() & deviation.notna()
    places, low, high = (
        np.asarray(one, dtype=float) for one in (mean.index, mean - deviation, mean + deviation)
    )
    low = np.maximum(low, least)
    if known.sum() > 1:
        axes.fill_between(places, low, high, color=style["color"], alpha=0.15, linewidth=0)
    elif known.any():
        axes.vlines(places, low, high, color=style["color"], alpha=0.4, linewidth=4)


def limit_to_fractions(axes: Axes) -> None:
    """A deviation may reach where no score can. Call it once the shared panels are all drawn."""
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, -0.02), min(high, 1.02))


def diagonal(axes: Axes) -> None:
    """Where two fractions are equal."""
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)


def heat_map(axes: Axes, cells: pd.DataFrame, texts: pd.DataFrame | None, **scale: Any) -> Any:
    """Writes `texts` into the cells. A NaN cell stays blank."""
    values = cells.to_numpy(dtype=float)
    image = axes.imshow(values, aspect="auto", interpolation="none", **({"cmap": "Blues"} | scale))
    name_ticks(axes.xaxis, list(cells.columns), 12, longest=max(8, 60 // cells.shape[1]))
    name_ticks(axes.yaxis, list(cells.index), 30)
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if texts is not None:
        for draw, count in zip((axes.axhline, axes.axvline), values.shape, strict=True):
            for edge in range(1, count):
                draw(edge - 0.5, color="white", linewidth=1.5)
        for (row, column), text in np.ndenumerate(texts.to_numpy()):
            is_dark = image.norm(values[row, column]) > 0.6
            colour = "white" if is_dark else BLACK
            axes.text(column, row, text, ha="center", va="center", size=8.5, color=colour)
    return image


def stacked(axes: Axes, parts: pd.DataFrame, colours: Mapping[str, str]) -> None:
    """A horizontal bar for each row, the first on top, with a piece for each column."""
    places = np.arange(len(parts))
    start = np.zeros(len(parts))
    for name, column in parts.fillna(0).items():
        width = column.to_numpy(dtype=float)
        look: Style = {"color": colours[str(name)], "label": label(name), "linewidth": 0}
        if len(parts) <= _MOST_BARS:
            axes.barh(places, width, left=start, height=0.7, **look)
        else:
            axes.fill_betweenx(places, start, start + width, step="mid", rasterized=True, **look)
        start = start + width
    name_ticks(axes.yaxis, list(parts.index), 16)
    axes.set_ylim(len(parts) - 0.5, -0.5)
    axes.set_xlim(left=0)
    axes.grid(False, axis="y")


def bars_height(bars: int) -> float:
    """Of a panel of `stacked`, in inches."""
    return 1.0 + 0.28 * min(max(bars, 2), 16)
