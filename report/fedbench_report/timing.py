"""Where a run's time went. docs/record.md defines the phases and the rates."""

import collections
from collections.abc import Iterator

import pandas as pd

from .chart import Chart
from .marks import bars_height, crossed, stacked
from .page import Block, Heading, Table
from .record import Record
from .style import BLUE, GREEN, GREY, ORANGE, PALE, PURPLE, VERMILION
from .words import amount, duration

_PHASES = {
    "load": ORANGE,
    "train": BLUE,
    "evaluate": GREEN,
    "communicate": VERMILION,
    "wait": PALE,
    "checkpoint": PURPLE,
}
PHASE_COLOURS = collections.defaultdict(lambda: GREY, _PHASES)
_MOST_OPS = 15


def seconds_by(record: Record, column: str) -> pd.DataFrame:
    """[values of `column`, phases]: summed over everything else."""
    rows = record.rows("timing")
    if rows.empty:
        return pd.DataFrame()
    cells = crossed(rows, column, "phase", "seconds", "sum").sort_index().fillna(0)
    return cells[[phase for phase in dict.fromkeys([*_PHASES, *cells]) if phase in cells]]


def rates(record: Record) -> dict[str, str]:
    work, seconds = record.rows("work"), record.attrs["wall_seconds"]
    if work.empty or seconds <= 0:
        return {}
    return {
        "Samples/s": amount(work["samples"].sum() / seconds),
        "Client updates/s": f"{work['client_updates'].sum() / seconds:,.1f}",
        "Achieved": amount(work["flops"].sum() / seconds, "FLOP/s"),
        "Peak memory of a rank": amount(work["peak_memory_bytes"].max(), "B"),
    }


def _chart(record: Record) -> Chart:
    by_rank = seconds_by(record, "rank")
    ranks_in_round = record["timing"].groupby("round")["rank"].nunique()
    by_round = seconds_by(record, "round").div(ranks_in_round, axis=0)
    spans = ""
    if "last_round" in record["timing"]:
        last = record["timing"].groupby("round")["last_round"].max()
        rounds = (last - last.index + 1).clip(lower=1)
        by_round = by_round.div(rounds, axis=0)
        if rounds.max() > 1:
            spans = (
                f" From round {rounds[rounds > 1].index[0]}, a bar is the mean of up to "
                f"{rounds.max()} rounds, so the axis is not even."
            )
    chart = Chart(
        "time",
        "Time by phase",
        "Left: each rank over the whole run. Right: each round of the whole study, as the mean of "
        "the ranks. The set-up counts towards the first round." + spans,
        panels=2,
        height=bars_height(max(len(by_rank), len(by_round))),
    )
    for axes, cells, name in zip(chart.axes, (by_rank, by_round), ("Rank", "Round"), strict=True):
        stacked(axes, cells, PHASE_COLOURS)
        axes.set(xlabel="Time (s)", ylabel=name)
    return chart


def _ops(ops: pd.DataFrame) -> Table:
    ops = ops.nlargest(_MOST_OPS, "seconds")
    cells = {
        "Op": ops["op"],
        "Calls": ops["calls"].map("{:,}".format),
        "Time": ops["seconds"].map(duration),
        "Arithmetic": [amount(rate, "FLOP/s") for rate in ops["flops"] / ops["seconds"]],
        "Traffic": [amount(rate, "B/s") for rate in ops["bytes"] / ops["seconds"]],
    }
    return Table("The costliest ops", pd.DataFrame(cells))


def blocks(record: Record) -> Iterator[Block]:
    if record.rows("timing").empty:
        return
    yield Heading("Time")
    if figures := rates(record):
        yield Table("", pd.DataFrame([figures]), "Over the whole wall time and all ranks.", names=0)
    yield _chart(record)
    if not record.rows("ops").empty:
        yield _ops(record["ops"])
