"""A run on three hosts over TCP, when a rank freezes or a link is cut."""

import os
import signal
import time

import h5py
import pytest
from program import fedbench, set_options
from studies import Run

LIMIT = 4
SETTINGS = {"methods": "fedavg,scaffold,median", "clients": 7, "rounds": 25, "repeats": 1}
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


def signal_to(hosts, names, number):
    for name in names:
        for pid in hosts.ranks_on(name).values():
            os.kill(pid, number)


def finishes_as_alone(process, file, digest):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    run = Run(file, "", "")
    assert run.digest == digest
    assert set(run.table("ranks").host) == {"alpha", "beta", "gamma"}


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

    if fault == "first":
        return
    hosts.set_link("gamma", "up")
    finishes_as_alone(hosts.start(*RUN, "--out", file), file, digest)


def test_a_job_that_is_suspended_as_a_whole_goes_on(hosts, digest, tmp_path):
    process = under_way(hosts, tmp_path / "run.h5")
    signal_to(hosts, hosts.holders, signal.SIGSTOP)
    time.sleep(2 * LIMIT)
    signal_to(hosts, hosts.holders, signal.SIGCONT)
    finishes_as_alone(process, tmp_path / "run.h5", digest)


def test_a_rank_that_waits_for_its_input_is_not_missing(hosts, digest, tmp_path):
    """Rank 0 blocks in reading the data, for longer than any rank's patience."""
    os.mkfifo(tmp_path / "clients.csv")
    settings = {"partition": "file", "partition_file": tmp_path / "clients.csv"}
    words = ["run", "experiment", "--device=cpu", f"--set=run.heartbeat_seconds={LIMIT / 2}"]
    process = hosts.start(*words, *set_options(settings), "--out", tmp_path / "run.h5")
    with open(tmp_path / "clients.csv", "w"):
        time.sleep(LIMIT)
        assert process.poll() is None
    assert "heartbeat" not in process.communicate(timeout=60)[1]
    assert process.returncode == 2
