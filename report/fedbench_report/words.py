"""Numbers and names as a reader sees them."""

import json
import math
from collections.abc import Iterable

UNDEFINED = "–"


def score(value: float, digits: int = 3) -> str:
    return UNDEFINED if math.isnan(value) else f"{value:.{digits}f}"


def spread(mean: float, deviation: float, digits: int = 2) -> str:
    """Without the deviation where there is none, as for one repeat. `digits` are its."""
    return score(mean) if math.isnan(deviation) else f"{score(mean)} ± {score(deviation, digits)}"


def amount(value: float, unit: str = "") -> str:
    """To three digits, with a decimal prefix: 56.8 MB."""
    if not math.isfinite(value):
        return UNDEFINED
    value = float(f"{value:.3g}")
    prefixes = ["n", "µ", "m", "", "k", "M", "G", "T", "P"]
    power = min(max(math.floor(math.log10(abs(value)) / 3), -3), 5) if value else 0
    return f"{value / 1000.0**power:.3g} {prefixes[power + 3]}{unit}".rstrip()


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 120 else amount(seconds, "s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], most: int = 8) -> str:
    every = [str(name) for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if every[most:] else "")


def failures(statuses: Iterable[str]) -> str:
    """The statuses that have no scores, each once, in their own words. Empty if all are ok."""
    return ", ".join(dict.fromkeys(status for status in statuses if status != "ok"))


def setting(value: object) -> str:
    """As it is written in a config file."""
    return json.dumps(value, ensure_ascii=False)


def label(name: object, longest: int = 36) -> str:
    """A name that fits a figure, and that SVG and matplotlib take as it is."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > longest:
        text = text[: longest // 2] + "…" + text[-(longest - longest // 2 - 1) :]
    # A legend passes over a name that starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text
