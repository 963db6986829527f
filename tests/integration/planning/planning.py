"""Reads what `run --dry-run` prints, and measures the same run."""

import re
from dataclasses import dataclass

from program import fedbench, set_options
from studies import Run

UNITS = {"B": 0, "KiB": 1, "MiB": 2, "GiB": 3, "TiB": 4, "PiB": 5, "EiB": 6}


def command(suite, settings, *options):
    device = [] if "--device" in options else ["--device", "cpu"]
    return ["run", suite, *options, *device, *set_options(settings)]


def number(text):
    value, _, unit = text.replace(",", "").rstrip("%").partition(" ")
    return float(value) * 1024 ** UNITS.get(unit, 0)


@dataclass
class Plan:
    text: str
    errors: str

    def section(self, title):
        (block,) = (block for block in self.text.split("\n\n") if block.startswith(title))
        return block.splitlines()[1:]

    def row(self, title, name):
        rows = (re.split(r"\s{2,}", line.strip()) for line in self.section(title))
        (cells,) = (cells for cells in rows if cells[0] == str(name))
        return [number(cell) for cell in cells[1:]]

    def bytes(self, title, name="all"):
        return self.row(title, name)[0]

    @property
    def stages(self):
        return number(re.findall(r"Placement, in (\S+) stage", self.text)[0])

    @property
    def first_jobs(self):
        """Each job's rank, by its name."""
        parts = re.split(r"rank (\d+):", " ".join(self.section("The first jobs")))[1:]
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return {job: int(rank) for rank, jobs in pairs for job in jobs.split()}

    @property
    def speed_ups(self):
        """(ranks, speed-up): for the planned ranks if there are several, and for those enough."""
        found = re.findall(r"On (\S+) ranks?: (\d+\.\d+)", self.text)
        return [(number(ranks), float(speed_up)) for ranks, speed_up in found]


def attempt(words, folder, code, **how):
    done = fedbench(*words, cwd=folder, code=code, **how)
    return Plan(done.stdout, done.stderr)


def plan(folder, suite, settings, *options, code=0, **how):
    return attempt(command(suite, settings, "--dry-run", *options), folder, code, **how)


@dataclass
class Measured:
    record: Run
    memory: int
    """The peak of the rank whose peak is highest."""
    weights: int
    """The bytes of its final weight files."""


def measure(folder, suite, settings, *options, ranks=1):
    out = folder / "out"
    words = command(suite, settings, "--out", out / "run.h5", *options)
    peak = fedbench.peak_bytes(*words, ranks=ranks)
    weights = sum(file.stat().st_size for file in out.glob("run.h5.d/*.safetensors"))
    return Measured(Run(out / "run.h5", "", ""), peak, weights)
