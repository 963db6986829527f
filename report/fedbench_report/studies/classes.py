"""What the scores on a set of images must be read against. `images` are rows of `clients`."""

import pandas as pd

from ..style import GREY, Style
from ..words import score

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
