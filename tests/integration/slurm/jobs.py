"""A job in a folder of its own, and the records that it leaves."""

import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from cluster import Cluster, wait_until
from program import ROOT
from ranks import rank_process

FEDBENCH = os.environ["FEDBENCH"]
HOME = ROOT


def symptoms(rounds: int) -> list[str]:
    """A study of short rounds, any of which can be the last before a signal."""
    settings = [f"rounds={rounds}", "simulations=IV", "noise=0.5", "epsilons=[]"]
    return ["symptoms", *(f"--set={setting}" for setting in settings)]


WATCHED = ["--set=run.heartbeat_seconds=3", "--set=checkpoint_seconds=0.2"]
ENDLESS = [*symptoms(rounds=1000), "--set=simulation.IV.clients=50000"]


def shown(record: Path) -> Any:
    return json.loads(subprocess.check_output([FEDBENCH, "show", record, "--json"]))


def digest_alone(slurm: Cluster, folder: Path, *study: str) -> str:
    """Of the same study with no Slurm, no launcher and no interruption."""
    done = slurm.run(FEDBENCH, "run", *study, "--device=cpu", "--out=alone.h5", cwd=folder)
    assert done.returncode == 0, done.stderr
    return str(shown(folder / "alone.h5")["digest"])


class Job:
    def __init__(self, slurm: Cluster, folder: Path, *arguments: str | Path, **env: str) -> None:
        self.slurm = slurm
        self.folder = folder
        self.id = slurm.submit(*arguments, cwd=folder, env={"FEDBENCH_HOME": str(HOME)} | env)

    @classmethod
    def printed(cls, slurm: Cluster, folder: Path, *arguments: str, **env: str) -> "Job":
        """Submits what `fedbench slurm` prints."""
        done = slurm.run(FEDBENCH, "slurm", *arguments, "--preset=smoke", cwd=folder)
        assert done.returncode == 0, done.stderr
        (folder / "job.sh").write_text(done.stdout)
        return cls(slurm, folder, "job.sh", **env)

    def log(self) -> str:
        return "".join(file.read_text() for file in sorted(self.folder.glob("*.out")))

    def records(self) -> list[Path]:
        return sorted(self.folder.glob("results/**/*.h5"))

    def wait_for(self, pattern: str) -> None:
        assert wait_until(lambda: list(self.folder.glob(pattern)), 60), self.log()

    def warn(self, task: str = "") -> None:
        """As Slurm does before the time limit."""
        assert self.slurm.run("scancel", "--batch", "--signal=USR1", self.id + task).returncode == 0

    def freeze(self, rank: int) -> None:
        """Once the run has a checkpoint to go on from."""
        self.wait_for("results/*.h5")
        assert wait_until(lambda: shown(*self.records())["tables"].get("rounds"), 60), self.log()
        os.kill(rank_process(self.folder, rank), signal.SIGSTOP)

    def ends(self, state: str, restarts: str = "0", seconds: float = 180) -> None:
        assert self.slurm.ending(self.id, seconds) == state, self.log()
        counts = sorted(self.slurm.field(self.id, "RestartCnt").split())
        assert " ".join(counts) == restarts, self.log()
