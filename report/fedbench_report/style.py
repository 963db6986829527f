"""How figures look. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import itertools
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#F0E442"
BLACK = "#1A1A1A"
GREY = "#8C8C8C"
PALE = "#D9D9D9"
PALETTE = [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY]

# Without the physical tests' orange and purple. From the fifth on, these are Paul Tol's.
BESIDE_TESTS = [
    BLUE,
    VERMILION,
    GREEN,
    SKY,
    "#332288",
    "#999933",
    "#882255",
    "#44AA99",
    "#661100",
    "#AA4499",
    "#117733",
]

Style = dict[str, Any]

# What a study is measured against looks the same in every figure.
_REFERENCES: dict[str, Style] = {
    "central": {"color": BLACK, "marker": "*"},
    "local": {"color": GREY, "marker": "x", "linestyle": "--"},
    "initial": {"color": GREY, "marker": "+", "linestyle": ":"},
    "antigen": {"color": ORANGE, "marker": "", "linestyle": "--"},
    "pcr": {"color": PURPLE, "marker": "", "linestyle": "-."},
}

_SETTINGS: dict[str, Any] = {
    # Names come from users, and "$" in one is a dollar.
    "text.parse_math": False,
    # Text stays text: the browser has fonts for scripts that matplotlib lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "fedbench",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ECECEC",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": BLACK,
    "ytick.labelcolor": BLACK,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
}


@contextmanager
def drawing() -> Iterator[None]:
    """Figures are both made and saved under this, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def styles(names: Iterable[str], palette: Iterable[str] = PALETTE) -> dict[str, Style]:
    """A line's look for each name. Colour and marker together repeat only after 42 or more."""
    looks = zip(itertools.cycle(palette), itertools.cycle("os^DvPX"))
    chosen = {}
    for name in dict.fromkeys(names):
        if name in _REFERENCES:
            chosen[name] = _REFERENCES[name]
        else:
            colour, marker = next(looks)
            chosen[name] = {"color": colour, "marker": marker}
    return chosen


def class_colours() -> Iterator[str]:
    """Light and dark in turn, since they touch in a bar. The last six are Paul Tol's."""
    own = [SKY, BLUE, YELLOW, PURPLE, PALE, BLACK]
    return itertools.cycle([*own, "#DDCC77", "#882255", "#44AA99", "#332288", "#999933", "#661100"])
