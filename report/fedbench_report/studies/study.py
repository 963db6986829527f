from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..page import Block
from ..record import Record
from .paper import Paper


@dataclass(frozen=True)
class Study:
    """Each function must take an unfinished record, which may lack any table."""

    results: Callable[[Record], Iterator[Block]]
    # The scores by which runs are compared, and what they measure.
    measure: str
    headline: Callable[[Record], dict[str, float]]
    paper: Paper
    # How the run's data and model differ from the paper's, in sentences.
    data: Callable[[Record], Iterator[str]]
    beside_paper: Callable[[Record], Iterator[Block]]
