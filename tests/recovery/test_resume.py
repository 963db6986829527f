"""Signals, and what --resume accepts and refuses."""

import json
import os
import shutil
import signal

import h5py
import numpy as np
import pytest
from jobs import SUITES, finish, living_processes, wait_for
from program import fedbench
from studies import Run

NEVER = ("--set", "checkpoint_seconds=1e6")


def show(job, *options):
    return fedbench("show", job.file, *options).stdout


def begun(job, **how):
    process = job.start(*NEVER, **how)
    wait_for(lambda: job.file.exists() or process.poll() is not None)
    return process


@pytest.mark.parametrize(
    ("suite", "stop", "ranks"),
    list(
        zip(
            SUITES,
            [signal.SIGUSR1, signal.SIGTERM, signal.SIGUSR2, signal.SIGINT, signal.SIGUSR1],
            [3, 1, 1, 1, 2],
            strict=True,
        )
    ),
)
def test_a_signal_saves_and_other_ranks_go_on(suite, stop, ranks, new_job, unbroken):
    job = new_job(suite)
    process = begun(job, ranks=ranks)
    process.send_signal(stop)
    assert finish(process, 75).count("--resume") == 1
    assert job.attribute("status") == "interrupted"
    assert job.column("checkpoint", "name")
    assert "interrupted" in show(job)
    assert Run(job.file, "", "").bytes_in("checkpoint") > 0
    started, seconds = job.attribute("started"), job.attribute("wall_seconds")

    assert "resuming" in job.run("--resume", ranks=4 - ranks)
    assert job.attribute("digest") == unbroken(suite).attribute("digest")
    assert job.attribute("started") == started
    assert job.column("sessions", "ranks") == [ranks, 4 - ranks]
    assert (f"{ranks}, then {4 - ranks} ranks" in show(job)) == (ranks != 2)
    assert job.column("sessions", "wall_seconds_before") == [0, seconds]
    assert job.column("sessions", "changes") == ["", ""]
    assert {"checkpoint", "resume"} <= set(job.column("timing_detail", "activity"))
    assert set(job.weights.iterdir()) == job.named_files()
    kept = {name.split("/")[0] for name in job.column("checkpoint", "name")}
    assert kept <= ({"ended", "round_loop", "study"} if suite == "experiment" else set())
    imbalance = json.loads(show(job, "--json"))["figures"]["load_imbalance"]
    assert (imbalance is None) == (ranks != 4 - ranks)


def test_a_signal_to_one_rank_stops_them_all(new_job):
    job = new_job("strategies", {"train.epochs": 1000})
    process = begun(job, ranks=3)
    os.kill(max(set(living_processes(process.pid)) - {process.pid}), signal.SIGUSR1)
    finish(process, 75)
    assert sum("/job/" in name for name in job.column("checkpoint", "name")) == 3


def test_a_signal_ends_a_run_that_is_stuck_before_its_work(new_job, tmp_path):
    job = new_job("surveillance")
    os.mkfifo(tmp_path / "settings.toml")
    process = job.start("--config", tmp_path / "settings.toml")
    with open(tmp_path / "settings.toml", "w"):
        process.terminate()
        assert "before any work" in finish(process, 75)
    assert not job.file.exists()


def test_a_job_in_one_long_epoch_gets_further_with_each_stop(new_job):
    long_epoch = {"models": "vgg16", "clients": 1, "baselines": "false", "train.batch": 1}
    job = new_job("ensemble", long_epoch | {"data.synthetic_train": 5000, "data.max_train": 0})
    images = []
    for _ in range(3):
        job.interrupt()
        files = dict(
            zip(*(job.column("checkpoint", key) for key in ("name", "sha256")), strict=True)
        )
        data = (job.weights / f"{files['training/0/job/0']}.safetensors").read_bytes()
        end = 8 + int.from_bytes(data[:8], "little")
        first, last = json.loads(data[8:end])["images"]["data_offsets"]
        images += np.frombuffer(data[end + first : end + last], "<i8").tolist()
    assert 0 < images[0] < images[1] < images[2] < 4250


@pytest.mark.parametrize("suite", SUITES)
def test_a_running_job_can_be_shown_and_keeps_others_out(suite, new_job):
    job = new_job(suite)
    process = job.start_and_checkpoint()
    process.send_signal(signal.SIGSTOP)
    try:
        assert "partial" in show(job)
        assert json.loads(show(job, "--json"))["tables"]["checkpoint"]
        assert "another run" in job.run("--resume", code=2)
    finally:
        process.kill()
        process.communicate()


@pytest.fixture
def copy_of(new_job):
    def copy(job):
        other = new_job(job.suite, job.settings)
        shutil.copytree(job.folder, other.folder, dirs_exist_ok=True)
        return other

    return copy


@pytest.fixture(scope="module")
def stopped(new_job):
    job = new_job("surveillance")
    job.interrupt()
    return job


def test_a_complete_record_is_left_as_it_is(unbroken, copy_of):
    job = copy_of(unbroken("symptoms"))
    before = job.contents()
    assert "nothing to resume" in job.run("--resume", ranks=2)
    assert "rounds was 4, and is now 5" in job.run("--resume", "--set", "rounds=5", code=2)
    assert job.contents() == before


def test_a_checkpoint_that_outlived_its_run_is_dropped(stopped, unbroken, copy_of):
    job = copy_of(unbroken("surveillance"))
    shutil.copytree(stopped.weights, job.weights, dirs_exist_ok=True)
    job.run("--resume")
    assert set(job.weights.iterdir()) == job.named_files()


def test_a_command_with_nothing_to_save_ends_on_a_signal_as_usual(tmp_path):
    os.mkfifo(tmp_path / "settings.toml")
    command = ["run", "symptoms", "--dry-run", "--config", tmp_path / "settings.toml"]
    process = fedbench.start(*command)
    with open(tmp_path / "settings.toml", "w"):
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_other_settings_are_named_and_refused_unless_they_cannot_matter(stopped, copy_of, unbroken):
    job = copy_of(stopped)
    before = job.contents()
    errors = job.run("--resume", "--seed", 4, "--set", "train.batch=9", ranks=2, code=2)
    assert errors.count("seed was 0, and is now 4; train.batch was 8, and is now 9") == 1
    assert "--resume" in job.run(code=2)
    job.suite, job.settings = "symptoms", {}
    assert "the suite was surveillance" in job.run("--resume", code=2)
    assert job.contents() == before

    job = copy_of(stopped)
    job.run("--resume", "--set", "run.steps_between_saves=1e5", "--set", "run.deadline_seconds=99")
    assert job.attribute("digest") == unbroken("surveillance").attribute("digest")


def test_data_may_move_but_not_change(new_job, tmp_path):
    chance = np.random.default_rng(0)
    rows = [f"{a:.3f},{b:.3f},{int(a > b)}" for a, b in chance.normal(size=(3000, 2))]
    for name, kept in {"first": rows, "moved": rows, "changed": rows[:-1]}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["a,b,label", *kept]))
    job = new_job("surveillance")
    job.interrupt("--data", tmp_path / "first.csv")
    before = job.contents()
    errors = job.run("--resume", "--data", tmp_path / "changed.csv", code=2)
    assert "first.csv (checksum" in errors
    assert "changed.csv (checksum" in errors
    assert "a synthetic cohort" in job.run("--resume", code=2)
    assert job.contents() == before
    job.run("--resume", "--data", tmp_path / "moved.csv")
    assert job.attribute("data").endswith("moved.csv")


def test_other_starting_weights_are_refused(new_job, unbroken, tmp_path):
    one, another = sorted(unbroken("strategies").named_files())[:2]
    start = tmp_path / "start.safetensors"
    shutil.copy(one, start)
    job = new_job("strategies", {"model.weights": start})
    job.interrupt()
    shutil.copy(another, start)
    assert f"model.weights was checksum {one.stem[:12]}" in job.run("--resume", code=2)

    other = new_job("strategies", job.settings)
    rerun = fedbench("rerun", job.file, "--out", other.file, code=2)
    assert "model.weights is not" in rerun.stderr
    assert not other.file.exists()
    other.interrupt()
    compare = fedbench("compare", job.file, other.file, code=None)
    assert another.stem[:12] in compare.stdout


def test_another_fingerprint_warns_and_stays_in_the_record(stopped, copy_of):
    job = copy_of(stopped)
    with h5py.File(job.file, "r+") as record:
        record["provenance/value"][list(record["provenance/key"]).index(b"compiler")] = b"GNU 1.0"
    process = job.start_and_checkpoint()
    process.terminate()
    assert "another fingerprint" in finish(process, 75)
    assert "another fingerprint" not in job.run("--resume")
    first, second, third = job.column("sessions", "changes")
    assert (first, third) == ("", "")
    assert "compiler was GNU 1.0" in second
    assert second in show(job)


def test_force_starts_again_and_drops_the_checkpoint(stopped, copy_of):
    job = copy_of(stopped)
    job.run("--force", "--set", "rounds=2")
    assert len(job.column("sessions", "ranks")) == 1
    assert set(job.weights.iterdir()) == job.named_files()


def test_the_weights_of_a_record_that_was_moved_without_them_are_spared(unbroken, copy_of):
    job = copy_of(unbroken("surveillance"))
    orphans = job.named_files()
    job.file.unlink()
    job.run("--seed", 1, "--set", "checkpoint_seconds=0")
    assert set(job.weights.iterdir()) == job.named_files() | orphans
