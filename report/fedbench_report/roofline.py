"""Benchmarks against the ceilings that `fedbench bench` measured."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .benchmarks import Benchmarks
from .chart import Chart
from .marks import line, logarithmic
from .page import Block, Heading, Section, Table, facts
from .style import BLACK, Style, styles
from .words import UNDEFINED, amount, label, score

_GIGA = 1e9
_COLLECTIVE = re.compile(r"collective/(?P<kind>\w+)/(?P<count>\d+)(?P<prefix>[KMG])iB/(?P<over>.+)")


def _group(name: str) -> str:
    """What one mark's look stands for."""
    family, *rest = name.split("/")
    if family not in ("op", "layer"):
        return family.replace("_", " ")
    return (
        "convolution or product"
        if re.search("convolution|matrix_product", "/".join(rest))
        else "other op"
    )


def _draw_roof(
    axes: Axes, rows: pd.DataFrame, flops: float, bandwidth: float, looks: dict[str, Style]
) -> None:
    intensity = rows["flops_per_second"] / rows["bytes_per_second"]
    ridge = flops / bandwidth
    ends = np.array(
        [min(intensity.min(), ridge / 10) / 2, ridge, max(intensity.max(), ridge * 3) * 2]
    )
    axes.plot(ends, np.minimum(flops, ends * bandwidth) / _GIGA, color=BLACK, label="ceiling")
    for group, own in rows.groupby("group", sort=False):
        rate = own["flops_per_second"].to_numpy() / _GIGA
        look = looks[str(group)] | {"linestyle": "", "alpha": 0.75, "markersize": 6}
        axes.plot(intensity[own.index].to_numpy(), rate, label=label(group), **look)
    logarithmic(axes, "x")
    logarithmic(axes, "y")
    axes.set(xlabel="Arithmetic intensity (FLOP/byte)", ylabel="Rate (GFLOP/s)")


def _roofline(benchmarks: Benchmarks) -> Block:
    rows = benchmarks.timed
    rows = rows[(rows["flops_per_second"] > 0) & (rows["bytes_per_second"] > 0)]
    rows = rows[rows["family"] != "collective"].assign(group=lambda own: own.index.map(_group))
    panels = []
    for (device, precision), own in rows.groupby(["device", "precision"], sort=False):
        flops = benchmarks.peaks.get(f"{device}/{precision}/peak_flops_per_second", 0)
        bandwidth = benchmarks.peaks.get(f"{device}/peak_bytes_per_second", 0)
        if flops > 0 and bandwidth > 0:
            panels.append((f"{device}, {precision}", own, flops, bandwidth))
    if not panels:
        return (
            "There is no roofline: no benchmark here has both a FLOP count and measured ceilings."
        )
    chart = Chart(
        "roofline",
        "Roofline",
        "Each mark is one benchmark on one rank. The ceilings were measured on the same machine, "
        "so work that finds its inputs in the cache, or a Winograd convolution, can pass them.",
        panels=len(panels),
        columns=2,
        height=4.2,
    )
    looks = styles(rows["group"])
    for axes, (place, own, flops, bandwidth) in zip(chart.axes, panels, strict=False):
        _draw_roof(axes, own, flops, bandwidth, looks)
        axes.set_title(f"{label(place)}: {amount(flops, 'FLOP/s')} and {amount(bandwidth, 'B/s')}")
    return chart


def _collectives(benchmarks: Benchmarks) -> Iterator[Block]:
    points = pd.DataFrame(
        {
            "name": f"{parts['kind']}, {parts['over']}",
            "kib": int(parts["count"]) * 1024 ** "KMG".index(parts["prefix"]),
            "busbw": busbw,
        }
        for name, busbw in benchmarks.timed["busbw"].dropna().items()
        if (parts := _COLLECTIVE.fullmatch(str(name)))
    )
    if points.empty:
        return
    caption = f"On {benchmarks.context.get('ranks')} ranks. Bus bandwidth is as in nccl-tests."
    chart = Chart("collectives", "Collectives", caption)
    (axes,) = chart.axes
    for name, style in styles(points["name"]).items():
        line(
            axes, points[points["name"] == name].set_index("kib")["busbw"].sort_index(), name, style
        )
    logarithmic(axes, "x", base=4)
    axes.set(xlabel="Size (KiB)", ylabel="Bus bandwidth (GB/s)", ylim=(0, None))
    yield chart


def _times(rows: pd.DataFrame) -> Table:
    cells = {
        "Benchmark": rows.index,
        "Time": [amount(seconds, "s") for seconds in rows["seconds"]],
        "Arithmetic": [amount(rate, "FLOP/s") for rate in rows["flops_per_second"]],
        "Traffic": [amount(rate, "B/s") for rate in rows["bytes_per_second"]],
        "Of the roofline (%)": [score(share, 0) for share in rows["roofline_percent"]],
    }
    caption = "The median, where a benchmark was repeated."
    return Table("Every benchmark", pd.DataFrame(cells), caption, folded=len(rows) > 40)


def blocks(benchmarks: Benchmarks) -> Iterator[Block]:
    if benchmarks.errors:
        yield facts("Failed or skipped, and so without a time", benchmarks.errors)
    if not benchmarks.timed.empty:
        yield _roofline(benchmarks)
        yield from _collectives(benchmarks)
        yield _times(benchmarks.timed)
    yield Heading("Provenance")
    yield facts("", benchmarks.context)


def comparison(files: dict[str, Benchmarks]) -> Section:
    (first, base), *others = ((title, one.timed["seconds"]) for title, one in files.items())
    base = base[[any(name in other.index for _, other in others) for name in base.index]]
    cells = {
        ("", "Benchmark"): list(base.index),
        (first, "Time"): [amount(time, "s") for time in base],
    }
    for title, other in others:
        seconds = other.reindex(base.index)
        cells[title, "Time"] = [amount(time, "s") for time in seconds]
        cells[title, "Speed-up"] = [score(ratio, 2) for ratio in base / seconds]
    caption = f"The speed-up is the first file's time over the other's; {UNDEFINED} was not run."
    block = (
        Table("", pd.DataFrame(cells), caption)
        if len(base)
        else "The first file shares no benchmark with another."
    )
    return Section("benchmarks", "Benchmarks compared", [block])
