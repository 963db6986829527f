"""What an installed fedbench must be able to do."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ["FEDBENCH"]).parent


def call(*command: str | Path, cwd: Path | None = None, code: int = 0) -> str:
    """Its stdout and stderr."""
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == code, done.stdout
    return done.stdout


def cached(name: str, build: Path = BUILD) -> str:
    """A variable in CMake's cache."""
    for line in (build / "CMakeCache.txt").read_text().splitlines():
        if line.startswith(f"{name}:"):
            return line.partition("=")[2]
    raise KeyError(name)


def check_study_and_report(
    prefix: Path, folder: Path, mpirun: str | Path = "mpirun", wrapper: Sequence[str | Path] = ()
) -> None:
    """Runs two ranks in the new `folder`, and draws their record. `wrapper` precedes each call."""
    folder.mkdir()
    program = prefix / "bin/fedbench"
    ranks = [mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
    study = ["run", "surveillance", "--device", "cpu", "--out", "run.h5"]
    assert "ranks: 2," in call(*wrapper, *ranks, program, *study, cwd=folder)
    call(*wrapper, program, "report", "run.h5", "--out", "run.html", cwd=folder)
    digest = call(*wrapper, program, "show", "run.h5", cwd=folder).split("digest: ")[1].strip()
    assert digest in (folder / "run.html").read_text()
