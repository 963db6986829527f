"""A run on three hosts over TCP, when a rank freezes or a link is cut."""

import os
import signal
import time

import h5py
import pytest
from program import fedbench, set_options
from studies import Run

LIMIT = 4
SETTINGS = {"methods": "fedavg,scaffold,median", "clients": 7, "rounds": 10, "repeats": 1}
SETTINGS |= {"checkpoint_seconds": 0.2, "run.heartbeat_seconds": LIMIT}
RUN = ["run", "experiment", "--device=cpu", "--threads=1", *set_options(SETTINGS), "--resume"]


@pytest.fixture(scope="module")
def digest(tmp_path_factory):
    file = tmp_path_factory.mktemp("alone") / "run.h5"
    fedbench(*RUN, "--out", file)
    return Run(file, "", "").digest


def has_checkpoint(file):
    if not file.exists():
        return False
    with h5py.File(file) as record:
        return "name" in record.get("checkpoint", {})


def under_way(hosts, file):
    process = hosts.start(*RUN, "--out", file)
    while not has_checkpoint(file):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


def signal_to(hosts, number):
    for name in hosts.holders:
        for pid in hosts.ranks_on(name).values():
            os.kill(pid, number)


@pytest.mark.parametrize(
    ("fault", "named"),
    [("frozen", "rank 3 on beta"), ("first", "rank 0 on alpha"), ("cut", "ranks 4, 5 on gamma")],
)
def test_the_missing_ranks_are_named_and_the_run_resumes(fault, named, hosts, digest, tmp_path):
    file = tmp_path / "run.h5"
    process = under_way(hosts, file)
    if fault == "cut":
        hosts.set_link("gamma", "down")
    else:
        host, rank = ("beta", 3) if fault == "frozen" else ("alpha", 0)
        os.kill(hosts.ranks_on(host)[rank], signal.SIGSTOP)
    since = time.monotonic()
    line = next(line for line in process.stderr if line.startswith("fedbench: "))
    assert 0.8 * LIMIT < time.monotonic() - since < 2 * LIMIT
    assert line.startswith(f"fedbench: no heartbeat from {named} has reached")
    process.communicate(timeout=60)
    assert process.returncode == 69

    hosts.set_link("gamma", "up")
    process = hosts.start(*RUN, "--out", file)
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0 and "resuming from the checkpoint" in errors, errors
    run = Run(file, "", "")
    assert run.digest == digest
    assert set(run.table("ranks").host) == {"alpha", "beta", "gamma"}


def test_neither_long_work_nor_a_suspended_job_loses_a_rank(hosts, tmp_path):
    """One rank trains one endless job, and the others wait for it."""
    settings = {"methods": "central", "repeats": 1, "train.epochs": 10_000}
    settings |= {"run.heartbeat_seconds": LIMIT / 2}
    file = tmp_path / "run.h5"
    process = hosts.start(
        "run", "experiment", "--device=cpu", *set_options(settings), "--out", file
    )
    next(line for line in process.stderr if line.startswith("round 1"))
    for number in (signal.SIGSTOP, signal.SIGCONT):
        signal_to(hosts, number)
        time.sleep(LIMIT)
    signal_to(hosts, signal.SIGUSR1)
    assert "heartbeat" not in process.communicate(timeout=60)[1]
    assert process.returncode == 75
