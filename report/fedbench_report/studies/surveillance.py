"""The figures of the surveillance study."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from ..chart import Chart
from ..marks import BAND, band, crossed, line, name_ticks
from ..page import Block, Table
from ..record import Record, where
from ..style import BESIDE_TESTS, Style, styles
from ..words import counted, failures, label, listed, score, spread

MEASURE = "Youden's index at the last step"
ENVIRONMENT = ["clients", "partition"]
_PHYSICAL = ["antigen", "pcr"]
_PATIENTS = "Patients at all clients"
_YOUDEN = "Youden's index"
_GAMMA = "Weight γ of Youden's index"
_RIVALS = (
    " antigen and pcr were not measured on these patients: their values are settings, by default "
    "those for COVID-19."
)

Environment = tuple[int, str]


def _name(environment: Environment) -> str:
    clients, partition = environment
    how = {"iid": "IID", "site": "by site"}.get(partition, f"α = {partition}")
    return f"{counted(clients, 'client')}, {label(how)}"


def _looks(record: Record) -> dict[str, Style]:
    """The paper's methods look the same in every run that has them all."""
    paper = ["fedavg", "fedadam", "fedyogi"]
    methods = record["youden"]["method"].unique()
    ordered = [*(name for name in paper if name in methods), *methods]
    return styles([*ordered, *_PHYSICAL], BESIDE_TESTS)


def _environments(rows: pd.DataFrame) -> list[Environment]:
    return list(rows[ENVIRONMENT].drop_duplicates().itertuples(index=False, name=None))


def _within(rows: pd.DataFrame, environment: Environment) -> pd.DataFrame:
    return where(rows, clients=environment[0], partition=environment[1])


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    names = [_name(one) for one in zip(rows["clients"], rows["partition"], strict=True)]
    return rows.assign(Environment=names)


def _last_step(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["step"] == rows.groupby(ENVIRONMENT)["step"].transform("max")]


def _splits(record: Record) -> str:
    if record.config.get("redraw_split"):
        return ""
    return " The repeats share one split of the patients, so they leave out the luck of that split."


def _certainty(rows: pd.DataFrame) -> str:
    """Of rows of the table `best`."""
    if "share" not in rows:
        return " The map rests on one split."
    return (
        f" A cell of the map holds in {rows['share'].mean():.0%} of the splits on average, and "
        f"the least certain in {rows['share'].min():.0%}."
    )


def _grid(name: str, title: str, caption: str, environments: list[Environment]) -> Chart:
    partitions = len({partition for _, partition in environments})
    columns = (
        min(partitions, 5)
        if len(environments) > 4 and partitions > 2
        else min(len(environments), 4)
    )
    height = 2.2 if len(environments) > columns else 3.0
    return Chart(name, title, caption, len(environments), columns, height, same_y=True, widest=7)


def headline(record: Record) -> dict[str, float]:
    rows = record.rows("youden")
    if rows.empty:
        return {}
    return {
        f"{row['method']} ({_name((row['clients'], row['partition']))})": row["mean"]
        for row in _last_step(rows).to_dict("records")
    }


def _draw_youden(axes: Axes, record: Record, environment: Environment) -> None:
    rows = _within(record["youden"], environment)
    looks = _looks(record)
    for method, own in rows.groupby("method", sort=False):
        steps, look = own.set_index("patients"), looks[str(method)] | {"markersize": 4}
        band(axes, steps["mean"], steps["deviation"], str(method), look, least=-1)
    for test in _PHYSICAL if "tep" in record else []:
        axes.axhline(record.config[f"tep.{test}.youden"], label=test, linewidth=1.3, **looks[test])
    axes.set_title(_name(environment))


def _name_region(axes: Axes, inside: Any, name: str) -> None:
    """So that a map can be read without its colours. `inside` is [rows, columns] of bool."""
    row = int(np.quantile(np.nonzero(inside)[0], 0.5, method="higher"))
    spans = np.flatnonzero(np.diff(inside[row], prepend=False, append=False)).reshape(-1, 2)
    start, end = max(spans, key=lambda span: span[1] - span[0])
    middle = (start + end - 1) / 2
    # TEP is linear in γ, so a test's rows in one column have no gap.
    rows = np.flatnonzero(inside[:, int(middle)])
    is_upright = (end - start) / inside.shape[1] < 0.3 < len(rows) / len(inside)
    look: Style = {"color": "white", "size": 8, "rotation": 90 * is_upright, "in_layout": False}
    axes.text(middle, rows.mean(), name, ha="center", va="center", **look)


def _draw_best(axes: Axes, record: Record, environment: Environment) -> None:
    rows = _within(record["best"], environment)
    looks = _looks(record)
    names = list(looks)
    cells = crossed(
        rows.assign(code=rows["method"].map(names.index)), "gamma", "patients", "code"
    ).sort_index()
    colours = ListedColormap([look["color"] for look in looks.values()])
    axes.imshow(
        cells.to_numpy(),
        colours,
        vmin=-0.5,
        vmax=len(names) - 0.5,
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    name_ticks(axes.xaxis, list(cells.columns), 4)
    name_ticks(axes.yaxis, [f"{gamma:g}" for gamma in cells.index], 5)
    axes.grid(False)
    axes.set_title(_name(environment))
    for method in rows["method"].unique():
        axes.fill([], [], color=looks[method]["color"], label=method)
        _name_region(axes, cells.to_numpy() == names.index(method), method)


def _overview(record: Record, environments: list[Environment]) -> Chart:
    """The paper's two showcases, IID and α = 0.5 at the most clients, or else others."""
    most = max(clients for clients, _ in environments)
    largest = [one for one in environments if one[0] == most]
    chosen = sorted(largest, key=lambda one: one[1] not in ("iid", "0.5"))[:2]
    has_best = not record.rows("best").empty
    chart = Chart(
        "overview",
        "A federated test over an outbreak" + has_best * ", against the antigen and the PCR test",
        BAND + _splits(record),
        panels=len(chosen) + has_best,
    )
    for axes, environment in zip(chart.axes, chosen, strict=False):
        axes.sharey(chart.axes[0])
        _draw_youden(axes, record, environment)
        axes.set(xlabel=_PATIENTS, ylabel=_YOUDEN)
    if has_best:
        chart.caption += (
            _RIVALS
            + " The best test has the lowest TEP, in which cost, time and waste weigh 1 − γ."
            + _certainty(_within(record["best"], chosen[-1]))
        )
        _draw_best(chart.axes[-1], record, chosen[-1])
        chart.axes[-1].set(title=f"Best test: {_name(chosen[-1])}", xlabel=_PATIENTS, ylabel=_GAMMA)
    return chart


def _youden(record: Record, environments: list[Environment]) -> Chart:
    caption = f"{BAND} local is the mean over the clients.{_splits(record)}"
    caption += _RIVALS * ("tep" in record)
    chart = _grid("youden", "Youden's index over the outbreak", caption, environments)
    for axes, environment in zip(chart.axes, environments, strict=False):
        _draw_youden(axes, record, environment)
    chart.name_axes(_PATIENTS, _YOUDEN)
    return chart


def _tep(record: Record, environments: list[Environment]) -> Chart:
    most = max(clients for clients, _ in environments)
    largest = [one for one in environments if one[0] == most]
    caption = (
        "At the last step, for the most clients. TEP weighs Youden's index by γ, and cost, time "
        "and waste by 1 − γ, each scaled to its range in the environment. Lower is better, but at "
        "a low γ even a model that detects nobody scores well."
    )
    chart = _grid("tep", "Testing Evaluation for Pandemics (TEP) by γ", caption, largest)
    last, looks = _last_step(record["tep"]), _looks(record)
    for axes, environment in zip(chart.axes, largest, strict=False):
        cells = crossed(_within(last, environment), "gamma", "method", "tep").sort_index()
        for method, values in cells.items():
            line(axes, values, str(method), looks[str(method)] | {"markersize": 2.5})
        patients = _within(last, environment)["patients"].max()
        chart.name_panel(axes, f"{_name(environment)}, {patients:,} patients")
    chart.name_axes("Weight γ", "TEP (0 is best)")
    return chart


def _best(record: Record, environments: list[Environment]) -> Chart:
    caption = (
        "The physical or federated test with the lowest TEP. A column is one step of the outbreak."
    )
    caption += _certainty(record["best"])
    if record.config.get("tep.rank_all", True):
        caption += " In this run, a model that is no better than chance can win by its cost."
    chart = _grid("best-test", "The best test", caption, environments)
    for axes, environment in zip(chart.axes, environments, strict=False):
        _draw_best(axes, record, environment)
    chart.name_axes(_PATIENTS, "Weight γ")
    return chart


def _written(record: Record, rows: pd.DataFrame) -> list[str]:
    """Each row's mean and deviation, with the status of the models that have no scores."""
    keys = [*ENVIRONMENT, "step", "method"]
    final = record["final"]
    failed = final[final["status"] != "ok"].groupby(keys)["status"].agg(failures).to_dict()
    texts = []
    for row in rows.to_dict("records"):
        text, words = spread(row["mean"], row["deviation"]), failed.get(tuple(map(row.get, keys)))
        texts.append(text if not words else words if np.isnan(row["mean"]) else f"{text} † {words}")
    return texts


def youden_texts(record: Record) -> pd.DataFrame:
    rows = record.rows("youden")
    return rows if rows.empty else rows.assign(text=_written(record, rows))


def _by_method(record: Record, title: str, rows: pd.DataFrame) -> Table:
    rows = _named(_last_step(rows))
    cells = crossed(rows, "Environment", "method", "text", "first")
    cells.insert(0, "Patients", rows.groupby("Environment")["patients"].first().map("{:,}".format))
    caption = "The mean ± the sample deviation of the repeats. † leaves out those without scores."
    return Table(title, cells.rename_axis("Environment").reset_index(), caption + _splits(record))


def _aucs(record: Record) -> pd.DataFrame:
    """As in the table youden, a repeat of local is its clients' mean, and needs them all."""
    keys = [*ENVIRONMENT, "step", "patients", "method"]
    models = _last_step(record["final"]).groupby([*keys, "repeat"], sort=False)["auc"]
    repeats = models.mean().where(models.count() == models.size()).groupby(keys, sort=False)
    rows = repeats.agg(mean="mean", deviation="std").reset_index()
    return rows.assign(text=_written(record, rows))


def _hospitals(record: Record) -> Table:
    means = record["sites"].groupby(["method", "site"], sort=False).mean().reset_index()
    worst = (
        means.dropna(subset="youden")
        .sort_values(["youden", "auc"], kind="stable")
        .groupby("method")
        .head(1)
    )
    cells = {
        "Method": worst["method"],
        "Hospital": worst["site"],
        "Test patients": worst["n"].map("{:.0f}".format),
        "Positive": worst["positives"].map("{:.0f}".format),
        _YOUDEN: worst["youden"].map(score),
        "AUC": worst["auc"].map(score),
    }
    caption = "At the last step run, by Youden's index and then by AUC, as the mean of the repeats."
    if unscored := list(means["site"][means["youden"].isna()].unique()):
        caption += f" Not scored, as their test patients are of one class: {listed(unscored)}."
    return Table("Each method's worst hospital", pd.DataFrame(cells), caption, names=2)


def _warm_ups(rows: pd.DataFrame) -> Iterator[Table]:
    """Well below γ = 0.9, the physical tests' cost decides, and no method needs a warm-up."""
    texts = rows["patients"].map(lambda patients: "never" if patients < 0 else f"{patients:,}")
    caption = "The patients at all clients from which a method's TEP stays below the rival's."
    if "share" in rows:
        texts += rows["share"].map(" ({:.0%})".format)
        caption += " In brackets, the share of the splits in which that holds."
    else:
        caption += " It rests on one split of the patients, and another may change it."
    rows = _named(rows).assign(text=texts)
    gammas = rows["gamma"].unique()
    for gamma in sorted({min(gammas, key=lambda gamma: abs(gamma - 0.9)), max(gammas)}):
        cells: dict[tuple[str, str], dict[str, str]] = {}
        for row in where(rows, gamma=gamma).to_dict("records"):
            names = {"Environment": row["Environment"], "Rival": row["rival"]}
            cells.setdefault((row["Environment"], row["rival"]), names)[row["method"]] = row["text"]
        title = f"Warm-up at γ = {gamma:g}" + " (Youden's index alone)" * bool(gamma == 1)
        yield Table(title, pd.DataFrame(list(cells.values())), caption, names=2)


def results(record: Record) -> Iterator[Block]:
    youden = record.rows("youden")
    if youden.empty:
        return
    environments = _environments(youden)
    yield _overview(record, environments)
    if len(environments) > 1:
        yield _youden(record, environments)
    yield _by_method(record, "Youden's index at the last step run", youden_texts(record))
    yield _by_method(record, "AUC at the last step run", _aucs(record))
    if "sites" in record:
        yield _hospitals(record)
    if not record.rows("tep").empty:
        yield _tep(record, environments)
        yield _best(record, environments)
        yield from _warm_ups(record["warm_up"])
    elif record.status != "complete":
        yield "TEP and the best test are worked out when the run ends."
