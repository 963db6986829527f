"""Records and checkpoints as a release wrote them. A new format adds files, and changes none."""

import shutil

import h5py
import pytest
from jobs import Job
from program import RELEASED, fedbench
from studies import Run

RECORDS = [
    (file.parent.name, file.name.removesuffix("-complete.h5"))
    for file in sorted(RELEASED.glob("*/*-complete.h5"))
]
assert len(RECORDS) >= 4


@pytest.mark.parametrize("state", ["complete", "interrupted"])
@pytest.mark.parametrize(("version", "suite"), RECORDS)
def test_it_opens_whole(version, suite, state):
    file = RELEASED / version / f"{suite}-{state}.h5"
    shown = fedbench.shown(file)
    with h5py.File(file) as record:
        assert record.attrs["status"] == state
        assert dict(record.attrs).items() <= shown.items()
        for name, table in record.items():
            if isinstance(table, h5py.Group):
                assert [len(column) for column in table.values()] == [
                    len(shown["tables"][name])
                ] * len(table)
    assert shown["digest"] in fedbench("show", file).stdout


@pytest.mark.parametrize(("version", "suite"), RECORDS)
def test_it_resumes_to_its_end(version, suite, tmp_path):
    """released_test.cpp holds the restored state to the stored one."""
    job = Job(suite, tmp_path / "job")
    stopped = RELEASED / version / f"{suite}-interrupted.h5"
    shutil.copytree(f"{stopped}.d", job.weights)
    shutil.copy(stopped, job.file)
    with h5py.File(stopped) as record:
        (tmp_path / "settings.toml").write_bytes(record["config"][()])
    assert "resuming" in job.run("--resume", "--config", tmp_path / "settings.toml", ranks=2)

    got, wanted = (
        Run(file, "", "").table("rounds")
        for file in (job.file, RELEASED / version / f"{suite}-complete.h5")
    )
    for column in ("method", "round", "client", "n"):
        assert got[column].tolist() == wanted[column].tolist()


@pytest.mark.parametrize(("version", "suite"), RECORDS)
def test_its_settings_are_still_a_valid_config(version, suite, tmp_path):
    with h5py.File(RELEASED / version / f"{suite}-complete.h5") as record:
        (tmp_path / "settings.toml").write_bytes(record["config"][()])
    planned = fedbench("run", suite, "--config", tmp_path / "settings.toml", "--dry-run")
    assert "fits" in planned.stdout
