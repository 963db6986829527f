"""Scores by round, with a row of panels for each case that methods are compared on."""

import itertools

import pandas as pd
from matplotlib.axes import Axes

from ..chart import Chart
from ..marks import BAND, band, limit_to_fractions, whole_ticks
from ..record import where
from ..style import Style

TRAINING_LOSS = "Training loss (nats)"


def _draw_repeats(axes: Axes, rows: pd.DataFrame, name: str, look: Style) -> None:
    values = rows.set_index(["round", "run"])["value"].unstack().sort_index().dropna(how="all")
    # The mean of fewer repeats would jump where one ends.
    is_whole = values.notna().all(axis=1)
    whole = values.where(is_whole, axis=0)
    band(axes, whole.mean(axis=1), whole.std(axis=1), name, look | {"linewidth": 1.2})
    if values[~is_whole].notna().any(axis=None):
        rest = values[~is_whole | ~is_whole.shift(-1, fill_value=True)]
        axes.plot(rest.index.to_numpy(), rest.to_numpy(), color=look["color"], linewidth=0.5)


def convergence(
    name: str, caption: str, curves: dict[str, pd.DataFrame], looks: dict[str, Style]
) -> Chart:
    """Each of `curves` has the columns case (a title), variant (of `looks`), run, round, value."""
    cases = list(dict.fromkeys(case for rows in curves.values() for case in rows["case"]))
    chart = Chart(
        name,
        "Scores by round",
        f"{BAND} Where a repeat has ended, the others go on as thin lines. {caption}",
        panels=len(cases) * len(curves),
        columns=len(curves),
        height=2.8,
        widest=5,
    )
    panels = itertools.product(cases, enumerate(curves.items()))
    for axes, (case, (column, (quantity, rows))) in zip(chart.axes, panels, strict=False):
        axes.sharex(chart.axes[0])
        axes.sharey(chart.axes[column])
        for variant, own in where(rows, case=case).groupby("variant", sort=False):
            _draw_repeats(axes, own, str(variant), looks[str(variant)])
        whole_ticks(axes.xaxis)
        axes.set(xlabel="Round", ylabel=quantity)
        chart.name_panel(axes, case)
    for axes, (quantity, rows) in zip(chart.axes, curves.items(), strict=False):
        usual = rows.groupby("run")["value"].max().dropna().median()
        if "loss" not in quantity:
            limit_to_fractions(axes)
        elif rows["value"].max() > 4 * usual > 0:  # On its way to diverging, it flattens the rest.
            axes.set_ylim(0, 2 * usual)
    return chart
