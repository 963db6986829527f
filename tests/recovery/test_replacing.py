"""A run that replaces a record, shares its name with another, or loses its terminal or weights."""

import os
import signal
import threading

import pytest
from jobs import finish
from program import fedbench
from studies import Run


def test_the_old_record_stays_until_the_new_one_is_complete(new_job, unbroken):
    job = new_job("symptoms")
    job.run("--seed", 9)
    before = job.file.read_bytes(), job.named_files()
    process = job.start("--force")
    next(line for line in process.stderr if line.startswith("round 1"))
    process.send_signal(signal.SIGUSR2)
    finish(process, 75)
    assert job.file.read_bytes() == before[0] and all(file.exists() for file in before[1])
    assert "resuming" in job.run("--resume")
    assert Run(job.file, "", "").digest == unbroken("symptoms").attribute("digest")
    assert set(job.weights.iterdir()) == job.named_files()


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGXCPU])
def test_these_signals_save_too(new_job, stop):
    job = new_job("symptoms")
    process = job.start_and_checkpoint(
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    )
    process.send_signal(stop)
    finish(process, 75)
    assert job.attribute("status") == "interrupted"


def test_a_run_outlives_its_stderr(tmp_path):
    read, write = os.pipe()
    os.close(read)
    for name, how in {"a": {"stderr": write}, "b": {"preexec_fn": lambda: os.close(2)}}.items():
        done = fedbench("run", "surveillance", "--out", tmp_path / name, **how)
        assert "complete" in done.stdout


def test_a_run_on_another_node_holds_the_name_while_it_lives(new_job):
    """Its flock is not seen here, as on BeeGFS."""
    job = new_job("symptoms")
    job.weights.mkdir(parents=True)
    ended = threading.Event()

    def beat():
        for count in range(1000):
            (job.weights / "lock").write_text(f"node17 0badcafe {count}\n")
            if ended.wait(0.3):
                return

    other = threading.Thread(target=beat)
    other.start()
    try:
        assert "another run is writing" in job.run(code=2)
    finally:
        ended.set()
        other.join()
    job.run()


def test_a_run_that_has_lost_the_name_writes_no_more(new_job):
    job = new_job("symptoms")
    process = job.start_and_checkpoint()
    process.send_signal(signal.SIGSTOP)
    (job.weights / "other").write_text("node17 0badcafe 1\n")
    (job.weights / "other").replace(job.weights / "lock")
    process.send_signal(signal.SIGCONT)
    assert "taken over" in finish(process, 2)
    assert job.attribute("status") == "running" and (job.weights / "lock").exists()
