"""ROC and calibration curves, from the experiment suite's stored predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..chart import Chart, columns_for
from ..marks import BAND, band, diagonal
from ..page import Block
from ..record import Record, where
from ..style import Style
from ..words import label, spread
from .experiment_tables import METRICS, panel_title
from .roc import RATES, roc_curve

_FALSE_RATES = np.linspace(0, 1, 501)
_BINS = 10
_FEWEST_IN_BIN = 5
_MOST_WRITTEN = 8  # The methods whose scores have room in a panel.


def _probabilities(rows: pd.DataFrame) -> Any:
    classes = rows.columns.str.fullmatch(r"p_\d+").sum()
    return rows[[f"p_{number}" for number in range(classes)]].to_numpy()


def _true_rates(rows: pd.DataFrame) -> Any:
    """One model's, at _FALSE_RATES. Beyond two classes, the mean of each against the rest."""
    labels, probabilities = rows["label"].to_numpy(), _probabilities(rows)
    classes = [1] if probabilities.shape[1] == 2 else np.unique(labels)
    curves = (roc_curve(labels == one, probabilities[:, one]) for one in classes)
    return np.mean([np.interp(_FALSE_RATES, *curve) for curve in curves], axis=0)


def _draw_roc(axes: Axes, rows: pd.DataFrame, method: str, look: Style) -> None:
    models = {
        key: np.r_[0, _true_rates(own)]
        for key, own in rows.groupby(["run", "model"])
        if own["label"].nunique() > 1
    }
    if models:
        repeats = pd.DataFrame(models, index=np.r_[0, _FALSE_RATES]).T.groupby(level=0).mean()
        band(axes, repeats.mean(), repeats.std(), method, look | {"markevery": 50})


def _draw_calibration(axes: Axes, rows: pd.DataFrame, method: str, look: Style) -> None:
    labels, probabilities = rows["label"].to_numpy(), _probabilities(rows)
    if probabilities.shape[1] == 2:
        said, happened = probabilities[:, 1], labels == 1
    else:
        said, happened = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    places = np.maximum(np.ceil(said * _BINS), 1)  # A bin includes its upper edge.
    bins = pd.DataFrame({"said": said, "happened": happened}).groupby(places)
    shown = bins.size() >= _FEWEST_IN_BIN
    points = bins.mean()[shown].to_numpy().T
    axes.plot(*points, label=label(method), **(look | {"linewidth": 1.1, "markersize": 3}))
    areas = 400 * bins.size()[shown].to_numpy() / len(said)
    axes.scatter(*points, areas, color=look["color"], alpha=0.3, linewidths=0, clip_on=False)


def _write_scores(axes: Axes, summary: pd.DataFrame, metric: str, corner: str) -> None:
    """The figure's one legend cannot hold them, since they differ by panel."""
    lines = {one.get_label(): one for one in axes.lines}
    texts = {
        lines[label(row["method"])]: spread(row["mean"], row["deviation"], 3)
        for row in where(summary, metric=metric).to_dict("records")
        if label(row["method"]) in lines
    }
    if 0 < len(texts) <= _MOST_WRITTEN:
        look: Style = {"fontsize": 8, "title_fontsize": 8, "labelspacing": 0.25}
        axes.legend(list(texts), list(texts.values()), title=METRICS[metric], loc=corner, **look)


def _chosen_predictions(record: Record) -> pd.DataFrame:
    runs, rows = record.rows("runs", chosen=1), record.rows("predictions")
    if runs.empty or rows.empty:
        return pd.DataFrame()
    return runs[["run", "condition", "method"]].merge(rows, on="run")


def _chart(
    name: str,
    title: str,
    caption: str,
    record: Record,
    panels: list[Any],
    looks: dict[str, Style],
) -> Chart:
    draw, metric, corner = {
        "roc": (_draw_roc, "auc", "lower right"),
        "calibration": (_draw_calibration, "calibration_error", "best"),
    }[name]
    columns = columns_for(len(panels))
    chart = Chart(name, title, caption, len(panels), columns, 3.3 if columns > 2 else 4.4, widest=5)
    for axes, ((condition, split), rows) in zip(chart.axes, panels, strict=False):
        diagonal(axes)
        for method, own in rows.groupby("method", sort=False):
            draw(axes, own, str(method), looks[str(method)])
        summary = record.rows("summary", condition=condition, split=split)
        _write_scores(axes, summary, metric, corner)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        chart.name_panel(axes, panel_title(condition, split))
    return chart


def blocks(record: Record, looks: dict[str, Style]) -> Iterator[Block]:
    predictions = _chosen_predictions(record)
    if predictions.empty:
        return
    panels = list(predictions.groupby(["condition", "split"], sort=False))
    if _probabilities(predictions).shape[1] == 2:
        positive = "class " + label(record.rows("clients", label=1)["class"].iloc[0], 16)
        how = f"for {positive}"
        shares = (f"Predicted probability of {positive}", f"Share of {positive}")
    else:
        how = "averaged over the classes"
        shares = ("Confidence in the predicted class", "Accuracy (fraction)")
    chart = _chart(
        "roc", f"ROC curves {how}", f"Of a class against the rest. {BAND}", record, panels, looks
    )
    chart.name_axes(*RATES)
    yield chart
    caption = (
        f"The predictions of all repeats, in {_BINS} bins of equal width; one with fewer than "
        f"{_FEWEST_IN_BIN} is left out. A disc's area is its bin's share of them. A calibrated "
        "model lies on the dotted line."
    )
    chart = _chart("calibration", "Calibration", caption, record, panels, looks)
    chart.name_axes(*shares)
    yield chart
