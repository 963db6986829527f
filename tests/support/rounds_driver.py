"""Runs rounds_driver, which lies beside $FEDBENCH."""

from typing import NamedTuple

from program import Program, mpirun


class Ending(NamedTuple):
    method: str
    client: str
    model: str  # Its file's name, or "diverged".
    reported: str


def drive(folder, *words, device="cpu", ranks=1, gpus=0):
    under = [*mpirun(ranks), "--bind-to", "none"]
    driver = Program(beside="rounds_driver")
    done = driver(device, folder, *words, under=under, env={"CUDA_HOST_GPUS": str(gpus)})
    return [Ending(*line.split()) for line in done.stdout.splitlines()]
