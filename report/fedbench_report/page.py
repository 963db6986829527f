"""What a report is made of, and its HTML. All text is escaped by the template."""

import base64
import itertools
from dataclasses import dataclass, field
from importlib import resources

import jinja2
import pandas as pd

from .chart import Chart
from .words import UNDEFINED

_MOST_ROWS = 500


@dataclass
class Heading:
    text: str


@dataclass
class Listing:
    title: str
    text: str


@dataclass
class Table:
    """Cells are text. The first `names` columns name a row, and the others hold numbers."""

    title: str
    cells: pd.DataFrame
    caption: str = ""
    names: int = 1
    folded: bool = False

    def head(self) -> list[list[tuple[str, int]]]:
        """For each level of the columns, each heading and how many columns it spans."""
        columns = self.cells.columns
        if columns.nlevels == 1:
            return [[(name, 1) for name in columns]]
        groups = itertools.groupby(columns.get_level_values(0))
        return [
            [(name, len(list(members))) for name, members in groups],
            [(name, 1) for name in columns.get_level_values(1)],
        ]

    def body(self) -> list[list[object]]:
        rows = self.cells.head(_MOST_ROWS).to_numpy(dtype=object)
        return [[UNDEFINED if pd.isna(cell) else cell for cell in row] for row in rows]


def facts(title: str, pairs: dict[str, str], folded: bool = False) -> Table:
    return Table(title, pd.DataFrame(list(pairs.items()), columns=["", ""]), names=2, folded=folded)


# A str is a paragraph.
Block = str | Heading | Listing | Table | Chart


@dataclass
class Section:
    """`name` is its anchor, and starts the names of its figures' files."""

    name: str
    title: str
    blocks: list[Block]
    warnings: list[str] = field(default_factory=list)
    # The warnings in a few words, for its figures.
    stamp: str = ""

    @property
    def charts(self) -> list[Chart]:
        return [block for block in self.blocks if isinstance(block, Chart)]


def _address(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(chart.image("svg")).decode()


def html(title: str, sections: list[Section]) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"address": _address, "kind": lambda block: type(block).__name__}
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    text: str = environment.from_string(template).render(title=title, sections=sections)
    return text.encode(errors="replace")
