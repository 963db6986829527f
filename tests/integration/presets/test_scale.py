"""The scale presets, with less work in each job."""

import hashlib
import re

import h5py
import pytest
from program import fedbench
from studies import Run, study_runner

PRESET = ["--preset", "scale"]
THIN = {"model.size": 32, "model.width": 0.05, "train.epochs": 1, "train.batch": 4}
LIGHT = {
    "ensemble": THIN | {"clients": 1, "data.synthetic_train": 10, "data.synthetic_test": 4},
    "strategies": THIN | {"clients": 1, "rounds": 1, "data.synthetic_images": 10},
    "surveillance": {"repeats": 1, "rounds": 1, "train.epochs": 1},
    "symptoms": {"simulation.IV.clients": 10, "rounds": 1},
}
# What a run did, as a multiple of LIGHT's work.
SIZE_OF = {
    "ensemble": lambda run: run.table("jobs").size / 2,
    "strategies": lambda run: run.table("rounds", split="train").n.sum() / 8,
    "surveillance": lambda run: run.table("final").size / 3,
    "symptoms": lambda run: run.row("final")["clients"] / 10,
}


def runner(suite, tmp_path_factory):
    return study_runner(suite, tmp_path_factory, LIGHT[suite] | {"scale.size": 1})


@pytest.mark.parametrize("suite", LIGHT)
def test_weak_scaling_on_two_ranks_is_twice_the_size(suite, tmp_path_factory):
    study = runner(suite, tmp_path_factory)
    strong = study({"scale.size": 2}, *PRESET)
    weak = study({}, *PRESET, "--weak", ranks=2)
    assert SIZE_OF[suite](weak) == 2
    assert weak.digest == strong.digest


def test_a_weak_record_keeps_its_work_on_other_ranks(tmp_path_factory, tmp_path):
    weak = runner("symptoms", tmp_path_factory)({}, *PRESET, "--weak", ranks=2)
    assert fedbench.shown(weak.file)["config"]["scale"]["ranks"] == 2
    again = Run(tmp_path / "again.h5", "", "")
    fedbench("rerun", weak.file, "--out", again.file)
    assert again.digest == weak.digest

    settings = [f"--set={key}={value}" for key, value in LIGHT["symptoms"].items()]
    resume = ["--set=scale.size=1", "--weak", "--device=cpu", "--resume", "--out", weak.file]
    assert weak.digest in fedbench("run", "symptoms", *PRESET, *settings, *resume).stdout


@pytest.mark.parametrize("suite", LIGHT)
def test_a_size_past_a_limit_is_refused(suite, tmp_path_factory):
    study = runner(suite, tmp_path_factory)
    sizes = {"scale.size": 2**31 - 1, "scale.ranks": 2**31 - 1}
    assert "past its limit" in study(sizes, *PRESET, code=2).stderr


def test_a_record_from_before_these_settings_resumes(tmp_path_factory):
    run = study_runner("surveillance", tmp_path_factory)({"repeats": 1})
    with h5py.File(run.file, "r+") as file:
        config, removed = re.subn(r"scale\..*\n", "", file.pop("config").asstr()[()])
        file["config"] = config
        file["config"].attrs["sha256"] = hashlib.sha256(config.encode()).hexdigest()
    assert removed == 2
    resume = ["--set=repeats=1", "--device=cpu", "--resume", "--out", run.file]
    assert run.digest in fedbench("run", "surveillance", *resume).stdout
    fedbench("run", "surveillance", *resume, "--set=scale.size=2", code=2)
