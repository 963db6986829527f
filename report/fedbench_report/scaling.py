"""Finds the records that form a strong- or a weak-scaling series, and draws their efficiency."""

import collections
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from . import provenance
from .chart import Chart
from .comparison import shared_warnings
from .marks import line, logarithmic
from .page import Block, Section, Table
from .record import Record
from .style import BLUE, GREY
from .words import duration, setting


@dataclass
class Series:
    kind: str  # "strong" or "weak"
    records: dict[str, Record]

    def ranks(self, title: str) -> int:
        return int(self.records[title].attrs["ranks"])


def _work(record: Record, kind: str) -> tuple[str, ...]:
    """What the runs of a series have in common."""
    free = ("run.", "checkpoint_seconds", *(["scale.ranks"] if kind == "weak" else []))
    settings = {key: value for key, value in record.config.items() if not key.startswith(free)}
    # Synthetic data grows with the work.
    data = "" if kind == "weak" and record.synthetic else record.attrs["data_checksum"]
    return record.suite, record.attrs["device"], data, setting(settings)


def find_series(records: dict[str, Record]) -> list[Series]:
    groups: dict[tuple[str, ...], dict[str, Record]] = collections.defaultdict(dict)
    for title, record in records.items():
        sessions = record.rows("sessions")
        moved = not sessions.empty and len(sessions.drop_duplicates(["ranks", "device"])) > 1
        if record.status != "complete" or moved:
            continue
        groups["strong", *_work(record, "strong")][title] = record
        if record.config.get("scale.ranks") == record.attrs["ranks"]:
            groups["weak", *_work(record, "weak")][title] = record
    every = [Series(key[0], members) for key, members in groups.items()]
    return [one for one in every if len(set(map(one.ranks, one.records))) > 1]


def _cpus(affinity: str) -> Iterator[int]:
    for span in filter(None, affinity.split(",")):
        first, _, last = span.partition("-")
        yield from range(int(first), int(last or first) + 1)


def _processors(record: Record) -> int:
    """The GPUs that a run had, or the CPUs that its threads could keep busy."""
    ranks = record["ranks"]
    if record.attrs["device"] == "cuda":
        return len(ranks.drop_duplicates(["host", "device_uuid"]))
    busy = 0
    for _, own in ranks.groupby("host"):
        allowed = {cpu for affinity in own["affinity"] for cpu in _cpus(affinity)}
        busy += min(int(own["threads"].sum()), len(allowed))
    return busy


def measure(series: Series) -> pd.DataFrame:
    """By ranks: `runs`, `processors`, `seconds`, `ideal` seconds, `speed_up` and `efficiency`."""
    runs = pd.DataFrame(
        {
            "ranks": one.attrs["ranks"],
            "processors": _processors(one),
            "seconds": one.attrs["wall_seconds"],
        }
        for one in series.records.values()
    ).groupby("ranks")
    points = runs.median().assign(runs=runs.size())
    first = points.iloc[0]
    work = points.index.to_series() / points.index[0] if series.kind == "weak" else 1
    points["ideal"] = first["seconds"] * work * first["processors"] / points["processors"]
    points["speed_up"] = work * first["seconds"] / points["seconds"]
    points["efficiency"] = points["ideal"] / points["seconds"]
    return points


def _blocks(series: Series, name: str) -> Iterator[Block]:
    points = measure(series)
    record = next(iter(series.records.values()))
    unit = "GPUs" if record.attrs["device"] == "cuda" else "CPUs"
    work = "The work is fixed." if series.kind == "strong" else "The work grows with the ranks."
    chart = Chart(
        name,
        f"{series.kind.capitalize()} scaling of the {record.suite} study",
        f"{work} The ideal time is that of the fewest ranks, scaled by the work and by the {unit} "
        "in use. Efficiency is the ideal time over the measured one, which includes the set-up.",
        panels=2,
    )
    time, efficiency = chart.axes
    measured, ideal = {"color": BLUE, "marker": "o"}, {"color": GREY, "linestyle": "--"}
    line(time, points["seconds"], "measured", measured)
    line(time, points["ideal"], "ideal", ideal)
    line(efficiency, 100 * points["efficiency"], "measured", measured)
    efficiency.axhline(100, **ideal)
    for axes, quantity in ((time, "Wall time (s)"), (efficiency, "Efficiency (%)")):
        logarithmic(axes, "x", base=2)
        axes.set(xlabel="Ranks", ylabel=quantity, xticks=list(points.index))
        axes.set_ylim(0, 1.08 * axes.dataLim.y1)
    if points["seconds"].max() > 16 * points["seconds"].min():
        time.set_ylim(points[["seconds", "ideal"]].to_numpy().min() / 2, None)
        logarithmic(time, "y")
    yield chart
    cells = {
        "Ranks": points.index.astype(str),
        unit: points["processors"].map("{:g}".format),
        "Runs": points["runs"].astype(str),
        "Median time": points["seconds"].map(duration),
        "Speed-up": points["speed_up"].map("{:.2f}".format),
        "Efficiency": points["efficiency"].map("{:.0%}".format),
    }
    caption = f"From {', '.join(series.records)}."
    if (points["processors"] / points.index).nunique() > 1:
        caption += f" The {unit} did not grow in step with the ranks, so neither does the ideal."
    yield Table("", pd.DataFrame(cells), caption, names=0)


def section(series: list[Series]) -> Section:
    blocks: list[Block] = []
    seen: collections.Counter[str] = collections.Counter()
    for one in series:
        seen[one.kind] += 1
        blocks += _blocks(one, f"{one.kind}-{seen[one.kind]}".removesuffix("-1"))
    records = {title: record for one in series for title, record in one.records.items()}
    stamp = provenance.stamp(records.values())
    return Section("scaling", "Scaling", blocks, shared_warnings(records), stamp)
