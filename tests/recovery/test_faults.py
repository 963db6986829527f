"""A damaged checkpoint, a full disk and a folder that cannot be written."""

import contextlib
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from jobs import finish, wait_for


def only_message(errors):
    (message,) = re.findall("^fedbench: (.*)", errors, re.MULTILINE)
    return message


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    file.write_bytes(content)


@pytest.fixture(scope="module")
def stopped(new_job):
    job = new_job("strategies")
    job.interrupt()
    return job


@pytest.fixture
def job(stopped, new_job):
    copy = new_job("strategies")
    shutil.copytree(stopped.folder, copy.folder, dirs_exist_ok=True)
    return copy


@pytest.mark.parametrize("damage", [flip_a_bit, os.remove, lambda file: os.truncate(file, 20)])
def test_a_damaged_checkpoint_is_named_and_nothing_is_changed(job, damage):
    file = max(job.named_files())
    damage(file)
    before = job.contents()
    message = only_message(job.run("--resume", ranks=3, code=2))
    assert file.name in message
    assert "--force" in message
    assert job.contents() == before


def test_a_damaged_record_is_not_started_again(job):
    os.truncate(job.file, job.file.stat().st_size // 2)
    before = job.contents()
    assert "damaged" in only_message(job.run("--resume", ranks=2, code=2))
    assert job.contents() == before


def test_a_checkpoint_that_cannot_be_written_leaves_the_one_before(job, unbroken):
    before = job.named_files()
    largest = max(file.stat().st_size for file in before) // 2
    assert job.file.stat().st_size < largest

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest, largest))

    errors = job.run("--resume", "--set", "checkpoint_seconds=0", code=3, preexec_fn=limit_files)
    assert re.fullmatch("cannot write .*: File too large", only_message(errors))
    assert job.attribute("status") == "failed"
    assert set(job.weights.iterdir()) == job.named_files()
    assert "resuming" in job.run("--resume")
    assert job.attribute("digest") == unbroken("strategies").attribute("digest")
    assert job.attribute("error") == ""


def own_file_system(job, options):
    """The start of a command that has a file system in memory over the job's folder."""
    mount = f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, job.folder]
    if subprocess.run([*private, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a private file system")
    return private


def test_a_disk_that_fills_up_ends_every_rank_with_one_message(new_job):
    job = new_job("strategies", {"train.epochs": 1000, "checkpoint_seconds": 0})
    process = job.start(ranks=3, under=own_file_system(job, "size=200m"))
    folder = Path(f"/proc/{process.pid}/root{job.folder}")
    wait_for((folder / "run.h5").exists)
    with contextlib.suppress(OSError):
        while process.poll() is None:
            with open(folder / "ballast", "ab") as ballast, contextlib.suppress(OSError):
                ballast.write(bytes(1 << 20))
    assert "No space left on device" in only_message(finish(process, 3))


def test_a_folder_that_cannot_be_written_is_found_before_the_data_is_read(new_job):
    job = new_job("strategies")
    errors = job.run("--data", "absent", ranks=3, under=own_file_system(job, "ro"), code=2)
    assert "Read-only file system" in only_message(errors)
