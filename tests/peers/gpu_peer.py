"""What the peers of `gpu-check --part peers` share.

Each takes its work from a record of fedbench, and prints a line of JSON for each way that it timed.
It keeps its data on the GPU, and fails if its count of images or steps differs from the record's.
test_gpu_peers.py checks its results.

A `cross-device` time is the mean round after the first two, in tf32, without evaluation or
compiling. A study's time is the whole process in fp32, with JAX's imports and compiling; the table
also gives the ratio without compiling. pfl-research is spared shuffling and normalising, and JAX
the studies' data preparation and record. There JAX does extra masked steps for uneven clients.
"""

import argparse
import json
import sys
import time
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np


class Record:
    def __init__(self, file: Path | str) -> None:
        self.file = Path(file)
        with h5py.File(file) as record:
            self.settings: dict[str, Any] = tomllib.loads(record["config"].asstr()[()])
        provenance = self.table("provenance")
        self.precision = str(provenance.value[provenance.key == "precision"][0])

    def table(self, name: str) -> np.recarray:
        with h5py.File(self.file) as record:
            columns = {
                key: column.asstr()[:].astype(str) if column.dtype.kind in "OS" else column[:]
                for key, column in record[name].items()
            }
        types = [(key, column.dtype) for key, column in columns.items()]
        return np.rec.fromarrays(list(columns.values()), dtype=types)

    def round_seconds(self, round_: int, *without: str) -> float:
        """Of one rank, less its writing of files and the phases `without`."""
        rows = self.table("timing")
        counted = (rows["round"] == round_) & ~np.isin(rows.phase, ["checkpoint", *without])
        return float(rows.seconds[counted].sum())

    def samples(self, round_: int) -> int:
        work = self.table("work")
        return int(work.samples[work["round"] == round_].sum())

    def cross_device(self, images: int) -> tuple[int, int]:
        """The clients, and those in a round, each of which must have trained on so many images."""
        cohort = int(self.table("work").client_updates[0])
        require_same("images in a round", cohort * images, self.samples(1))
        return self.settings["clients"], cohort


def require_same(what: str, theirs: float, ours: float, tolerance: float = 0) -> None:
    if not abs(theirs - ours) <= tolerance * ours:
        sys.exit(f"the work differs: {theirs} {what} here, and {ours} in fedbench's record")


def parse_arguments(description: str, ways: Sequence[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("record", type=Path, metavar="RECORD.h5")
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    if ways:
        parser.add_argument("--way", choices=ways, default=ways[0])
    return parser.parse_args()


def report(way: str, hardware: str, version: str, **times: float) -> None:
    print(json.dumps({"way": way, "hardware": hardware, "version": version} | times), flush=True)


def report_rounds(ways: Mapping[str, Callable[[int], bool]], count: int, *labels: str) -> None:
    """A way takes so many rounds, waits for them, and returns whether its model is finite.

    Its time to compile is what its first two rounds take beyond two later ones.
    """
    for way, rounds in ways.items():
        ends = [time.perf_counter()]
        for some in (2, count):
            if not rounds(some):
                sys.exit(f"{way}: the model is not finite")
            ends.append(time.perf_counter())
        first, later = np.diff(ends)
        report(way, *labels, seconds=later / count, compiling=max(0, first - 2 * later / count))
