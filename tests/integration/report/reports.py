"""Makes reports in this process, and reads them as a reader would."""

import base64
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import h5py
import numpy as np
from fedbench_report import load
from fedbench_report.cli import main
from fedbench_report.compose import compose
from fedbench_report.style import drawing
from program import ROOT

RELEASED = ROOT / "tests/recovery/released/1"
SUITES = ["ensemble", "strategies", "surveillance", "symptoms"]
# Markup, a template's braces, and mathtext that does not parse.
ODD_NAME = "_<b>&{{7}}$^$"


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.elements: list[tuple[str, dict[str, Any]]] = []
        self.text = ""
        self.rows: list[list[str]] = []
        self._in_cell = False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.elements.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append([])
        self._in_cell = tag in ("td", "th")
        if self._in_cell:
            self.rows[-1].append("")

    def handle_endtag(self, tag: str) -> None:
        self._in_cell = False

    def handle_data(self, data: str) -> None:
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def values(self, tag: str, attribute: str) -> list[str]:
        return [attrs[attribute] for name, attrs in self.elements if name == tag]

    def figure_texts(self) -> dict[str, str]:
        """What is written in each figure, by its id."""
        drawings = (base64.b64decode(src.partition(",")[2]) for src in self.values("img", "src"))
        texts = (" ".join(ElementTree.fromstring(svg).itertext()) for svg in drawings)
        return dict(zip(self.values("figure", "id"), texts, strict=True))


def report(out: Path, *arguments: object) -> Page:
    assert main(["report", *map(str, arguments), "--out", str(out)]) == 0
    return Page(out)


def panels(*paths: Path) -> dict[str, Any]:
    """Matplotlib's axes of each figure, by its name without the section's."""
    with drawing():
        sections = compose([load(path) for path in paths])
    return {chart.name: chart.axes for section in sections for chart in section.charts}


def lines(axes: Any) -> dict[str, Any]:
    """[points, 2] for each name in the legend."""
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def band_at(axes: Any, place: int, x: float) -> list[float]:
    """The low and the high edge of the band that was drawn in that place."""
    corners = axes.collections[place].get_paths()[0].vertices
    edges = corners[corners[:, 0] == x, 1]
    return [edges.min(), edges.max()]


def ticks(axis: Any) -> list[str]:
    return [label.get_text() for label in axis.get_ticklabels()]


@contextmanager
def altered(source: Path, copy: Path) -> Iterator[h5py.File]:
    shutil.copy(source, copy)
    with h5py.File(copy, "r+") as record:
        yield record


def put(record: h5py.File, name: str, values: Any) -> None:
    """Adds or replaces a column."""
    values = np.array(list(values))
    record.pop(name, None)
    if values.dtype.kind == "U":  # Fixed-width UTF-8, as the program writes it.
        values = np.char.encode(values)
        values = values.astype(h5py.string_dtype("utf-8", values.dtype.itemsize))
    record[name] = values


def rewritten(source: Path, copy: Path, change: Any) -> Path:
    """With `change(name, frame)` in place of each table."""
    with altered(source, copy) as record:
        for name, frame in load(source).items():
            for column, values in change(name, frame.copy()).items():
                put(record, f"{name}/{column}", values)
    return copy
