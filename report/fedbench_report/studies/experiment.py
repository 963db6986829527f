"""The page of the experiment suite. A *condition* is a case that the methods are compared on."""

from collections.abc import Iterator

from ..page import Block
from ..record import Record
from ..style import styles
from . import experiment_clients, experiment_predictions, experiment_tables, experiment_training

MEASURE = "Test accuracy (fraction)"


def headline(record: Record) -> dict[str, float]:
    rows = record.rows("summary", split="test", metric="accuracy").to_dict("records")
    return {experiment_tables.named(row["method"], row["condition"]): row["mean"] for row in rows}


def results(record: Record) -> Iterator[Block]:
    # A method looks the same in every figure, whichever of the others have scores.
    looks = styles([*record.config["methods"], *record.rows("rounds").get("method", [])])
    yield from experiment_tables.blocks(record)
    yield from experiment_training.blocks(record, looks)
    yield from experiment_predictions.blocks(record, looks)
    yield from experiment_clients.blocks(record, looks)
