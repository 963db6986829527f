"""The experiment suite's scores, as the program summed them up."""

import math
from collections.abc import Iterator

import pandas as pd

from ..marks import crossed
from ..page import Block, Table
from ..record import Record, where
from ..words import UNDEFINED, counted, listed, score, spread
from .classes import yardstick

SPLITS = {"val": "validation set", "test": "test set", "external": "held-out site"}
METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "balanced_loss": "balanced loss",
    "loss": "loss",
    "sensitivity_at_specificity": "sensitivity",
    "calibration_error": "calibration error",
    "mean_client": "mean client",
    "worst_client": "worst client",
    "round": "round",
}
_CLIENTS = " The mean and the worst client's are accuracies, of those with 10 or more test samples."


def named(name: str, *details: str) -> str:
    """As "fedavg (clients=5)", or without the brackets if every detail is empty."""
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def panel_title(condition: str, split: str) -> str:
    return f"{condition}: {SPLITS[split]}".removeprefix(": ")


def _heading(metric: str) -> str:
    words = METRICS.get(metric, metric)
    return words[0].upper() + words[1:]


def _table(title: str, names: dict[str, pd.Series], numbers: pd.DataFrame, caption: str) -> Table:
    """Without the columns of `names` that say nothing."""
    used = pd.DataFrame({heading: texts for heading, texts in names.items() if texts.any()})
    return Table(title, pd.concat([used, numbers], axis=1), caption, names=used.shape[1])


def _scores(record: Record, condition: str, split: str, rows: pd.DataFrame) -> Table:
    texts = [
        score(row["mean"], 1).removesuffix(".0")
        if row["metric"] == "round"
        else spread(row["mean"], row["deviation"], 3)
        for row in rows.to_dict("records")
    ]
    numbers = crossed(rows.assign(text=texts), "method", "metric", "text", "first")
    numbers = numbers[[name for name in METRICS if where(rows, metric=name)["repeats"].any()]]
    methods = rows.groupby("method", sort=False).agg(
        tuned=("tuned", "first"), failed=("failed", "max")
    )
    names = methods.index.to_series() + (methods["failed"] > 0).map({True: " †", False: ""})
    repeats = (rows["repeats"] + rows["failed"]).max()
    samples = record.rows("clients", condition=condition, split=split)
    caption = (
        f"From {counted(repeats, 'repeat')}"
        f"{', as the mean ± the sample deviation' * bool(repeats > 1)}, at the selected round. "
        f"{'' if samples.empty else yardstick(samples)} "
        f"Sensitivity is at a specificity of {record.config['specificity']:g}."
    )
    caption += _CLIENTS * ("worst_client" in numbers)
    caption += " local is the mean over the clients' own models." * ("local" in methods.index)
    caption += " † leaves out repeats without scores." * bool(methods["failed"].any())
    return _table(
        named(f"Scores on the {SPLITS[split]}", condition),
        {"Method": names, "Chosen settings": methods["tuned"]},
        numbers.rename(columns=_heading),
        caption,
    )


def _names(rows: pd.DataFrame) -> dict[str, pd.Series]:
    metrics = rows["metric"].map(_heading)
    if "split" in rows:
        metrics = metrics.mask(rows["split"] == "external", metrics + ", held-out site")
    return {"Condition": rows["condition"], "Method": rows["method"], "Score": metrics}


def _paired(rows: pd.DataFrame) -> Table:
    def signed(value: float) -> str:
        return UNDEFINED if math.isnan(value) else f"{value:+.3f}"

    interval = rows["low"].map(signed) + " to " + rows["high"].map(signed)
    numbers = {
        "Difference": rows["difference"].map(signed),
        "95% interval": interval.where(rows["low"].notna()),
        "p": rows["p_value"].map("{:.2g}".format).where(rows["p_value"].notna()),
        "Repeats": rows["repeats"].astype(str),
    }
    table = _table(
        f"Each method against {rows['baseline'].iloc[0]}",
        _names(rows),
        pd.DataFrame(numbers),
        "The method's test score less the baseline's, paired by seed, with a t interval. That "
        "shows the luck of the seeds, and p is not corrected for the number of comparisons.",
    )
    table.folded = len(rows) > 15
    return table


def _published(rows: pd.DataFrame) -> Table:
    numbers = {
        heading: [
            spread(*pair, 3) for pair in zip(rows[key], rows[f"{key}_deviation"], strict=True)
        ]
        for heading, key in {"Published": "published", "This run": "ours"}.items()
    }
    sources = "From " + rows["source"] + "."
    sentences = dict.fromkeys(filter(None, [*sources, *rows["selection"], *rows["departures"]]))
    return _table(
        "Beside the published figures",
        _names(rows),
        pd.DataFrame(numbers | {"Repeats": rows["repeats"].astype(str)}),
        " ".join(sentences),
    )


def _failures(runs: pd.DataFrame) -> Iterator[str]:
    for status, rows in runs[runs["status"] != "ok"].groupby("status", sort=False):
        names = map(named, rows["method"], rows["condition"], rows["tuned"])
        yield (
            f"Of {counted(len(runs), 'finished run')}, {len(rows):,} ended as “{status}”: "
            f"{listed(dict.fromkeys(names))}."
        )


def blocks(record: Record) -> Iterator[Block]:
    summary = record.rows("summary")
    for condition in [] if summary.empty else summary["condition"].unique():
        for split, rows in where(summary, condition=condition).groupby("split", sort=False):
            yield _scores(record, condition, str(split), rows)
    for name, table in {"paired": _paired, "published": _published}.items():
        if not record.rows(name).empty:
            yield table(record[name])
    if not record.rows("runs").empty:
        yield from _failures(record["runs"])
