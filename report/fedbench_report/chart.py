"""A figure of one or more panels, with its title above and one legend below."""

import io
import math
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .style import BLACK, VERMILION
from .words import label

# In inches.
_WIDTH = 10.0
_NARROWEST = 5.5
_TITLE = 0.38
_LEGEND_ROW = 0.21
_LETTER = 0.075

MOST_PANELS = 20
_MOST_KEYS = 42
# Without dates, so that the same records give the same files.
_METADATA: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def columns_for(panels: int) -> int:
    """Four panels make a square, and not a row with one left over."""
    return 2 if panels == 4 else min(panels, 3)


class Chart:
    """`name` is that of its files; `height` and `widest` are a panel's. See also MOST_PANELS."""

    def __init__(
        self,
        name: str,
        title: str,
        caption: str,
        panels: int = 1,
        columns: int = 3,
        height: float = 3.2,
        same_y: bool = False,
        widest: float = _WIDTH,
    ) -> None:
        self.name = name
        self.title = title
        self.caption = caption
        if panels > MOST_PANELS:
            shown = MOST_PANELS - MOST_PANELS % min(columns, MOST_PANELS)
            self.caption += f" Only the first {shown} of {panels} panels are drawn."
            panels = shown
        self._columns = min(columns, panels)
        rows = math.ceil(panels / self._columns)
        self.width = min(_WIDTH, max(_NARROWEST, self._columns * widest))
        self._letters = int((self.width / self._columns - 0.6) / _LETTER)  # Across a panel.
        self.figure = Figure(figsize=(self.width, rows * height))
        FigureCanvasAgg(self.figure)
        grid = self.figure.add_gridspec(rows, self._columns)
        self.axes: list[Axes] = []
        for place in range(panels):
            shared = self.axes[0] if same_y and self.axes else None
            self.axes.append(self.figure.add_subplot(grid[place], sharey=shared))
            if same_y and place % self._columns:
                self.axes[-1].tick_params(labelleft=False)

    def name_axes(self, x: str | None, y: str) -> None:
        """For panels that are alike: only those at the edge are labelled."""
        for axes in self.axes[-self._columns :] if x else []:
            axes.set_xlabel(x)
        for axes in self.axes[:: self._columns]:
            axes.set_ylabel(y)

    def name_panel(self, axes: Axes, title: str) -> None:
        """On several lines if need be, since a cut would lose the values that tell panels apart."""
        text = label(title, 5 * self._letters)
        axes.set_title(textwrap.fill(text, self._letters, break_on_hyphens=False))

    def slant_if_crowded(self, axes: Axes) -> None:
        """For names along the x axis."""
        names = axes.get_xticklabels()
        if len(names) * max(len(name.get_text()) + 1 for name in names) > self._letters:
            for name in names:
                name.set(rotation=40, rotation_mode="anchor", horizontalalignment="right")

    def finish(self, warning: str) -> None:
        """Lays the figure out. `warning` goes into it, since it may travel without its page."""
        keys: dict[str, Any] = {}
        for axes in self.axes:
            for handle, name in zip(*axes.get_legend_handles_labels(), strict=True):
                keys.setdefault(name, handle)
        if len(keys) > _MOST_KEYS:
            self.caption += f" The legend has the first {_MOST_KEYS} of {len(keys)} names."
        names = list(keys)[:_MOST_KEYS]
        rows = 0
        if names:
            fit = max(1, int(self.width / (0.7 + _LETTER * max(map(len, names)))))
            rows = math.ceil(len(names) / fit)
            handles = [keys[name] for name in names]
            self.figure.legend(
                handles, names, loc="lower center", ncol=math.ceil(len(names) / rows)
            )
        below = rows * _LEGEND_ROW + (0.15 if rows else 0)
        panels = self.figure.get_figheight()
        height = panels + _TITLE + below
        self.figure.set_figheight(height)
        top = 1 - 0.1 / height
        self.figure.text(
            0.005, top, label(self.title, 80), size=11, weight="bold", color=BLACK, va="top"
        )
        self.figure.text(0.995, top, warning, color=VERMILION, ha="right", va="top")
        place = (0, below / height, 1, panels / height)
        ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.07, rect=place).execute(self.figure)

    def image(self, kind: str) -> bytes:
        """As "svg", "pdf" or "png"."""
        content = io.BytesIO()
        self.figure.savefig(content, format=kind, dpi=150, metadata=_METADATA.get(kind))
        return content.getvalue()
