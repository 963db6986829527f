"""make_released.py FOLDER: a complete and an interrupted record of each suite, from $FEDBENCH."""

import shutil
import sys
import tempfile
from pathlib import Path

from jobs import Job

NETWORK = {"model.width": 0.01, "train.optimiser": "sgd", "train.learning_rate": 1e-3}
# Each suite's settings, and the kinds of file that its checkpoint is to have.
STUDIES: dict[str, tuple[dict[str, object], list[str]]] = {
    "ensemble": (
        NETWORK
        | {"models": "vgg16", "clients": 2, "baselines": "false", "max_members": 2}
        | {"data.synthetic_train": 200, "data.synthetic_test": 20, "train.epochs": 30}
        | {"train.patience": 30},
        ["member/", "training/1/job/"],
    ),
    "strategies": (
        NETWORK
        | {"methods": "local,scaffold,median", "model.name": "vgg16", "filters": "none"}
        | {"clients": 2, "data.synthetic_images": 300, "train.epochs": 60},
        ["/server/", "/site/", "/sums/", "/job/"],
    ),
    "surveillance": (
        {"methods": "fedavg,fedyogi,central", "clients": 2, "partitions": "iid", "repeats": 1}
        | {"data.synthetic_patients": 500, "steps": 1, "rounds": 20, "train.epochs": 3000}
        | {"train.learning_rate": 1e-6},
        ["packs/finished/"],
    ),
    "symptoms": (
        {"simulations": "IV", "noise": 0.5, "epsilons": "[]", "rounds": 2}
        | {"simulation.IV.clients": 10_000},
        ["streaming"],
    ),
}


def keep(job: Job, name: Path) -> None:
    shutil.copy(job.file, name)
    shutil.copytree(job.weights, f"{name}.d")


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir()
    for suite, (settings, kinds) in STUDIES.items():
        with tempfile.TemporaryDirectory() as scratch:
            job = Job(suite, Path(scratch) / "job", settings)
            while not all(kind in " ".join(job.column("checkpoint", "name")) for kind in kinds):
                job.interrupt("--threads", 1)
            keep(job, folder / f"{suite}-interrupted.h5")
            job.run("--force")
            keep(job, folder / f"{suite}-complete.h5")


if __name__ == "__main__":
    main()
