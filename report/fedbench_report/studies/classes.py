"""The classes that scores must be read against. `images` are rows of the table `clients`."""

import pandas as pd
from matplotlib.axes import Axes

from ..marks import crossed, stacked, whole_ticks
from ..record import where
from ..style import GREY, Style, class_colours
from ..words import score

_MOST_CLIENTS = 32
_MOST_CLASSES = 12  # As many as have a colour of their own.

TRIVIAL: Style = {
    "color": GREY,
    "dashes": (6, 2, 1, 2),
    "linewidth": 1,
    "label": "always the commonest class",
}


def trivial_accuracy(images: pd.DataFrame) -> float:
    """As the mean of the repeats, if there are any."""
    counts = images.assign(repeat=images.get("repeat", 0)).groupby(["repeat", "label"])["n"].sum()
    return float((counts.groupby("repeat").max() / counts.groupby("repeat").sum()).mean())


def yardstick(images: pd.DataFrame) -> str:
    classes = images.groupby("label")["class"].first()
    how = (
        f"“{classes.iloc[1]}” is positive"
        if len(classes) == 2
        else "Scores other than accuracy are macro averages"
    )
    return (
        f"{how}. Always naming the commonest class has accuracy {score(trivial_accuracy(images))}."
    )


def first_clients(images: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The first repeat's rows, of no more clients than bars can show, and whose they are."""
    images = where(images, repeat=images["repeat"].min())
    count = images["client"].max() + 1
    if count <= _MOST_CLIENTS:
        return images, "each client"
    shown = images["client"].between(0, _MOST_CLIENTS - 1)
    return images[shown], f"the first {_MOST_CLIENTS} of {count:,} clients"


def draw_classes(axes: Axes, images: pd.DataFrame) -> None:
    """A bar for each value of the further column `who`."""
    classes = "class " + images.groupby("label")["class"].first()
    counts = crossed(images, "who", "label", "n", "sum").sort_index(axis=1)
    counts = counts.rename(columns=classes)
    if counts.shape[1] > _MOST_CLASSES:
        rest = counts.columns.difference(counts.sum().nlargest(_MOST_CLASSES - 1).index)
        others = {f"{len(rest):,} rarer classes": counts[rest].sum(axis=1)}
        counts = counts.drop(columns=rest).assign(**others)
    stacked(axes, counts, dict(zip(counts.columns, class_colours(), strict=False)))
    whole_ticks(axes.xaxis)
