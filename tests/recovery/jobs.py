"""Runs of a few seconds, started in the background so that they can be signalled and killed."""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
from program import fedbench, set_options

SETTINGS: dict[str, dict[str, object]] = {
    "ensemble": {
        "models": "vgg16,mobilenetv2,resnet50",
        "clients": 3,
        "max_members": 6,
        "data.synthetic_train": 240,
        "train.epochs": 3,
        "train.precise_bn": 2,
    },
    "strategies": {
        "methods": "local,central,fedbn,fedyogi,scaffold,median",
        "filters": "none",
        "model.name": "mobilenetv2",
        "rounds": 4,
        "train.epochs": 5,
    },
    "experiment": {
        "methods": "local,central,fedbn,fedyogi,scaffold",
        "model.name": "resnet18",
        "model.width": 0.1,
        "model.size": 16,
        "data.synthetic_samples": 150,
        "partition": "dirichlet",
        "sweep.train.learning_rate": "0.001,0.03",
        "select.metric": "loss",
        "select.patience": 2,
        "repeats": 1,
        "rounds": 6,
    },
    "surveillance": {"rounds": 200, "repeats": 3},
    "symptoms": {"rounds": 4},
}
SUITES = list(SETTINGS)


def wait_for(condition: Callable[[], object]) -> None:
    limit = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.005)


def living_processes(session: int) -> list[int]:
    """mpirun gives each rank a process group of its own, but leaves it in the session."""
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, own_session = status.read_text().rpartition(")")[2].split()[:4]
            if int(own_session) == session and state != "Z":
                found.append(int(status.parent.name))
    return found


def kill_all(process: "subprocess.Popen[str]") -> None:
    while living := living_processes(process.pid):
        for pid in living:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    process.communicate()


@dataclass
class Job:
    """One record, and the command that writes it."""

    suite: str
    folder: Path
    settings: Mapping[str, object] = field(default_factory=dict)
    device: str = "cpu"

    @property
    def file(self) -> Path:
        return self.folder / "run.h5"

    @property
    def weights(self) -> Path:
        return self.folder / "run.h5.d"

    def start(self, *options: object, **how: Any) -> "subprocess.Popen[str]":
        words = ["run", self.suite, "--out", self.file, "--device", self.device]
        words += ["--scratch", self.folder, *set_options(self.settings)]
        words += [] if "--preset" in options else ["--preset", "smoke"]
        # A killed mpirun leaves its files behind.
        litter = self.folder.parent / f"{self.folder.name}-mpi"
        litter.mkdir(exist_ok=True)
        folders = ["OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_orte_tmpdir_base"]
        env = dict.fromkeys(folders, str(litter)) | how.pop("env", {})
        return fedbench.start(*words, *options, env=env, start_new_session=True, **how)

    def run(self, *options: object, code: int = 0, **how: Any) -> str:
        """Returns what it wrote to stderr."""
        return finish(self.start(*options, **how), code)

    def attribute(self, name: str) -> Any:
        with h5py.File(self.file) as record:
            return record.attrs[name]

    def column(self, table: str, name: str) -> list[Any]:
        """Empty if there is no such record or table."""
        if not self.file.exists():
            return []
        with h5py.File(self.file) as record:
            if name not in record.get(table, {}):
                return []
            column = record[table][name]
            return list(column.asstr()[:] if column.dtype.kind == "S" else column[:])

    def named_files(self) -> set[Path]:
        with h5py.File(self.file) as record:
            tables = [name for name, item in record.items() if isinstance(item, h5py.Group)]
        hashes = {one for table in tables for one in self.column(table, "sha256")} - {""}
        return {self.weights / f"{one}.safetensors" for one in hashes}

    def contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def start_and_checkpoint(self, *options: object, **how: Any) -> "subprocess.Popen[str]":
        """Returns once the run has taken a checkpoint."""
        before = self.column("checkpoint", "sha256")
        process = self.start("--resume", "--set", "checkpoint_seconds=0", *options, **how)
        wait_for(
            lambda: (
                process.poll() is not None
                or self.column("checkpoint", "sha256") not in ([], before)
            )
        )
        return process

    def interrupt(self, *options: object, **how: Any) -> None:
        process = self.start_and_checkpoint(*options, **how)
        process.send_signal(signal.SIGUSR1)
        finish(process, 75)


def finish(process: "subprocess.Popen[str]", code: int = 0) -> str:
    try:
        errors = process.communicate(timeout=300)[1]
    except subprocess.TimeoutExpired:
        kill_all(process)
        raise
    assert process.returncode == code, errors
    return errors


def survive_kills(job: Job, digest: str, seconds: float, kills: int, seed: int) -> None:
    """Kills the job so many times, on changing ranks, and runs it to its end. One that ends before
    its kill is checked, and started anew. `seconds` is about what an unbroken run takes."""
    chance = random.Random(seed)
    resumed = 0
    while kills > 0:
        options = ("--resume", "--set", "checkpoint_seconds=0", "--threads", chance.randint(1, 2))
        ranks = chance.randint(1, 4)
        resumed += bool(job.column("checkpoint", "name"))
        # One kill in four may also meet the start-up, and the reading of a checkpoint.
        if chance.random() < 0.25 and resumed > 0:
            process = job.start(*options, ranks=ranks)
        else:
            process = job.start_and_checkpoint(*options[3:], ranks=ranks)
        time.sleep(chance.uniform(0, min(0.6, seconds / 4)))
        kill_all(process)
        assert process.returncode in (0, -signal.SIGKILL)
        if not job.file.exists():
            continue
        assert all(file.exists() for file in job.named_files())
        if job.attribute("status") == "complete":
            assert job.attribute("digest") == digest
            job.file.unlink()
        else:
            kills -= 1
    assert resumed > 0
    job.run("--resume", ranks=chance.randint(1, 4))
    assert (job.attribute("status"), job.attribute("digest")) == ("complete", digest)
    assert {path for path in job.folder.rglob("*") if path.is_file()} == {
        job.file,
        *job.named_files(),
    }
