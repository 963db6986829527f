"""Reads what `run --dry-run` prints, and measures the same run."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

from studies import Run

UNITS = {"B": 0, "KiB": 1, "MiB": 2, "GiB": 3, "TiB": 4, "PiB": 5, "EiB": 6}
ENVIRONMENT = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
# A child's peak starts at its parent's, so a small process stands between pytest and the run.
PRINT_PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
)


def command(suite, settings, *options, ranks=1):
    words = [os.environ["FEDBENCH"], "run", suite, *options]
    if "--device" not in options:
        words += ["--device", "cpu"]
    for key, value in settings.items():
        words += ["--set", f"{key}={value}"]
    if ranks > 1:
        words = ["mpirun", "--oversubscribe", "--allow-run-as-root", "-n", ranks, *words]
    return [str(word) for word in words]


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


def attempt(words, folder, code, environment=None):
    done = subprocess.run(
        words,
        cwd=folder,
        env=os.environ | ENVIRONMENT | (environment or {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == code, done.stderr
    return Plan(done.stdout, done.stderr)


def plan(folder, suite, settings, *options, ranks=1, code=0, environment=None):
    words = command(suite, settings, "--dry-run", *options, ranks=ranks)
    return attempt(words, folder, code, environment)


@dataclass
class Measured:
    record: Run
    memory: int
    """The peak of the rank whose peak is highest."""
    weights: int
    """The bytes of its final weight files."""


def measure(folder, suite, settings, *options, ranks=1):
    out = folder / "out"
    words = command(suite, settings, "--out", out / "run.h5", *options, ranks=ranks)
    peak = subprocess.check_output(
        [sys.executable, "-S", "-c", PRINT_PEAK, *words], env=os.environ | ENVIRONMENT
    )
    weights = sum(file.stat().st_size for file in out.glob("run.h5.d/*.safetensors"))
    return Measured(Run(out / "run.h5", "", ""), int(peak), weights)
