"""Decides which sections a report has, and in what order."""

from collections.abc import Iterator, Sequence

from . import comparison, provenance, roofline, scaling, timing, usage
from .benchmarks import Benchmarks
from .page import Block, Heading, Section
from .record import Record, naming_gaps
from .studies import STUDIES


def _results(record: Record) -> Iterator[Block]:
    study = STUDIES.get(record.suite)
    if study is None:
        yield "This release has no figures for this suite."
        return
    yield Heading("Results")
    yield from list(study.results(record)) or ["The record has no results yet."]
    yield from usage.blocks(record)
    if study.beside_paper:
        yield Heading("Beside the paper")
        yield from study.beside_paper(record)


def _record_section(name: str, title: str, record: Record, shown_at: str | None) -> Section:
    results = [f"The results are drawn once, under {shown_at}."] if shown_at else _results(record)
    with naming_gaps([record]):
        blocks = [
            *provenance.summary(record),
            *results,
            *timing.blocks(record),
            *provenance.blocks(record),
        ]
        return Section(name, title, blocks, provenance.warnings(record), provenance.stamp([record]))


def _drawn_elsewhere(records: dict[str, Record], series: list[scaling.Series]) -> dict[str, str]:
    """For a record whose results another stands for, that other's title."""
    first: dict[tuple[str, str], str] = {}
    stand_in = {}
    for title, record in records.items():
        stand_in[title] = first.setdefault((record.attrs["digest"], record.config_text), title)
    for one in series:
        stand_in |= dict.fromkeys(one.records, stand_in[max(one.records, key=one.ranks)])
    drawn = set(stand_in.values())
    return {title: other for title, other in stand_in.items() if title not in drawn}


def compose(inputs: Sequence[Record | Benchmarks]) -> list[Section]:
    """The report's sections, with their figures laid out. Call it under `style.drawing`."""
    numbers = [f"{number}" if len(inputs) > 1 else "" for number in range(1, len(inputs) + 1)]
    titled = {
        f"{number}: {one.path.name}".removeprefix(": "): one
        for number, one in zip(numbers, inputs, strict=True)
    }
    records = {title: one for title, one in titled.items() if isinstance(one, Record)}
    benchmarks = {title: one for title, one in titled.items() if isinstance(one, Benchmarks)}
    sections = []
    with naming_gaps(records.values()):
        series = scaling.find_series(records)
        if series:
            sections.append(scaling.section(series))
        if len(records) > 1:
            sections.append(comparison.section(records))
        elsewhere = _drawn_elsewhere(records, series)
    if len(benchmarks) > 1:
        sections.append(roofline.comparison(benchmarks))
    for number, (title, one) in zip(numbers, titled.items(), strict=True):
        # A file's name takes nothing from the record but a suite that we know.
        kind = (
            "bench" if isinstance(one, Benchmarks) else one.suite if one.suite in STUDIES else "run"
        )
        name = f"{number}-{kind}".removeprefix("-")
        if isinstance(one, Benchmarks):
            sections.append(Section(name, title, list(roofline.blocks(one))))
        else:
            sections.append(_record_section(name, title, one, elsewhere.get(title)))
    for section in sections:
        for chart in section.charts:
            chart.finish(section.stamp)
    return sections
