"""What was run, on what, and what a reader must know before its figures."""

import itertools
from collections.abc import Collection, Iterator
from decimal import ROUND_CEILING, Context

from .page import Block, Heading, Listing, Table, facts
from .record import Record, privacy
from .words import counted, duration, failures

SYNTHETIC = "These figures say nothing about real patients."


def warnings(record: Record) -> list[str]:
    found = [f"The data is synthetic. {SYNTHETIC}"] if record.synthetic else []
    if record.finished and record.status != "complete":
        statuses = [*record.rows("final").get("status", []), *record.rows("runs").get("status", [])]
        found.append(f"No trained model has scores: {failures(statuses) or record.status}.")
    elif not record.finished:
        reason = f" ({record.attrs['error']})" if record.attrs["error"] else ""
        found.append(
            f"The run is unfinished: its status is {record.status}{reason}. "
            "This is what it had saved; “fedbench run --resume” goes on from there."
        )
    return found


def stamp(records: Collection[Record]) -> str:
    """The warnings, short enough to stand in a figure."""
    flags = {
        "synthetic data": [record.synthetic for record in records],
        "unfinished": [not record.finished for record in records],
        "no scores": [record.finished and record.status != "complete" for record in records],
    }
    words = [name if all(each) else f"partly {name}" for name, each in flags.items() if any(each)]
    return ", ".join(words).capitalize()


def ranks_in_turn(record: Record) -> list[str]:
    """One number, unless the run was resumed on other ranks."""
    counts = record.rows("sessions").get("ranks", [record.attrs["ranks"]])
    return [str(count) for count, _ in itertools.groupby(counts)]


def summary(record: Record) -> Iterator[Block]:
    attrs = record.attrs
    ranks = counted(attrs["ranks"], attrs["device"].upper() + " rank")
    if len(counts := ranks_in_turn(record)) > 1:
        ranks = f"{', then '.join(counts)} {attrs['device'].upper()} ranks"
    pairs = {
        "Study": f"{record.suite}, preset {attrs['preset']}, seed {record.config['seed']}",
        "Data": attrs["data"],
        "Run": f"{record.status}, in {duration(attrs['wall_seconds'])} on {ranks}",
    }
    for spent in privacy(record):
        epsilon = Context(prec=4, rounding=ROUND_CEILING).create_decimal(spent["epsilon"])
        whose = "one sample in one federation" if spent.get("unit") else "one federation"
        pairs["DP"] = f"ε = {float(epsilon):.4g} at δ = {spent['delta']:g}, for {whose}"
        if {"local", "central"} & set(record.config.get("methods", [])):
            pairs["DP"] += "; local and central are not private"
    yield facts("", pairs)
    if record.notes:
        yield " ".join(record.notes)


def blocks(record: Record) -> Iterator[Block]:
    yield Heading("Provenance")
    pairs = {name: str(record.attrs[name]) for name in ("started", "digest", "data_checksum")}
    pairs |= {row["key"]: row["value"] for row in record.rows("provenance").to_dict("records")}
    yield facts("", {key: value for key, value in pairs.items() if value})
    for name, title in {
        "ranks": "Ranks",
        "sessions": "Starts and resumes",
        "inputs": "Starting weights",
    }.items():
        rows = record.rows(name)
        if not rows.empty:
            yield Table(title, rows.round(2).astype(str), names=rows.shape[1], folded=True)
    yield Listing("Every setting", record.config_text)
