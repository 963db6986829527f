"""Prints the bandwidths in the JSON of `fedbench bench` as Markdown, beside that of its copy."""

import sys
from pathlib import Path

from speed_table import finished_benchmarks


def main() -> None:
    rates = {
        row["run_name"].removesuffix("/real_time"): row["bytes_per_second"]
        for file in sys.argv[1:]
        for row in finished_benchmarks(Path(file))
    }
    (copy,) = (rate for name, rate in rates.items() if name.startswith("copy/"))
    print("| Kernel | GB/s | Of a copy |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate / 1e9:.0f} | {rate / copy:.0%} |")


if __name__ == "__main__":
    main()
