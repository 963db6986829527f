"""How a run differs from the paper that it follows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ..page import Block, Table
from ..record import Record
from ..words import setting

# No paper has DP, compression, absent or faulty clients, or multiplies its work.
_COMMON: dict[str, object] = {
    "privacy.clip": 0,
    "privacy.noise_multiplier": 0,
    "scale.size": 1,
    "scale.ranks": 1,
}
_COMMON |= {"sampling": 1, "dropout": 0, "faults.flip": [], "faults.scaled": []}
_COMMON |= {"faults.flip_share": 0, "faults.scaled_share": 0}
_COMMON |= {"compression.method": "none", "system.availability": 1}
_COMMON |= {"system.deadline_seconds": 0, "system.extra_clients": 0}


@dataclass(frozen=True)
class Paper:
    title: str
    # What it states, under our keys. What it leaves open is in the suite's page.
    settings: dict[str, object]
    # How the keys start that had no effect on a run.
    unused: Callable[[Record], tuple[str, ...]] = lambda _: ()


def ours(record: Record) -> str:
    """The heading of our column beside the paper's."""
    return "Synthetic" if record.synthetic else "This run"


def differences(record: Record, paper: Paper, data: Iterable[str]) -> Iterator[Block]:
    verdict = (
        "This run's data is synthetic, so it is not a reproduction: the published values are "
        "here for reference alone."
        if record.synthetic
        else "Read any of its values beside this run's with these differences in mind."
    )
    yield f"The paper is “{paper.title}”. {verdict}"
    yield " ".join(data)
    rows = [
        {"Setting": key, "Paper": setting(value), "This run": setting(record.config[key])}
        for key, value in (paper.settings | _COMMON).items()
        if record.config.get(key, value) != value and not key.startswith(paper.unused(record))
    ]
    choices = f"docs/{record.suite}.md has our choices where the paper is silent."
    if rows:
        yield Table("Settings that differ from the paper's", pd.DataFrame(rows), choices, names=3)
    else:
        yield f"The settings that the paper states are this run's too. {choices}"
