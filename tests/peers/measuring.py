"""What the rows of compare.py share: their request, their figures, and the running of fedbench.

A row is a script in the peers' Python. compare.py pins it, and starts it in an empty folder.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from speed_table import MILLISECONDS

Timer = Callable[[], float]  # Does the work once, and returns its seconds.

CNNS = ["densenet121", "densenet169", "mobilenetv2", "xception"]
CNNS += ["inceptionv3", "resnet50", "resnet152v2", "vgg16"]
# For the peers alone: one heap, on huge pages, that never gives memory back.
PEERS_ALLOCATOR = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=20000000000"
    ":glibc.malloc.arena_max=1:glibc.malloc.hugetlb=1"
}
RESULT_FILE = "result.json"
# A small process of its own: a child starts with the peak memory of its parent.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Figure:
    work: str
    against: str
    ratio: float
    unit: str = ""
    ours: float | None = None
    theirs: float | None = None
    turns: list[tuple[float, float]] = field(default_factory=list)  # Ours and theirs.
    least: float | None = None  # The target.
    most: float | None = None
    percent: bool = False
    headline: bool = False
    note: str = ""


def compared(
    work: str,
    against: str,
    ours: Iterable[float],
    theirs: Iterable[float],
    unit: str = "s",
    *,
    ours_over_theirs: bool = False,
    typical: Callable[[Iterable[float]], float] = statistics.median,
    **rest: Any,
) -> Figure:
    turns = list(zip(ours, theirs, strict=True))
    our, their = map(typical, zip(*turns, strict=True))
    ratio = our / their if ours_over_theirs else their / our
    return Figure(work, against, ratio, unit, our, their, turns, **rest)


class Usage(NamedTuple):
    seconds: float  # From launch to exit.
    megabytes: float  # The peak resident set of the largest process.


@dataclass
class Request:
    row: str
    program: str
    cores: list[int]
    repeats: int
    quick: bool
    patients: list[str]  # Options of `fedbench run surveillance`.


class Session:
    """One row's measurement. It notes each command, each check and what `bench` reported."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.quick = request.quick
        self.models = ["mobilenetv2"] if self.quick else CNNS
        self.batch, self.size = (4, 64) if self.quick else (16, 224)
        self.commands: list[str] = []
        self.checks: list[str] = []
        self.benchmarks: list[dict[str, Any]] = []

    def check(self, what: str, error: float, tolerance: float = 0) -> None:
        if not error <= tolerance:
            sys.exit(f"check failed: {what}: out by {error:.3g}, where {tolerance:g} is allowed")
        line = what + (f": within {error:.1e} ({tolerance:g} allowed)" if tolerance else "")
        if line not in self.checks:
            self.checks.append(line)

    def start(
        self, words: list[str], variables: Mapping[str, str] | None = None, metered: bool = False
    ) -> subprocess.Popen[str]:
        """In `words`, "fedbench" is the program, "python" this one, and a script lies beside it."""
        if shlex.join(words) not in self.commands:
            self.commands.append(shlex.join(words))
        paths = {"fedbench": self.request.program, "python": sys.executable}
        paths |= {file.name: str(file) for file in Path(__file__).parent.glob("*.py")}
        meter = [sys.executable, "-IS", "-c", METER] if metered else []
        usual = {name: value for name, value in os.environ.items() if name not in PEERS_ALLOCATOR}
        return subprocess.Popen(
            meter + [paths.get(word, word) for word in words],
            env=usual | dict(variables or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def usage(self, words: list[str], variables: Mapping[str, str] | None = None) -> Usage:
        return usage_of(self.start(words, variables, metered=True))

    def fedbench(self, *words: str) -> str:
        return output_of(self.start(["fedbench", *words]))

    def bench(self, pattern: str, *options: str, seconds: float = 0.001) -> list[dict[str, Any]]:
        """Google Benchmark's rows, each with its `seconds` and the `peak_bytes_per_second`."""
        flags = [f"--benchmark_filter={pattern}", f"--benchmark_min_time={seconds}"]
        flags.append("--benchmark_format=json")
        report = json.loads(self.fedbench("bench", "--device", "cpu", *options, *flags))
        rows: list[dict[str, Any]] = report["benchmarks"]
        for row in rows:
            row["seconds"] = row["real_time"] * MILLISECONDS[row["time_unit"]] / 1e3
            row["peak_bytes_per_second"] = float(report["context"]["cpu/peak_bytes_per_second"])
        self.benchmarks += rows
        return rows

    def model_options(self, model: str) -> list[str]:
        return ["--model", model, "--batch", str(self.batch), "--size", str(self.size)]

    def our_step(self, family: str, model: str) -> Timer:
        return lambda: float(self.bench(f"^{family}/", *self.model_options(model))[0]["seconds"])

    def on_ranks(self, cores: list[int], words: list[str]) -> list[str]:
        """The command that runs `words` as one rank on each of the cores."""
        ranks = [[":", "-n", "1", "taskset", "-c", str(core), *words] for core in cores]
        return ["mpirun", "--bind-to", "none", "--oversubscribe", *sum(ranks, [])[1:]]

    def in_turns(self, ours: Timer, *peers: "Peer") -> list[float]:
        """Our seconds in each turn; the peers keep their own."""
        seconds = []
        for _ in range(self.request.repeats):
            for peer in peers:
                peer.take_turn()
            seconds.append(ours())
        return seconds


class Peer:
    """Several ways to do one job. The first turn warms and times each, and keeps the fastest."""

    def __init__(self, ways: Mapping[str, Timer]) -> None:
        self.ways = dict(ways)
        self.seconds: list[float] = []
        self.best = ""
        self.note = ""

    def take_turn(self) -> None:
        if self.best:
            self.seconds.append(self.ways[self.best]())
            return
        for warm_up in self.ways.values():
            warm_up()
        tried = {name: way() for name, way in self.ways.items()}
        self.best = min(tried, key=tried.__getitem__)
        self.seconds.append(tried.pop(self.best))
        others = (f"{name} took {time / self.seconds[0]:.2f}×" for name, time in tried.items())
        self.note = "; ".join([self.best, *others])


def timed(work: Callable[[], object]) -> Timer:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return seconds


def output_of(process: subprocess.Popen[str]) -> str:
    output, errors = process.communicate()
    if process.returncode != 0:
        sys.exit(f"{errors}failed: {process.args!r}")
    return output


def usage_of(metered: subprocess.Popen[str]) -> Usage:
    seconds, kibibytes = map(float, output_of(metered).split())
    return Usage(seconds, kibibytes * 1024 / 1e6)


def run_command(suite: str, preset: str, threads: int, out: str, **settings: object) -> list[str]:
    words = ["fedbench", "run", suite, "--preset", preset, "--device", "cpu"]
    words += ["--threads", str(threads), "--out", out, "--force"]
    return words + [f"--set={key}={value}" for key, value in settings.items()]


def serve(measure: Callable[[Session], list[Figure]], packages: list[str]) -> None:
    """A row's main function."""
    session = Session(Request(**json.loads(sys.argv[1])))
    result = {
        "figures": [asdict(figure) for figure in measure(session)],
        "packages": {name: metadata.version(name) for name in packages},
        "checks": session.checks,
        "commands": session.commands,
        "benchmarks": session.benchmarks,
    }
    Path(RESULT_FILE).write_text(json.dumps(result))
