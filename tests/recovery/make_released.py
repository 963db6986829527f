"""make_released.py FOLDER: a complete and an interrupted record of each suite, from $FEDBENCH.

They have the settings of released/1, and checkpoints with the same kinds of file. FOLDER is new."""

import shutil
import signal
import sys
import tempfile
from pathlib import Path

import h5py
from jobs import Job

KINDS = {
    "ensemble": ["member/", "training/1/job/"],
    "strategies": ["/server/", "/site/", "/sums/", "/job/"],
    "surveillance": ["packs/finished/"],
    "symptoms": ["streaming"],
}


def keep(job: Job, name: Path) -> None:
    shutil.copy(job.file, name)
    shutil.copytree(job.weights, f"{name}.d")


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir()
    for suite, kinds in KINDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            config = Path(scratch) / "settings.toml"
            with h5py.File(Path(__file__).parent / f"released/1/{suite}-complete.h5") as record:
                config.write_bytes(record["config"][()])
            job = Job(suite, Path(scratch) / "job")
            while not all(kind in " ".join(job.column("checkpoint", "name")) for kind in kinds):
                process = job.start_and_checkpoint("--config", config, "--threads", 1)
                process.send_signal(signal.SIGUSR1)
                errors = process.communicate()[1]
                assert process.returncode in (0, 75), errors
                if process.returncode == 0:  # It ended before a checkpoint had every kind.
                    job.file.unlink()
                    shutil.rmtree(job.weights)
            keep(job, folder / f"{suite}-interrupted.h5")
            job.run("--config", config, "--force")
            keep(job, folder / f"{suite}-complete.h5")


if __name__ == "__main__":
    main()
