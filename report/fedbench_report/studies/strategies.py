"""The figures of the strategies study."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..chart import Chart
from ..marks import bars_height, diagonal, stacked
from ..page import Block, Table
from ..record import SERVER, Record, where
from ..style import GREEN, ORANGE, VERMILION, Style, styles
from ..words import amount, counted, duration, failures, label, listed, spread
from .classes import TRIVIAL, draw_classes, first_clients, trivial_accuracy, yardstick
from .convergence import TRAINING_LOSS, convergence

MEASURE = "Accuracy on the external test set (fraction)"
# A *case* is the data that methods are compared on.
CASE = ["distribution", "filter"]
EXTERNAL = "External test set"
_EXTERNAL_ACCURACY = "External test accuracy (fraction)"
_LOCAL = "On the external test set, local is the most accurate client's model, as in the paper."


def _case_name(record: Record, distribution: str, quality_filter: str = "none") -> str:
    name = {
        "hd": "Heavily diverse (HD)",
        "qd": "Quality diverse (QD)",
        "iid": "IID",
        "by_source": "By source",
        "dirichlet": f"Dirichlet α = {record.config['dirichlet_alpha']:g}",
    }.get(distribution, distribution)
    return name + ("" if quality_filter == "none" else ", trained without Reject images")


def _external(record: Record, distribution: str) -> pd.DataFrame:
    return record.rows("clients", distribution=distribution, split="outsider")


def named(record: Record, table: str) -> pd.DataFrame:
    """The table with `variant`: the method, and its hyperparameters that have several values."""
    rows = record.rows(table)
    if rows.empty:
        return rows
    names = {}
    for run in rows.drop_duplicates("run").to_dict("records"):
        varied = [
            f"{name}={value:g}"
            for name, value in run.items()
            if isinstance(values := record.config.get(f"{run['method']}.{name}"), list)
            and len(values) > 1
        ]
        names[run["run"]] = " ".join([run["method"], *varied])
    return rows.assign(variant=rows["run"].map(names))


def pooled(rows: pd.DataFrame, split: str) -> pd.DataFrame:
    """One row for each run and round: all clients' images together, or the external test set."""
    rows = where(rows, split=split)
    if rows.empty:
        return rows
    if split != "outsider":
        return where(rows, client=SERVER)
    best_first = rows.sort_values("accuracy", ascending=False, kind="stable")
    return best_first.drop_duplicates(["run", "round"]).sort_index()


def outcomes(record: Record) -> pd.DataFrame:
    """Each finished run, with its costs and its last scores, all NaN unless it is ok."""
    runs = named(record, "runs")
    if runs.empty:
        return runs
    runs = runs.set_index("run")
    costs = record["costs"].set_index("run").reindex(runs.index[runs["status"] == "ok"])
    runs["seconds"] = costs["fit_seconds"]
    runs["bytes"] = costs["bytes_to_server"] + costs["bytes_to_clients"]
    metrics = ["accuracy", "precision", "recall", "specificity", "f1", "auc", "single_class"]
    for split, prefix in (("outsider", ""), ("test", "test_")):
        rows = (
            pooled(record.rows("final"), split).reindex(columns=["run", *metrics]).set_index("run")
        )
        runs = runs.join(rows.astype(float).add_prefix(prefix))
    return runs


def headline(record: Record) -> dict[str, float]:
    runs = outcomes(record)
    if runs.empty:
        return {}
    means = runs.groupby([*CASE, "variant"], sort=False)["accuracy"].mean()
    return {
        f"{variant} ({distribution}, {how})": mean
        for (distribution, how, variant), mean in means.items()
    }


def _scores(record: Record, runs: pd.DataFrame) -> Iterator[Block]:
    for place, (case, rows) in enumerate(runs.groupby(CASE, sort=False)):
        cells = []
        for variant, own in rows.groupby("variant", sort=False):
            flags = "*" * bool((own["single_class"] == 1).any()) + "†" * bool(
                (own["status"] != "ok").any()
            )
            row = {("", "Method"): f"{variant} {flags}".rstrip()}
            for name, column in {
                "Accuracy": "accuracy",
                "Recall": "recall",
                "Specificity": "specificity",
                "F1": "f1",
                "AUC": "auc",
            }.items():
                row[EXTERNAL, name] = spread(own[column].mean(), own[column].std())
            if (own["status"] != "ok").all():
                row[EXTERNAL, "Accuracy"] = failures(own["status"])
            row["Clients' test", "Accuracy"] = spread(
                own["test_accuracy"].mean(), own["test_accuracy"].std()
            )
            row["Cost", "Fit time"] = duration(own["seconds"].mean())
            row["Cost", "Sent"] = amount(own["bytes"].mean(), "B")
            cells.append(row)
        frame = pd.DataFrame(cells)
        frame.columns = pd.MultiIndex.from_tuples(frame.columns)
        images = _external(record, case[0])
        repeats = rows["repeat"].nunique()
        caption = (
            f"The external test set has {where(images, repeat=0)['n'].sum():,} images. "
            f"{yardstick(images)} From {counted(repeats, 'seed')}"
            f"{', as the mean ± the sample deviation' * (repeats > 1)}. * predicts one class for "
            f"the whole set, with some seed. † leaves out seeds without scores. {_LOCAL} "
            "Sent lacks the images that central collects."
        )
        yield Table(f"Scores: {_case_name(record, *case)}", frame, caption, folded=place > 0)


def _convergence(record: Record, rounds: pd.DataFrame, looks: dict[str, Style]) -> Chart:
    # By its own rounds, fedsgd would squeeze the other methods into the axis's first part.
    epochs, is_fedsgd = record.config["train.epochs"], rounds["method"] == "fedsgd"
    places = rounds["round"].mask(is_fedsgd, rounds["round"] / epochs)
    # An asynchronous method's rows are of its steps, and it is first scored after whole rounds.
    every, last = record.config["score_every"], record.config["rounds"]
    scored = rounds["round"].where(rounds["split"] != "train").groupby(rounds["variant"])
    steps = scored.transform("min").fillna(1) / min(every or last, last)
    places = places.mask(rounds["method"].isin(["fedbuff", "fedasync"]), rounds["round"] / steps)
    names = {"fedsgd": f"fedsgd ({epochs} rounds as one)"} if epochs > 1 else {}
    rounds = rounds.assign(
        round=places.mask(rounds["method"] == "initial", 0),
        case=[_case_name(record, *case) for case in rounds[CASE].itertuples(index=False)],
        variant=rounds["variant"].replace(names),
        value=rounds["accuracy"],
    )
    train = where(rounds, split="train")
    sums = train.assign(loss=train["loss"] * train["n"]).groupby(
        ["case", "variant", "run", "round"], sort=False
    )[["loss", "n"]]
    losses = sums.sum().where(sums.count().eq(sums.size(), axis=0)).reset_index()
    curves = {
        TRAINING_LOSS: losses.assign(value=losses["loss"] / losses["n"]),
        "Validation accuracy (fraction)": pooled(rounds, "val"),
        _EXTERNAL_ACCURACY: pooled(rounds, "outsider"),
    }
    curves = {name: rows for name, rows in curves.items() if not rows.empty}
    looks = {names.get(variant, variant): look for variant, look in looks.items()}
    chart = convergence("convergence", _LOCAL, curves, looks)
    if _EXTERNAL_ACCURACY in curves:
        cases = pd.concat(curves.values()).drop_duplicates("case")["case"]
        distributions = rounds.groupby("case")["distribution"].first()[cases]
        last_column = chart.axes[len(curves) - 1 :: len(curves)]
        for axes, distribution in zip(last_column, distributions, strict=False):
            axes.axhline(trivial_accuracy(_external(record, distribution)), **TRIVIAL)
    return chart


def _draw_labels(axes: Axes, rows: pd.DataFrame) -> None:
    draw_classes(axes, rows)
    axes.set_xlabel("Images")


def _draw_quality(axes: Axes, rows: pd.DataFrame) -> None:
    counts = rows.groupby("who", sort=False)[["good", "usable", "reject"]].sum()
    shares = 100 * counts.div(counts.sum(axis=1), axis=0).rename(columns=str.capitalize)
    stacked(axes, shares, {"Good": GREEN, "Usable": ORANGE, "Reject": VERMILION})
    axes.set(xlabel="Share of the images (%)", xlim=(0, 100))


def _mix(record: Record) -> Chart:
    images, whose = first_clients(record["clients"])
    names = [EXTERNAL.lower() if one == SERVER else f"client {one}" for one in images["client"]]
    groups = images.assign(who=names).groupby("distribution", sort=False)
    # A study grades its images only if its distributor or its filter needs that.
    is_graded = "good" in images
    kinds = [_draw_labels, _draw_quality] if is_graded else [_draw_labels]
    chart = Chart(
        "clients",
        f"Labels{' and image quality' * is_graded} of {whose}",
        "All splits together, in the first repeat.",
        panels=len(kinds) * len(groups),
        columns=2,
        height=bars_height(images["client"].nunique()),
        widest=7,
    )
    panels = itertools.product(groups, kinds)
    for axes, ((distribution, rows), draw) in zip(chart.axes, panels, strict=False):
        draw(axes, rows)
        chart.name_panel(axes, _case_name(record, distribution))
    return chart


def _against(
    record: Record,
    runs: pd.DataFrame,
    looks: dict[str, Style],
    chart: Chart,
    across: dict[str, pd.Series],
) -> Chart:
    """The external test set's accuracy against each quantity of `across`, for each case."""
    if runs["repeat"].nunique() > 1:
        chart.caption += " A mark is the mean of the repeats, with their sample deviation."
    panels = itertools.product(runs.groupby(CASE, sort=False), enumerate(across.items()))
    for axes, ((case, rows), (column, (quantity, values))) in zip(chart.axes, panels, strict=False):
        axes.sharex(chart.axes[column])
        for variant, own in rows.assign(x=values).groupby("variant", sort=False):
            (x, y), (wide, high) = own[["x", "accuracy"]].agg(["mean", "std"]).to_numpy()
            if np.isfinite(x + y):
                wide, high = np.nan_to_num([wide, high])
                look = looks[str(variant)] | {"linestyle": "", "markersize": 7}
                axes.errorbar(x, y, high, wide, fmt="none", color=look["color"], lw=1, alpha=0.5)
                axes.plot(x, y, label=label(variant), **look)
        axes.axhline(trivial_accuracy(_external(record, case[0])), **TRIVIAL)
        axes.set_xlabel(quantity)
        chart.name_panel(axes, _case_name(record, *case))
    chart.name_axes(None, _EXTERNAL_ACCURACY)
    return chart


def _trade_offs(record: Record, runs: pd.DataFrame, looks: dict[str, Style]) -> Iterator[Block]:
    cases = runs.groupby(CASE).ngroups
    if runs["test_accuracy"].notna().any():
        caption = f"Below the dotted line, a model does worse on the external test set. {_LOCAL}"
        title = "The clients' test images against the external set"
        chart = Chart("outsiders", title, caption, cases, columns=2, same_y=True, widest=7)
        _against(
            record,
            runs,
            looks,
            chart,
            {"Accuracy on the clients' test images (fraction)": runs["test_accuracy"]},
        )
        limits = [*chart.axes[0].get_xlim(), *chart.axes[0].get_ylim()]
        low, high = min(limits) - 0.02, max(limits) + 0.02
        for axes in chart.axes:
            axes.set(xlim=(low, high), ylim=(low, high))
            diagonal(axes)
        yield chart
    caption = (
        "Bytes are those that a real federation would send, in both directions, without the images "
        "that central training collects. Fit time is that of clients training side by side."
    )
    chart = Chart(
        "costs",
        "Accuracy against bytes and time",
        caption,
        2 * cases,
        columns=2,
        height=2.8,
        same_y=True,
    )
    yield _against(
        record,
        runs,
        looks,
        chart,
        {"Sent (MB)": runs["bytes"] / 1e6, "Fit time (s)": runs["seconds"]},
    )


def results(record: Record) -> Iterator[Block]:
    rounds, runs = named(record, "rounds"), outcomes(record)
    if not runs.empty:
        yield from _scores(record, runs)
        for status, rows in runs[runs["status"] != "ok"].groupby("status", sort=False):
            ends = (
                f"{run['variant']} in round {run['round']} under "
                + _case_name(record, run["distribution"], run["filter"])
                for run in rows.to_dict("records")
            )
            yield f"{str(status).capitalize()}: {listed(dict.fromkeys(ends))}."
    if not rounds.empty:
        looks = styles([*rounds["variant"].unique(), *runs.get("variant", [])])
        yield _convergence(record, rounds, looks)
        if not runs.empty and runs["accuracy"].notna().any():
            yield from _trade_offs(record, runs, looks)
    if not record.rows("clients").empty:
        yield _mix(record)
