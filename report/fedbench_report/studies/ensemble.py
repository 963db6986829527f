"""The figures of the ensemble study."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..chart import Chart
from ..marks import crossed, diagonal, heat_map, line, name_ticks, whole_ticks
from ..page import Block, Table
from ..record import SERVER, Record, where
from ..style import BLACK, BLUE, PALE, PALETTE, SKY, Style
from ..words import label, score
from .classes import TRIVIAL, trivial_accuracy, yardstick
from .roc import RATES, roc_curve

MEASURE = "Accuracy on the whole test set (fraction)"
GLOBAL = "global ensemble"
_VOTES = {
    "global_ensemble": GLOBAL,
    "central_top2": "central, best two",
    "central_all": "central, all",
}
_MOST_WRITTEN = 12  # The hospitals or classes whose cells have room for a number.
_MOST_PAIRS = 6
_ONE_CLASS = "* predicts one class for every image."


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(who=rows["method"].map(_VOTES).fillna(rows["model"]))


def whole_test(record: Record) -> pd.DataFrame:
    """The central models and the latest global ensemble, indexed by name."""
    rows = record.rows("rounds", client=SERVER, split="test")
    if rows.empty:
        return rows
    return (
        _named(rows)
        .sort_values("round", kind="stable")
        .drop_duplicates("who", keep="last")
        .set_index("who")
    )


def headline(record: Record) -> dict[str, float]:
    rows = whole_test(record)
    return {} if rows.empty else dict(rows["accuracy"])


def _best_central(record: Record, metric: str = "accuracy") -> str | None:
    """On the test set, and then by loss, as the terminal's output picks it."""
    rows = where(whole_test(record), method="central", status="ok")
    return (
        None if rows.empty else rows.sort_values([metric, "loss"], ascending=[False, True]).index[0]
    )


def _accuracies(rows: pd.DataFrame) -> pd.Series:
    # A class that is never predicted has no precision.
    one_class = rows.filter(regex=r"^precision_\d+$").count(axis=1) == 1
    texts = rows["accuracy"].map(score) + one_class.map({True: " *", False: ""})
    return texts.where(rows["status"] == "ok", rows["status"])


def _scores(record: Record, rows: pd.DataFrame) -> Table:
    cells = {"Model": rows.index, "Networks": rows["members"].astype(str)}
    for column in ("accuracy", "precision", "recall", "specificity", "f1", "auc"):
        cells[column.upper() if column == "auc" else column.capitalize()] = rows[column].map(score)
    cells["Accuracy"] = _accuracies(rows)
    images = record.rows("clients", split="test")
    caption = (
        f"On all {rows['n'].max():,} test images. {yardstick(images)} "
        f"{_ONE_CLASS} A model named by its architecture is trained on all the data in one place. "
        "“fedbench show” gives confidence intervals."
    )
    if record.config["selection"] == "test":
        caption += " The models were selected on these images, which flatters their scores."
    return Table("Scores", pd.DataFrame(cells), caption)


def _against_central(record: Record, scores: pd.DataFrame) -> Chart:
    chart = Chart(
        "global",
        "The global ensemble against central training",
        "A local ensemble is scored on its hospital's test images, and the others on all of them. "
        + _ONE_CLASS,
        panels=2,
    )
    by_round, ranking = chart.axes
    local = record.rows("rounds", method="local_ensemble", split="test")
    accuracy = local.set_index("round")["accuracy"]
    by_round.plot(
        accuracy.index.to_numpy(),
        accuracy.to_numpy(),
        "o",
        color=SKY,
        alpha=0.6,
        label="local ensembles",
    )
    rounds = record.rows("rounds", method="global_ensemble", split="test")
    line(by_round, rounds.set_index("round")["accuracy"], GLOBAL, {"color": BLUE, "marker": "s"})
    if best := _best_central(record):
        name = f"most accurate central model ({label(best)})"
        by_round.axhline(
            scores["accuracy"][best], color=BLACK, linestyle="--", linewidth=1.2, label=name
        )
    for draw in (by_round.axhline, ranking.axvline):
        draw(trivial_accuracy(record.rows("clients", split="test")), **TRIVIAL)
    whole_ticks(by_round.xaxis)
    by_round.set(xlabel="Round", ylabel="Test accuracy (fraction)")

    ranked = scores["accuracy"].sort_values(na_position="first")
    colours = [BLUE if name == GLOBAL else PALE for name in ranked.index]
    bars = ranking.barh(range(len(ranked)), ranked.fillna(0).to_numpy(), color=colours, height=0.7)
    ranking.fill([], [], color=PALE, label="trained centrally")
    texts = list(_accuracies(scores)[ranked.index])
    ranking.bar_label(bars, texts, padding=3, size=8)
    name_ticks(ranking.yaxis, list(ranked.index), len(ranked))
    ranking.set(xlabel=MEASURE, xlim=(0, 1.1), xticks=np.linspace(0, 1, 6))
    ranking.grid(False, axis="y")
    return chart


def _by_hospital(rows: pd.DataFrame) -> Chart:
    cells = crossed(rows, "model", "client", "accuracy")
    chart = Chart(
        "hospitals",
        "Accuracy of each model at each hospital",
        "In round 1: trained on that hospital's images alone, and scored on its test images. "
        + _ONE_CLASS,
        height=1 + 0.3 * max(len(cells), 3),
    )
    texts = crossed(rows.assign(text=_accuracies(rows)), "model", "client", "text", "first").fillna(
        ""
    )
    (axes,) = chart.axes
    image = heat_map(
        axes, cells, texts if cells.shape[1] <= _MOST_WRITTEN else None, vmin=0, vmax=1
    )
    chart.figure.colorbar(image, ax=axes, label="Accuracy (fraction)", use_gridspec=False, pad=0.02)
    axes.set_xlabel("Hospital")
    return chart


def _kept(rows: pd.DataFrame) -> Chart:
    changes = crossed(rows, "round", "client", "changed", "sum")
    texts = None
    caption = "A cell is shaded by how many of its models are new in that round."
    if changes.shape[1] <= _MOST_PAIRS and len(changes) <= 30:
        marks = rows["changed"].map({0: "", 1: "+ "})
        names = marks + rows["model"].map(label) + "  " + rows["accuracy"].map(score)
        texts = (
            rows.assign(text=names)
            .groupby(["round", "client"])["text"]
            .agg("\n".join)
            .unstack()
            .fillna("")
        )
        caption = (
            "Each model with its accuracy on the selection split; + and shading mark a new one. "
            "global_r1 is the global ensemble of round 1, fine-tuned at that hospital."
        )
    chart = Chart(
        "kept",
        "The models that each hospital keeps",
        caption,
        height=0.7 + 0.5 * min(len(changes), 30),
    )
    (axes,) = chart.axes
    heat_map(axes, changes, texts, vmin=0, vmax=6)
    axes.set(xlabel="Hospital", ylabel="Round")
    return chart


def _probabilities(rows: pd.DataFrame, classes: int) -> Any:
    return rows[[f"p{number}" for number in range(classes)]].to_numpy()


def _roc(
    predictions: dict[str, pd.DataFrame], classes: list[str], best: str | None
) -> Iterator[Block]:
    curves: list[tuple[str, pd.DataFrame, int, Style]] = []
    if len(classes) == 2:
        caption = (
            f"“{classes[1]}” is positive."
            + " Dashed: the central model with the best AUC." * bool(best)
        )
        looks: dict[str | None, Style] = {
            GLOBAL: {"color": BLUE, "linewidth": 2.2, "zorder": 4},
            best: {"color": BLACK, "linestyle": "--", "zorder": 3},
            _VOTES["central_top2"]: {"color": PALETTE[1], "linewidth": 1.1},
            _VOTES["central_all"]: {"color": PALETTE[2], "linewidth": 1.1, "linestyle": "-."},
        }
        for name, rows in predictions.items():
            other: Style = {"color": PALE, "linewidth": 1, "zorder": 1.5}
            shown = f"central {name}" if name == best else name
            shown = shown if name in looks else "other central models"
            curves.append((shown, rows, 1, looks.get(name, other)))
    else:
        caption = "The global ensemble, for each class against the rest."
        for number, name in enumerate(classes if GLOBAL in predictions else []):
            dashes = ["-", "--", ":"][number // len(PALETTE) % 3]
            look = {"color": PALETTE[number % len(PALETTE)], "linestyle": dashes}
            curves.append((name, predictions[GLOBAL], number, look))
    curves = [curve for curve in curves if (curve[1]["label"] == curve[2]).nunique() == 2]
    if not curves:
        return
    chart = Chart("roc", "ROC curves", caption, panels=2, height=4.4)
    chart.axes[1].set_title("The corner, enlarged")
    for name, rows, positive, look in curves:
        rates = roc_curve((rows["label"] == positive).to_numpy(), rows[f"p{positive}"].to_numpy())
        for axes in chart.axes:
            axes.plot(*rates, label=label(name), **look)
    for axes, span in zip(chart.axes, (1, 0.5), strict=True):
        diagonal(axes)
        axes.set(xlim=(-0.01 * span, span), ylim=(1 - span, 1 + 0.01 * span))
    chart.name_axes(*RATES)
    yield chart


def confusion(rows: pd.DataFrame, classes: int) -> Any:
    """[true class, predicted class] counts, by the record's rule for a prediction."""
    probabilities = _probabilities(rows, classes)
    predicted = probabilities[:, 1] > 0.5 if classes == 2 else probabilities.argmax(axis=1)
    cells = rows["label"].to_numpy() * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _confusions(predictions: dict[str, pd.DataFrame], classes: list[str]) -> Chart:
    chart = Chart(
        "confusion",
        "Confusion matrices",
        "Test images, shaded by their share of the true class.",
        panels=len(predictions),
        height=min(2.4 + 0.2 * len(classes), 5),
        widest=3.2 + 0.2 * len(classes),
    )
    for axes, (name, rows) in zip(chart.axes, predictions.items(), strict=True):
        counts = pd.DataFrame(confusion(rows, len(classes)), index=classes, columns=classes)
        texts = counts.astype(str) if len(classes) <= _MOST_WRITTEN else None
        heat_map(axes, counts.div(counts.sum(axis=1), axis=0), texts, vmin=0, vmax=1)
        if len(classes) > 4:
            axes.tick_params(axis="x", labelrotation=90)
        axes.set_title(label(name if name == GLOBAL else f"central {name}"))
    chart.name_axes("Predicted class", "True class")
    return chart


def _by_prediction(record: Record) -> Iterator[Block]:
    if record.rows("predictions").empty:
        return
    classes = list(record["clients"].groupby("label")["class"].first())
    predictions = {
        str(name): rows
        for name, rows in _named(record["predictions"]).groupby("who", sort=False)
        if np.isfinite(_probabilities(rows, len(classes))).all()
    }
    yield from _roc(predictions, classes, _best_central(record, "auc"))
    best = _best_central(record)
    if chosen := {
        name: predictions[name] for name in (GLOBAL, best) if name and name in predictions
    }:
        yield _confusions(chosen, classes)


def results(record: Record) -> Iterator[Block]:
    scores = whole_test(record)
    if GLOBAL in scores.index:
        yield _against_central(record, scores)
    if not scores.empty:
        yield _scores(record, scores)
    local = record.rows("rounds", method="local", split="test")
    if not local.empty:
        yield _by_hospital(local)
    if not record.rows("kept").empty:
        yield _kept(record["kept"])
    yield from _by_prediction(record)
