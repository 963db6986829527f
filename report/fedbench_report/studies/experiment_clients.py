"""The experiment suite's clients: what each holds, and how well each is served."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..chart import Chart, columns_for
from ..marks import bars_height, limit_to_fractions, name_ticks
from ..page import Block
from ..record import SERVER, Record, where
from ..style import BLACK, GREY, PALE, Style
from ..words import label
from .classes import draw_classes, first_clients
from .experiment_tables import SPLITS

_MOST_NAMED = 12


def _who(rows: pd.DataFrame) -> pd.Series:
    return rows["site"].where(rows["site"] != "", "client " + rows["client"].astype(str))


def _draw_each(axes: Axes, rows: pd.DataFrame, looks: dict[str, Style]) -> None:
    names = list(rows.sort_values("client")["who"].unique())
    methods = rows.groupby("method", sort=False)
    offsets = np.linspace(-0.45, 0.45, len(methods) + 2)[1:-1]
    for (method, own), offset in zip(methods, offsets, strict=True):
        scores = own.groupby("who")["accuracy"].agg(["mean", "std"]).reindex(names)
        mean, deviation = scores.fillna({"std": 0}).to_numpy().T
        places, look = np.arange(len(names)) + offset, looks[str(method)]
        axes.vlines(places, mean - deviation, mean + deviation, color=look["color"], linewidth=1)
        axes.plot(places, mean, label=label(method), **(look | {"linestyle": ""}))
    for edge in range(1, len(names)):
        axes.axvline(edge - 0.5, color=PALE, linewidth=0.8)
    name_ticks(axes.xaxis, names, _MOST_NAMED, longest=18)


def _draw_spread(axes: Axes, rows: pd.DataFrame, looks: dict[str, Style]) -> None:
    methods = rows.groupby("method", sort=False)["accuracy"]
    for place, (method, scores) in enumerate(methods):
        # Steps of the golden ratio scatter the dots evenly, and the same way every time.
        offsets = 0.5 * ((0.618 * np.arange(len(scores)) + 0.5) % 1 - 0.5)
        is_crowd = len(scores) > 200
        dots: Style = {"color": looks[str(method)]["color"], "rasterized": is_crowd}
        dots |= {"s": 4, "alpha": 0.25} if is_crowd else {"s": 20, "alpha": 0.8}
        axes.scatter(place + offsets, scores.to_numpy(), linewidths=0, **dots)
        box: Style = {f"{part}props": {"color": GREY} for part in ("box", "whisker", "cap")}
        box |= {"whis": (0, 100), "widths": 0.6, "medianprops": {"color": BLACK, "lw": 1.5}}
        axes.boxplot(scores.to_numpy(), positions=[place], manage_ticks=False, **box)
    name_ticks(axes.xaxis, list(rows["method"].unique()), len(methods))


def _scores(record: Record, looks: dict[str, Style]) -> Iterator[Chart]:
    final = record["final"]
    rows = final[(final["client"] != SERVER) & final["accuracy"].notna()]
    split = "test" if (rows["split"] == "test").any() else "val"
    keys = ["condition", "repeat", "client"]
    rows = where(rows, split=split).merge(record["clients"].drop_duplicates(keys)[[*keys, "site"]])
    if rows.empty:
        return
    # Unless it is a site, a client's number means other samples in each repeat.
    are_fixed = (rows["site"] != "").all() or rows["repeat"].nunique() == 1
    if are_fixed and rows["client"].nunique() <= _MOST_NAMED:
        draw, how = _draw_each, "A mark is the mean of the repeats, with their sample deviation."
    else:
        draw, how = _draw_spread, "A dot is one client in one repeat; a box has the quartiles."
    conditions = rows.assign(who=_who(rows)).groupby("condition", sort=False)
    chart = Chart(
        "clients",
        "Accuracy by client",
        f"On each client's part of the {SPLITS[split]}, with its own model if it has one. {how}",
        panels=len(conditions),
        columns=columns_for(len(conditions)),
        height=3.6,
        same_y=True,
        widest=7,
    )
    for axes, (condition, own) in zip(chart.axes, conditions, strict=False):
        draw(axes, own, looks)
        axes.set_xlim(-0.5, len(axes.get_xticks()) - 0.5)
        axes.grid(False, axis="x")
        chart.slant_if_crowded(axes)
        chart.name_panel(axes, str(condition))
    limit_to_fractions(chart.axes[0])
    chart.name_axes(None, f"{'Test' if split == 'test' else 'Validation'} accuracy (fraction)")
    yield chart


def _data(samples: pd.DataFrame) -> Chart:
    samples, whose = first_clients(samples)
    is_external = samples["split"] == "external"
    names = _who(samples).mask(is_external, samples["site"] + " (held out)")
    held = samples.assign(who=names)[(samples["client"] != SERVER) | is_external]
    conditions = held.groupby("condition", sort=False)
    chart = Chart(
        "data",
        f"Classes of {whose}",
        "All of a client's splits together, in the first repeat.",
        panels=len(conditions),
        columns=columns_for(len(conditions)),
        height=bars_height(held["who"].nunique()),
        widest=7,
    )
    for axes, (condition, own) in zip(chart.axes, conditions, strict=False):
        draw_classes(axes, own)
        chart.name_panel(axes, str(condition))
    chart.name_axes("Samples", "")
    return chart


def blocks(record: Record, looks: dict[str, Style]) -> Iterator[Block]:
    if not record.rows("final").empty:
        yield from _scores(record, looks)
    if not record.rows("clients").empty:
        yield _data(record["clients"])
