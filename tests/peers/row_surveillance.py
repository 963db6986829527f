"""The row `surveillance`: client steps a second in that whole study, against Flower with PyTorch.

Ours is timed from the program's start to its exit. Flower would need many hours for the study, so
on each core a process runs trials drawn at random from our record, with their client and test
sizes, random features and fewer rounds. Its imports, its data and a first trial are not timed.
"""

import multiprocessing
import random
import time
from collections import defaultdict
from dataclasses import dataclass

import h5py
import torch
from flower_mlp import Learner, Patients, federate
from measuring import Figure, Session, compared, run_command, serve

METHODS = ["local", "central", "fedavg", "fedadam", "fedyogi"]


@dataclass
class Workload:
    stages: list[list[int]]  # The sizes of the clients, at each step of each environment.
    widths: list[int]
    test_size: int
    client_steps: int


def read_workload(file: str) -> Workload:
    with h5py.File(file) as record:
        stages = defaultdict(list)
        columns = (record["clients"][name][:] for name in ("clients", "partition", "step", "n"))
        for *stage, size in zip(*columns, strict=True):
            if size > 0:
                stages[tuple(stage)].append(int(size))
        final = record["final"]
        widths = [int(width) for width in final["model"].asstr()[0].split("-")]
        steps = int(final["client_steps"][:].sum())
        return Workload(list(stages.values()), widths, int(final["n"][0]), steps)


def flower_rate(work: Workload, rounds: int, seconds: float, seed: int) -> float:
    learner = Learner(work.widths, batch=8, learning_rate=1e-4)
    start = learner.weights()
    draw = random.Random(seed)

    def patients(count: int) -> Patients:
        return torch.randn(count, work.widths[0]), torch.randint(2, (count, 1)).float()

    def time_trial(method: str) -> float:
        sizes = draw.choice(work.stages)
        clients = [patients(size) for size in ([sum(sizes)] if method == "central" else sizes)]
        test = patients(work.test_size)
        began = time.perf_counter()
        if method in ("local", "central"):
            for own in clients:
                learner.loss(learner.train(start, own, rounds), test)
        else:
            federate(learner, method, start, clients, test, rounds)
        return time.perf_counter() - began

    time_trial("fedyogi")
    learner.steps, spent, trials = 0, 0.0, 0
    while spent < seconds:
        spent += time_trial(METHODS[trials % len(METHODS)])
        trials += 1
    return learner.steps / spent


def measure(session: Session) -> list[Figure]:
    cores = len(session.request.cores)
    preset, rounds, seconds = ("smoke", 1, 0.1) if session.quick else ("paper", 5, 10)
    command = run_command("surveillance", preset, cores, "run.h5") + session.request.patients
    ours, flower = [], []
    context = multiprocessing.get_context("spawn")
    imported = context.Barrier(cores + 1)
    with context.Pool(cores, imported.wait) as pool:
        imported.wait(timeout=600)  # Or the workers' imports would share the cores with our run.
        for turn in range(session.request.repeats):
            usage = session.usage(command)
            work = read_workload("run.h5")
            ours.append(work.client_steps / usage.seconds)
            jobs = [(work, rounds, seconds, turn * cores + core) for core in range(cores)]
            flower.append(sum(pool.starmap(flower_rate, jobs, chunksize=1)))
    note = f"{work.client_steps:,} steps in {usage.seconds:.1f} s and {usage.megabytes:.0f} MB"
    rate = compared(
        "The surveillance study", "Flower", ours, flower, "steps/s", ours_over_theirs=True
    )
    rate.least, rate.headline, rate.note = 1000, True, note
    return [rate]


if __name__ == "__main__":
    serve(measure, ["flwr", "torch"])
