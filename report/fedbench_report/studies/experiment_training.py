"""How the experiment suite's runs trained, and how their settings were chosen."""

import itertools
from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from ..chart import Chart, columns_for
from ..marks import BAND, band, limit_to_fractions, name_ticks
from ..page import Block, Table
from ..record import Record, swept_keys, where
from ..style import BLACK, Style, styles
from ..words import counted, label, spread
from .convergence import TRAINING_LOSS, convergence
from .experiment_tables import METRICS, named

_CHOICE = ["condition", "method"]


def _quantity(record: Record, split: str) -> str:
    return f"{split} {METRICS[record.config['select.metric']]}"


def _curves(record: Record, looks: dict[str, Style]) -> Iterator[Chart]:
    chosen = record.rows("runs", chosen=1).get("run", [])
    rounds = record["rounds"].assign(chosen=lambda rows: rows["run"].isin(chosen))
    rounds = rounds[rounds["chosen"] | ~rounds.groupby(_CHOICE)["chosen"].transform("any")]
    undecided = ~rounds["chosen"] & (rounds["tuned"] != "")
    variants = rounds["method"].mask(undecided, rounds["method"] + " " + rounds["tuned"])
    # Without validation data, the table has no column of a metric.
    values = rounds.get(record.config["select.metric"])
    rounds = rounds.assign(case=rounds["condition"], variant=variants, value=values)
    curves = {
        TRAINING_LOSS: where(rounds.assign(value=rounds["loss"]), split="train"),
        _quantity(record, "Validation"): where(rounds, split="val"),
        _quantity(record, "Test"): where(rounds, split="test", chosen=True),
    }
    caption = "A method has its chosen settings." * bool((rounds["tuned"] != "").any())
    caption += " One that has none yet has a line for each." * bool(undecided.any())
    if "local" in looks:
        caption += " Under local, each client's own model scores its validation samples."
    if curves := {name: rows for name, rows in curves.items() if rows["value"].notna().any()}:
        yield convergence("curves", caption, curves, styles([*looks, *variants.unique()]))


def _candidates(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Each condition's, method's and tuned settings' validation score over the repeats."""
    scores = runs.assign(failed=runs["status"] != "ok")
    scores["validation"] = scores["validation"].mask(scores["failed"])
    groups = scores.groupby([*_CHOICE, "tuned", *keys], sort=False)
    return groups.agg(
        mean=("validation", "mean"),
        deviation=("validation", "std"),
        failed=("failed", "sum"),
        chosen=("chosen", "max"),
    ).reset_index()


def _in_order(values: pd.Series) -> list[str]:
    """By size if they are numbers, and otherwise as they were given."""
    distinct = values.drop_duplicates()
    numbers = pd.to_numeric(distinct, errors="coerce")
    return list(distinct if numbers.isna().any() else distinct[numbers.sort_values().index])


def _draw_sweep(
    axes: Axes, ranked: pd.DataFrame, key: str, values: list[str], looks: dict[str, Style]
) -> None:
    """`ranked` has the best first."""
    ring: Style = {"marker": "o", "markersize": 11, "fillstyle": "none", "color": BLACK}
    for method, look in looks.items():
        if not (own := where(ranked, method=method)).empty:
            points = own.drop_duplicates(key).set_index(key).reindex(values).reset_index()
            band(axes, points["mean"], points["deviation"], method, look)
    if not (chosen := where(ranked, chosen=1)).empty:
        places = [values.index(value) for value in chosen[key]]
        axes.plot(places, chosen["mean"].to_numpy(), linestyle="", label="chosen", **ring)
    name_ticks(axes.xaxis, values, 12, longest=18)
    axes.set(xlabel=label(key, 48), xlim=(-0.3, len(values) - 0.7))


def _sweep(record: Record, rows: pd.DataFrame, keys: list[str], looks: dict[str, Style]) -> Chart:
    is_loss = record.config["select.metric"].endswith("loss")
    fewest = rows.groupby(_CHOICE)["failed"].transform("min")
    whole = rows.assign(mean=rows["mean"].mask(rows["failed"] > fewest))
    ranked = whole.sort_values(["chosen", "mean"], ascending=[False, is_loss])
    conditions = rows["condition"].unique()
    chart = Chart(
        "sweep",
        "Choosing the settings",
        f"At each run's selected round. {BAND} Only a method's settings with the fewest failed "
        "repeats can be chosen, and have a point."
        + " A method's other tuned settings are the best for that point."
        * (len(keys) > 1),
        panels=len(conditions) * len(keys),
        columns=len(keys) if len(keys) > 1 else columns_for(len(conditions)),
        same_y=True,
        widest=5,
    )
    panels = itertools.product(conditions, keys)
    for axes, (condition, key) in zip(chart.axes, panels, strict=False):
        values = _in_order(rows[key][rows[key] != ""])
        _draw_sweep(axes, where(ranked[ranked[key] != ""], condition=condition), key, values, looks)
        chart.slant_if_crowded(axes)
        chart.name_panel(axes, condition)
    if not is_loss:
        limit_to_fractions(chart.axes[0])
    chart.name_axes(None, _quantity(record, "Validation"))
    return chart


def _every_setting(record: Record, rows: pd.DataFrame) -> Table:
    notes = [
        ", ".join(
            ["chosen"] * chosen + [f"{counted(failed, 'repeat')} without scores"] * (failed > 0)
        )
        for chosen, failed in zip(rows["chosen"], rows["failed"], strict=True)
    ]
    cells = {
        "Method": list(map(named, rows["method"], rows["condition"])),
        "Settings": rows["tuned"],
        "": notes,
        _quantity(record, "Validation"): [
            spread(*pair, 3) for pair in zip(rows["mean"], rows["deviation"], strict=True)
        ],
    }
    return Table("Every tuned setting's score", pd.DataFrame(cells), names=3, folded=True)


def blocks(record: Record, looks: dict[str, Style]) -> Iterator[Block]:
    if not record.rows("rounds").empty:
        yield from _curves(record, looks)
    runs = record.rows("runs")
    if not runs.empty and runs["validation"].notna().any() and (keys := swept_keys(runs, "tuned")):
        keys.sort(key=lambda key: (runs[key] == "").sum())  # Those that all methods have first.
        candidates = _candidates(runs, keys)
        yield _sweep(record, candidates, keys, looks)
        yield _every_setting(record, candidates)
