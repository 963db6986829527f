"""`rerun`: from the record alone, with files that have moved or changed."""

import hashlib
import random

import h5py
import pytest

QUICK = ["--device", "cpu", "--set", "rounds=2"]


def verdict(result):
    return result.stdout.splitlines()[-1].split(":")[0]


@pytest.fixture(scope="module")
def patients(fedbench):
    """The text of a table, whose file and config file are gone since the run of run.h5."""
    chance = random.Random(0)
    rows = [f"{chance.random() + row % 2},{chance.random()},{row % 2}" for row in range(200)]
    text = "\n".join(['x,y,"is ""ill"" = \\"', *rows])
    files = {
        "gone.csv": text,
        "gone.toml": "[data]\nlabel = 'is \"ill\" = \\'\n[model]\nhidden = [3]",
    }
    for name, content in files.items():
        (fedbench.folder / name).write_text(content)
    options = [
        "--preset=smoke",
        "--data",
        "gone.csv",
        "--config",
        "gone.toml",
        "--seed",
        "5",
        "--out",
        "run.h5",
    ]
    fedbench("run", "surveillance", *QUICK, *options)
    for name in files:
        (fedbench.folder / name).unlink()
    (fedbench.folder / "moved.csv").write_text(text)
    return text


def test_a_run_repeats_on_other_ranks_from_moved_data(fedbench, patients):
    assert "with --data" in fedbench("rerun", "run.h5", "--out", "again.h5", code=2).stderr
    again = ["rerun", "run.h5", "--out", "again.h5", "--data", "moved.csv"]
    result = fedbench(*again, ranks=3)
    assert (verdict(result), result.stdout.count("SAME")) == ("SAME", 1)
    first, second = fedbench.shown("run.h5"), fedbench.shown("again.h5")
    assert (second["digest"], second["config"]) == (first["digest"], first["config"])
    assert "--force" in fedbench(*again, code=2).stderr
    assert verdict(fedbench(*again, "--force")) == "SAME"
    assert verdict(fedbench(*again, "--resume", ranks=2)) == "SAME"


def test_other_data_is_refused_before_a_record_is_written(fedbench, patients):
    (fedbench.folder / "edited.csv").write_text(patients + "\n0.5,0.5,1")
    result = fedbench("rerun", "run.h5", "--out", "no.h5", "--data", "edited.csv", ranks=2, code=2)
    assert result.stderr.count("is not that of the original run") == 1
    assert not list(fedbench.folder.glob("no.h5*"))


def test_other_results_are_exit_code_1_unless_within_the_tolerance(fedbench, patients):
    other = ["rerun", "run.h5", "--out", "other.h5", "--data", "moved.csv", "--force"]
    other += ["--set", "train.learning_rate=0.001001"]
    result = fedbench(*other, ranks=2, code=1)
    assert verdict(result) == "DIFFERENT"
    assert "train.learning_rate" in result.stdout
    assert fedbench.shown("other.h5")["status"] == "complete"
    assert verdict(fedbench(*other, "--tolerance", "0.1")) == "CLOSE"


@pytest.mark.parametrize("flag", ["--force", "--resume"])
def test_the_original_is_never_replaced(fedbench, patients, flag):
    before = (fedbench.folder / "run.h5").read_bytes()
    (fedbench.folder / f"link{flag}").symlink_to(".")
    for name in ["run.h5", f"link{flag}/run.h5"]:
        result = fedbench("rerun", "run.h5", "--out", name, "--data", "moved.csv", flag, code=2)
        assert "is the record to repeat" in result.stderr
    assert (fedbench.folder / "run.h5").read_bytes() == before


def test_a_file_that_a_setting_names_may_move(fedbench):
    table = fedbench.folder / "table.csv"
    table.write_text("symptom,probability\nFever,0.4\nCough,0.5\n")
    settings = ["data.prevalence=table.csv", "simulations=IV", "noise=0.5", "epsilons=[]"]
    fedbench("run", "symptoms", *QUICK, *(f"--set={each}" for each in settings), "--out", "s.h5")
    table.rename(fedbench.folder / "moved-table.csv")
    assert "table.csv" in fedbench("rerun", "s.h5", "--out", "s2.h5", code=2).stderr
    moved = ["--set", "data.prevalence=moved-table.csv"]
    assert verdict(fedbench("rerun", "s.h5", "--out", "s2.h5", *moved)) == "SAME"


def edited_copy(fedbench, name, edit=lambda config: config, **attributes):
    (fedbench.folder / name).write_bytes((fedbench.folder / "run.h5").read_bytes())
    with h5py.File(fedbench.folder / name, "r+") as file:
        config = edit(file.pop("config").asstr()[()])
        file["config"] = config
        file["config"].attrs["sha256"] = hashlib.sha256(config.encode()).hexdigest()
        file.attrs.update(attributes)
    return ["rerun", name, "--out", f"again-{name}", "--data", "moved.csv"]


def test_a_setting_newer_than_the_record_keeps_its_default(fedbench, patients):
    rerun = edited_copy(fedbench, "old.h5", lambda text: text.replace("run.jobs_per_gpu = 8\n", ""))
    result = fedbench(*rerun)
    assert verdict(result) == "SAME"
    assert "run.jobs_per_gpu" not in result.stdout


def test_a_setting_newer_than_the_program_is_refused(fedbench, patients):
    rerun = edited_copy(fedbench, "new.h5", lambda text: text + "warp = 9\n")
    assert '"warp", which this fedbench lacks' in fedbench(*rerun, code=2).stderr


def test_the_device_is_the_records_unless_given(fedbench, patients):
    rerun = edited_copy(fedbench, "gpu.h5", device="cuda")
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    assert "needs a GPU" in fedbench(*rerun, env=no_gpu, code=2).stderr
    assert verdict(fedbench(*rerun, "--device", "cpu")) == "SAME"


def test_bad_usage_is_said_once(fedbench):
    assert fedbench("rerun", "run.h5", ranks=2, code=2).stderr.count("--out is required") == 1


THIN = ["models=vgg16", "clients=1", "baselines=false", "model.width=0.05"]
THIN += ["data.synthetic_train=40", "data.synthetic_test=10"]
SMALL = ["run", "ensemble", "--preset", "small", "--device", "cpu", *(f"--set={s}" for s in THIN)]


@pytest.fixture(scope="module")
def earlier_small(fedbench):
    """A record of `small` as release 0.1.0 wrote it: two plain epochs, and no word of the rest."""
    then = ["train.augment=none", "train.class_weights=none", "train.epochs=2", "precision=fp32"]
    fedbench(*SMALL, *(f"--set={each}" for each in then), "--out", "small.h5")
    newer = ("train.augment", "train.class_weights", "gpu_precision", "model.without_weights")
    with h5py.File(fedbench.folder / "small.h5", "r+") as file:
        lines = file.pop("config").asstr()[()].splitlines(keepends=True)
        file["config"] = config = "".join(line for line in lines if not line.startswith(newer))
        file["config"].attrs["sha256"] = hashlib.sha256(config.encode()).hexdigest()
        file["sessions/commit"][0] = "0"
    return "small.h5"


def test_an_earlier_record_does_not_gain_its_presets_new_settings(fedbench, earlier_small):
    result = fedbench("rerun", earlier_small, "--out", "small-again.h5")
    assert verdict(result) == "SAME"
    assert "train.augment" not in result.stdout


def test_an_earlier_builds_record_resumes_by_the_command_that_began_it(fedbench, earlier_small):
    resume = [*SMALL, "--resume", "--out", earlier_small]
    assert "nothing to resume" in fedbench(*resume).stderr
    refusal = fedbench(*resume, "--set", "train.augment=flip", code=2).stderr
    assert 'train.augment was [], and is now ["flip"]' in refusal


def test_this_builds_record_needs_its_settings_to_resume(fedbench, patients):
    if "commit unknown" in fedbench("--version").stdout:
        pytest.skip("a build from outside git cannot tell its own records")
    resume = ["run", "surveillance", *QUICK, "--data", "moved.csv", "--resume", "--out", "run.h5"]
    assert "seed was 5, and is now 0" in fedbench(*resume, code=2).stderr
