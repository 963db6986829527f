"""Scores against virtual time and against bytes, for any suite that has the table `usage`."""

from collections.abc import Iterator

from matplotlib.ticker import LogLocator

from .chart import Chart
from .marks import line, logarithmic
from .page import Block, Heading
from .record import Record
from .style import GREY, styles

_MOST_LINES = 24


def blocks(record: Record) -> Iterator[Block]:
    if "usage" not in record or record["usage"]["score"].isna().all():
        return
    rows = record["usage"].dropna(subset="score")
    rows = rows.assign(megabytes=(rows["bytes_to_server"] + rows["bytes_to_clients"]) / 2**20)
    labels = list(rows["label"].unique())
    measures = {"virtual_seconds": "Virtual time (s)", "megabytes": "Sent, up and down (MiB)"}
    measures = {column: name for column, name in measures.items() if (rows[column] > 0).any()}
    caption = (
        "Time is simulated from the clients' speeds and links, and is no time of this machine."
    )
    caption = caption if "virtual_seconds" in measures else "The run kept no virtual time."
    if rows["repeat"].nunique() > 1:
        caption += " A point is the mean over the repeats of one round."
    if len(labels) > _MOST_LINES:
        caption += f" Only the first {_MOST_LINES} of {len(labels)} runs are drawn."
    chart = Chart("usage", "Scores by what they cost", caption, len(measures), same_y=True)
    methods = record.config.get("methods", [])  # These keep their looks from the other figures.
    looks = styles([*(methods if set(methods) & set(labels) else []), *labels])
    target = record.config["run.target_accuracy"]
    for axes, (column, name) in zip(chart.axes, measures.items(), strict=True):
        for label in labels[:_MOST_LINES]:
            means = rows[rows["label"] == label].groupby("round")[[column, "score"]].mean()
            line(axes, means.set_index(column)["score"], label, looks[label])
        if target > 0:
            axes.axhline(target, color=GREY, linestyle=":", label="target")
        if rows[column].max() > 30 * rows[column].min() > 0:
            logarithmic(axes, "x")
            if rows[column].max() < 1000 * rows[column].min():
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.set_xlabel(name)
    metric = record.config["run.target_metric"].replace("_", " ").replace("auc", "AUC")
    split = rows["split"].iloc[0].replace("outsider", "external test")
    chart.name_axes(None, f"{metric[0].upper()}{metric[1:]} on {split}")
    yield Heading("Time and bytes")
    yield chart
