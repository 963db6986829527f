"""Several records side by side: their times and, within a suite, their settings and scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from . import provenance, timing
from .chart import Chart
from .marks import bars_height, name_ticks, stacked
from .page import Block, Heading, Section, Table
from .provenance import ranks_in_turn
from .record import Record
from .studies import STUDIES
from .studies.study import Study
from .style import styles
from .words import UNDEFINED, duration, label, listed, score, setting

_MOST_SCORES = 40


def shared_warnings(records: dict[str, Record]) -> list[str]:
    found = []
    if synthetic := [title for title, record in records.items() if record.synthetic]:
        found.append(f"The data is synthetic in {listed(synthetic)}. {provenance.SYNTHETIC}")
    if unfinished := [title for title, record in records.items() if not record.finished]:
        found.append(f"Unfinished, so with part of the time and results: {listed(unfinished)}.")
    return found


def _overview(records: dict[str, Record]) -> Table:
    rows = [
        {
            "Record": title,
            "Suite": record.suite,
            "Data": "synthetic" if record.synthetic else label(record.attrs["data"]),
            "Status": record.status,
            "Digest": record.attrs["digest"][:8],
            "Device": record.attrs["device"],
            "Ranks": ", then ".join(ranks_in_turn(record)),
            "Time": duration(record.attrs["wall_seconds"]),
            "Samples/s": timing.rates(record).get("Samples/s"),
        }
        for title, record in records.items()
    ]
    return Table("", pd.DataFrame(rows), "Runs with one digest have the same results.", names=6)


def _times(records: dict[str, Record]) -> Iterator[Block]:
    means = {title: timing.seconds_by(record, "rank").mean() for title, record in records.items()}
    phases = list(dict.fromkeys(phase for mean in means.values() for phase in mean.index))
    if phases:
        cells = pd.DataFrame({title: mean.reindex(phases) for title, mean in means.items()}).T
        chart = Chart(
            "time", "Time by phase", "The mean of each run's ranks.", height=bars_height(len(cells))
        )
        stacked(chart.axes[0], cells, timing.PHASE_COLOURS)
        chart.axes[0].set_xlabel("Time (s)")
        yield chart


def _settings(records: dict[str, Record]) -> Block:
    values = pd.DataFrame(
        {
            title: {"data's checksum": record.attrs["data_checksum"][:8]}
            | {key: setting(value) for key, value in record.config.items()}
            for title, record in records.items()
        }
    ).fillna(UNDEFINED)
    values = values[values.nunique(axis=1) > 1]
    if values.empty:
        return "These runs have the same settings and data."
    cells = values.rename_axis("Setting").reset_index()
    return Table("What differs", cells, names=cells.shape[1])


def _scores(suite: str, study: Study, records: dict[str, Record]) -> Iterator[Block]:
    each = {title: study.headline(record) for title, record in records.items()}
    names = list(dict.fromkeys(name for scores in each.values() for name in scores))
    if not names:
        return
    cells = pd.DataFrame(each, index=names, dtype=float)
    shown = cells.head(_MOST_SCORES)
    chart = Chart(
        f"{suite}-scores",
        f"Scores in the {suite} study",
        "A mark is missing where a run lacks that result, or has no scores for it."
        + (
            f" The first {len(shown)} of {len(cells)} are drawn." if len(shown) < len(cells) else ""
        ),
        height=1 + 0.24 * len(shown),
    )
    (axes,) = chart.axes
    # Apart, so that equal scores do not hide each other.
    offsets = np.linspace(-0.3, 0.3, len(records) + 2)[1:-1]
    for (title, style), offset in zip(styles(records).items(), offsets, strict=True):
        places = np.arange(len(shown)) + offset
        axes.plot(shown[title].to_numpy(), places, linestyle="", label=label(title), **style)
    name_ticks(axes.yaxis, list(shown.index), _MOST_SCORES, longest=48)
    axes.set(xlabel=study.measure, ylim=(len(shown) - 0.5, -0.5))
    yield chart
    texts = cells.apply(lambda column: column.map(score)).rename_axis("").reset_index()
    yield Table("The scores as numbers", texts, study.measure, folded=True)


def section(records: dict[str, Record]) -> Section:
    blocks: list[Block] = [_overview(records), *_times(records)]
    for suite, study in STUDIES.items():
        same = {title: record for title, record in records.items() if record.suite == suite}
        if len(same) > 1:
            blocks += [Heading(f"The {suite} runs"), _settings(same)]
            if len({record.attrs["digest"] for record in same.values()}) == 1:
                blocks.append("Their results are the same, bit for bit.")
            else:
                blocks += _scores(suite, study, same)
    stamp = provenance.stamp(records.values())
    return Section("comparison", "Comparison", blocks, shared_warnings(records), stamp)
