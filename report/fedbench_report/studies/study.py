from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..page import Block
from ..record import Record


@dataclass(frozen=True)
class Study:
    """Each function must take an unfinished record, which may lack any table."""

    results: Callable[[Record], Iterator[Block]]
    # The scores by which runs are compared, and what they measure.
    measure: str
    headline: Callable[[Record], dict[str, float]]
    # None if it follows no paper.
    beside_paper: Callable[[Record], Iterator[Block]] | None = None
