"""The Markdown that compare.py makes of its rows' raw files."""

from collections.abc import Iterable
from typing import Any

from measuring import Figure

COLUMNS = ["Work", "Against", "fedbench", "Theirs", "Ratio", "Target"]
ALIGNMENTS = ["---", "---", "--:", "--:", "--:", "---", "---"]


def number(value: float) -> str:
    """Three significant digits, or more before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def misses(figure: Figure) -> bool:
    too_low = figure.least is not None and not figure.ratio >= figure.least
    return too_low or (figure.most is not None and not figure.ratio <= figure.most)


def cells(figure: Figure) -> list[str]:
    scale, sign = (100, "%") if figure.percent else (1, "×")
    bounds = (("≥", figure.least), ("≤", figure.most))
    target = "".join(f"{way} {scale * bound:,g}{sign}" for way, bound in bounds if bound)
    if target:
        target += ": **missed**" if misses(figure) else ": met"
    sides = (figure.ours, figure.theirs)
    amounts = ["" if side is None else f"{number(side)} {figure.unit}" for side in sides]
    return [figure.work, figure.against, *amounts, number(scale * figure.ratio) + sign, target]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    lines.insert(1, "|" + "|".join(ALIGNMENTS[: len(header)]) + "|")
    return "\n".join(lines)


def section(raw: dict[str, Any], figures: list[Figure]) -> list[str]:
    hardware = raw["hardware"]
    packages = "".join(f", {name} {version}" for name, version in raw["packages"].items())
    cores = len(set(hardware["cores"]))
    return [
        f"## {raw['row']}",
        f"{cores} of the {hardware['cpus']} CPUs of {hardware['cpu']}; "
        f"{raw['fedbench'][0]}{packages}.",
        f"```sh\n{raw['command']}\n```",
        table([*COLUMNS, "Notes"], ([*cells(figure), figure.note] for figure in figures)),
        *(["\n".join(f"- {check}." for check in raw["checks"])] if raw["checks"] else []),
    ]


def markdown(raws: list[dict[str, Any]]) -> str:
    rows = [(raw, [Figure(**figure) for figure in raw["figures"]]) for raw in raws]
    parts = ["# fedbench against its peers"]
    if quick := [raw["row"] for raw in raws if raw["quick"]]:
        parts.append(f"**Run with `--quick`, so their figures mean nothing: {', '.join(quick)}.**")
    headlines = (figure for _, figures in rows for figure in figures if figure.headline)
    parts.append(table(COLUMNS, map(cells, headlines)))
    for raw, figures in rows:
        parts += section(raw, figures)
    return "\n\n".join(parts) + "\n"
