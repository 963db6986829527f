"""Joins `fedbench bench --benchmark_format=json` and train_step_peer.py into Markdown tables.

A ratio is PyTorch's time over ours. Ours is the median of the repetitions; PyTorch's is its median
in its faster memory format.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}

Setting = tuple[str, str]  # Device and precision.
Times = dict[str, float]  # Milliseconds, by model.


def finished_benchmarks(file: Path) -> list[dict[str, Any]]:
    """None where a deadline has cut the file short."""
    try:
        rows = json.loads(file.read_text())["benchmarks"]
    except json.JSONDecodeError:
        print(f"{file} is not complete, and is left out", file=sys.stderr)
        return []
    return [row for row in rows if not row.get("error_occurred")]


def read_ours(files: list[Path], family: str) -> dict[Setting, Times]:
    runs: dict[Setting, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        for row in finished_benchmarks(file):
            parts = row["run_name"].removesuffix("/real_time").split("/")
            # A median among the values that it was taken from leaves their median as it is.
            wanted = row.get("aggregate_name", "median") == "median"
            if parts[0] == family and wanted:
                model, device, precision = [*parts[1:], "fp32"][:3]
                time = row["real_time"] * MILLISECONDS[row["time_unit"]]
                runs[device, precision][model].append(time)
    return {
        setting: {model: statistics.median(times) for model, times in models.items()}
        for setting, models in runs.items()
    }


def read_peer(files: list[Path]) -> dict[Setting, dict[str, Times]]:
    """The times of each mode, such as "eager"."""
    best: dict[Setting, dict[str, Times]] = defaultdict(lambda: defaultdict(dict))
    for file in files:
        for row in map(json.loads, filter(str.strip, file.read_text().splitlines())):
            if "milliseconds" in row:
                times = best[row["device"], row["precision"]][row["mode"]]
                time = row["milliseconds"]
                times[row["model"]] = min(time, times.get(row["model"], time))
    return best


def peer_columns(mode: str, ours: Times, peer: Times) -> list[list[str]]:
    ratios = {model: peer[model] / time for model, time in ours.items() if model in peer}
    mean = f"**{statistics.geometric_mean(ratios.values()):.2f}**" if ratios else "-"
    if 0 < len(ratios) < len(ours):
        mean += f" ({len(ratios)} of {len(ours)})"
    return [
        [f"{mode} (ms)", *(f"{peer[m]:.2f}" if m in peer else "-" for m in ours), ""],
        ["ratio", *(f"{ratios[m]:.2f}" if m in ratios else "-" for m in ours), mean],
    ]


def table(setting: Setting, ours: Times, modes: dict[str, Times]) -> str:
    columns = [
        [", ".join(setting), *ours, "geometric mean"],
        ["fedbench (ms)", *(f"{time:.2f}" for time in ours.values()), ""],
    ]
    for mode, peer in modes.items():
        columns += peer_columns(mode, ours, peer)
    lines = ["| " + " | ".join(cells) + " |" for cells in zip(*columns, strict=True)]
    lines.insert(1, "|---|" + "--:|" * (len(columns) - 1))
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ours", type=Path, nargs="+", required=True, metavar="FILE.json")
    parser.add_argument("--peer", type=Path, nargs="*", default=[], metavar="FILE.jsonl")
    parser.add_argument("--family", choices=["train_step", "autotuned_step"], default="train_step")
    options = parser.parse_args()
    ours, peer = read_ours(options.ours, options.family), read_peer(options.peer)
    if not ours:
        parser.error(f"--ours has no {options.family} times")
    print("\n\n".join(table(setting, times, peer[setting]) for setting, times in ours.items()))


if __name__ == "__main__":
    main()
