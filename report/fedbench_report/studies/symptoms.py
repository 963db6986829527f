"""The figures of the symptoms study."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..chart import Chart
from ..marks import line, logarithmic, name_ticks, whole_ticks
from ..page import Block, Table
from ..record import Record, where
from ..style import BLACK, BLUE, PALE, styles
from ..words import listed, score

MEASURE = "AUC of the true symptoms against the rest"
POPULATION = ["simulation", "noise", "draw", "epsilon"]
FEDERATION = ["method", *POPULATION]
_SHOWCASE_NOISE = 0.5  # The Laplace sweep's too.
_MOST_RANKED = 20
_QUANTITIES = {
    "true_score": "Mean of true symptoms (probability)",
    "found": "True symptoms above 0.5 (fraction)",
    "others": "Other phrases above 0.5 (fraction)",
    "auc": "AUC of true against other",
}


def _noise(federation: dict[str, object]) -> str:
    draw = {"uniform": "", "laplace": f", Laplace ε = {federation['epsilon']:g}"}
    how = draw.get(str(federation["draw"]), f", {federation['draw']}")
    return f"noise {federation['noise']:g}{how}"


def _name(federation: dict[str, object]) -> str:
    return f"{federation['method']}: simulation {federation['simulation']}, {_noise(federation)}"


def _with_prevalence(record: Record) -> pd.DataFrame:
    scores = record["symptoms"]
    if "method" not in scores:  # The run has only one.
        scores = scores.assign(method=record["rounds"]["method"].iloc[0])
    prevalence = record["corpus"].groupby("symptom")["prevalence"].max()
    return scores.assign(prevalence=scores["symptom"].map(prevalence))


def _rounds(record: Record) -> pd.DataFrame:
    """The table `rounds`, with every one of _QUANTITIES."""
    keys = [*FEDERATION, "round"]
    scores = _with_prevalence(record)
    means = scores[scores["prevalence"] > 0].groupby(keys, dropna=False)["score"].mean()
    rows = record["rounds"].merge(means.rename("true_score").reset_index(), on=keys, how="left")
    rows["others"] = 1 - rows["specificity"]
    return rows.assign(**{name: rows[name].where(rows["status"] == "ok") for name in _QUANTITIES})


def latest(rounds: pd.DataFrame) -> pd.DataFrame:
    return (
        rounds.sort_values("round", kind="stable")
        .drop_duplicates(FEDERATION, keep="last")
        .sort_index()
    )


def noise_sweep(record: Record, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the federations that the setting `noise` asks for."""
    rows = where(rows, draw=record.config["draw"])
    if record.config["draw"] == "laplace":
        rows = where(rows, epsilon=record.config["epsilon"])
    return rows


def headline(record: Record) -> dict[str, float]:
    rounds = record.rows("rounds")
    return (
        {}
        if rounds.empty
        else {_name(row): row["auc"] for row in latest(_rounds(record)).to_dict("records")}
    )


def _showcases(record: Record, last: pd.DataFrame) -> pd.DataFrame:
    """For each simulation, the one population whose noise is nearest 0.5."""
    rows = noise_sweep(record, last)
    rows = last if rows.empty else rows
    order = (rows["noise"] - _SHOWCASE_NOISE).abs().sort_values(kind="stable").index
    return rows.loc[order].drop_duplicates("simulation").sort_index()[POPULATION]


def _ranking(record: Record, showcases: pd.DataFrame) -> Chart:
    scores = _with_prevalence(record)
    keys = [*FEDERATION, "round"]
    chart = Chart(
        "ranking",
        "The highest-scoring symptoms of simulated people",
        "The ideal score is the one at which the loss is least, given how often each is reported. "
        "In a tie, a true symptom comes last.",
        panels=len(showcases),
        columns=2,
        height=1 + 0.16 * min(_MOST_RANKED, len(record["corpus"])),
        widest=7,
    )
    for place, axes in enumerate(chart.axes):
        federation = showcases.iloc[[place]]
        top = (
            scores.merge(federation[keys])
            .sort_values(["score", "prevalence"], ascending=[False, True])
            .head(_MOST_RANKED)
        )
        places = np.arange(len(top))
        is_true = (top["prevalence"] > 0).to_numpy()
        for name, colour, chosen in (
            ("true symptom", BLUE, is_true),
            ("other phrase", PALE, ~is_true),
        ):
            if chosen.any():
                axes.barh(
                    places[chosen], top["score"].to_numpy()[chosen], 0.72, color=colour, label=name
                )
        axes.plot(
            top["ideal"].to_numpy(),
            places,
            "D",
            color=BLACK,
            markerfacecolor="white",
            label="ideal score",
        )
        name_ticks(axes.yaxis, list(top["symptom"]), _MOST_RANKED, longest=28)
        axes.set(xlim=(0, 1), ylim=(len(top) - 0.4, -0.6))
        chart.name_panel(axes, _name(federation.iloc[0].to_dict()))
        axes.grid(False, axis="y")
    chart.name_axes("Score (probability)", "")
    return chart


def _sweep(
    record: Record, rows: pd.DataFrame, column: str, title: str, axis: str, caption: str
) -> Chart:
    """A line for each simulation or, with several methods, a row of panels for each."""
    methods = record["rounds"]["method"].unique()
    if len(methods) > 1:
        by, looks, prefix = "method", styles(methods), ""
        groups = [
            (f"simulation {name}", own) for name, own in rows.groupby("simulation", sort=False)
        ]
    else:
        by, looks, prefix = "simulation", styles(record.config["simulations"]), "simulation "
        groups, title = [("", rows)], f"{title}: {methods[0]}"
    chart = Chart(column, title, caption, len(groups) * len(_QUANTITIES), columns=4, height=2.9)
    panels = itertools.product(groups, _QUANTITIES.items())
    for axes, ((heading, group), (quantity, name)) in zip(chart.axes, panels, strict=False):
        for key, own in group.groupby(by, sort=False):
            line(
                axes,
                own.set_index(column)[quantity].sort_index(),
                f"{prefix}{key}",
                looks[str(key)],
            )
        axes.set_title(heading)
        axes.set(xlabel=axis, ylabel=name, ylim=(-0.04, 1.04))
        if column == "round":
            whole_ticks(axes.xaxis)
        elif column == "epsilon":
            logarithmic(axes, "x")
            axes.set_xticks(sorted(rows[column].unique()))
            axes.minorticks_off()
    return chart


def _scores(last: pd.DataFrame) -> Table:
    cells = {
        "Federation": [_name(row) for row in last.to_dict("records")],
        "Status": last["status"],
        "Round": last["round"].astype(str),
        "Clients": last["clients"].map("{:,}".format),
    }
    for name, column in {
        "Found": "found",
        "Ideal": "found_ideal",
        "Others": "others",
        "AUC": "auc",
    }.items():
        cells[name] = last[column].map(score)
    caption = (
        "Found is the share of true symptoms that score above 0.5, Ideal the same for the ideal "
        "scores, and Others the same for the other phrases."
    )
    return Table("Each federation", pd.DataFrame(cells), caption, names=2, folded=len(last) > 16)


def results(record: Record) -> Iterator[Block]:
    if record.rows("rounds").empty:
        return
    rounds = _rounds(record)
    last = latest(rounds)
    for status, count in last["status"][last["status"] != "ok"].value_counts().items():
        yield f"Of {len(last)} federations, {count} ended as “{status}”, and without scores."
    showcases = _showcases(record, where(last, status="ok"))
    if not showcases.empty:
        yield _ranking(record, where(showcases.merge(last), status="ok"))
        caption = (
            "After the last round. A model that scores everything high finds every true symptom, "
            "so read the panels together."
        )
        by_noise = noise_sweep(record, last)
        if not by_noise.empty:
            yield _sweep(
                record,
                by_noise,
                "noise",
                "Scores against noise",
                "Noise level",
                caption,
            )
        by_epsilon = where(last, draw="laplace", noise=_SHOWCASE_NOISE)
        if not by_epsilon.empty:
            title = f"Scores against the Laplace draw's ε, at noise {_SHOWCASE_NOISE}"
            caption = "This ε is a setting of the simulation, and no privacy guarantee."
            yield _sweep(record, by_epsilon, "epsilon", title, "ε", caption)
        noises = listed(dict.fromkeys(map(_noise, showcases.to_dict("records"))))
        title, caption = (
            f"Scores by round, at {noises}",
            "Of the federations that are ranked above.",
        )
        yield _sweep(record, rounds.merge(showcases), "round", title, "Round", caption)
    yield _scores(last)
