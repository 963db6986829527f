"""What a dry run checks and prints, and the refusal of a run that cannot fit."""

import json
import subprocess

import pytest
from PIL import Image
from planning import attempt, command, plan

SUITES = ["ensemble", "strategies", "surveillance", "symptoms"]
ONE_MODEL = {
    "ensemble": {"models": '["vgg16"]'},
    "strategies": {"model.name": "vgg16", "methods": "local,fedavg,scaffold"},
}
# Forty workers, each with a batch whose activations take hundreds of gigabytes.
HUGE = {"clients": 40, "partition": "iid", "data.max_train": 0}
HUGE |= {"model.size": 512, "model.width": 4, "train.batch": 60}
HUGE_IN = {
    "ensemble": {"models": '["densenet169"]', "max_members": 0, "data.synthetic_train": 5000},
    "strategies": {"filters": '["none"]', "methods": '["fedavg"]', "data.synthetic_images": 8000},
}
# If the refusal were broken, the run would fail without taking the machine with it.
CAGED = ["prlimit", f"--as={8 << 30}"]


@pytest.mark.parametrize("suite", SUITES)
def test_it_makes_nothing_and_says_that_the_data_is_synthetic(tmp_path, suite):
    for options in ([], ["--out", "a/b/run.h5", "--scratch", "c/d", "--resume"]):
        estimate = plan(tmp_path, suite, ONE_MODEL.get(suite, {}), *options)
        assert "the data is synthetic" in estimate.text
        assert ("for the whole run" in estimate.text) == bool(options)
        assert estimate.text.endswith("The run fits.\n")
        assert not list(tmp_path.iterdir())


def test_started_ranks_and_planned_ranks_get_the_same_plan(tmp_path):
    started = plan(tmp_path, "ensemble", {}, "--threads", 1, ranks=2)
    planned = plan(tmp_path, "ensemble", {}, "--threads", 1, "--ranks", 2)
    assert started.text.split("Host memory")[0] == planned.text.split("Host memory")[0]
    assert "unknown" in planned.text
    assert "unknown" not in started.text


def test_equal_jobs_speed_up_in_steps(tmp_path):
    settings = ONE_MODEL["ensemble"] | {"clients": 10, "baselines": "false", "selection": "test"}
    settings |= {"max_rounds": 1}
    # On four ranks, the ten training jobs take three turns, and the hundred that score take 25.
    estimate = plan(tmp_path, "ensemble", settings, "--threads", 1, "--ranks", 4)
    train, score = (
        estimate.row("Jobs", name)[-1]
        for name in ("round 1, vgg16", "evaluating the global ensembles")
    )
    ranks, speed_ups = zip(*estimate.speed_ups, strict=True)
    times = [train * 3 / 10 + score / 4, train / 10 + score / 100]
    assert ranks == (4, 100)
    assert speed_ups == pytest.approx([(train + score) / time for time in times], rel=0.01)
    threaded = plan(tmp_path, "ensemble", settings, "--threads", 2).speed_ups
    assert threaded == [(50, pytest.approx(speed_ups[1] / 2, abs=0.01))]


@pytest.mark.parametrize(
    ("suite", "settings"),
    [
        ("ensemble", {"clients": 50, "max_members": 0, "max_rounds": 2_000_000_000}),
        ("strategies", {}),
        ("surveillance", {}),
        ("symptoms", {"simulation.IV.clients": 1_000_000_000}),
    ],
)
def test_very_many_jobs_and_ranks_are_summarised(tmp_path, suite, settings):
    estimate = plan(tmp_path, suite, ONE_MODEL.get(suite, {}) | settings, "--ranks", 5000)
    lines = estimate.text.splitlines()
    assert len(lines) < 100
    assert "The other 4,992 ranks" in estimate.text
    assert not {"nan", "-nan", "inf"} & set(estimate.text.split())


def test_it_plans_for_a_gpu_where_there_is_none(tmp_path):
    settings = ONE_MODEL["ensemble"] | {"model.size": 224, "run.collectives": "nccl"}
    networks = {}
    for precision in ("fp32", "bf16"):
        estimate = plan(
            tmp_path,
            "ensemble",
            settings | {"precision": precision},
            *("--device", "cuda"),
            env={"CUDA_VISIBLE_DEVICES": ""},
        )
        assert "assumed" in estimate.text
        networks[precision] = estimate.bytes("GPU memory", "the workers' networks")
    assert networks["bf16"] < 0.7 * networks["fp32"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "old.h5"], "old.h5 exists"),
        (["--out", "old.h5/run.h5"], "cannot write the record"),
        (["--out", "."], "needs the name of a file"),
        (["--scratch", "old.h5/scratch"], "for scratch files"),
        (["--set", "rounds=0"], "rounds"),
        (["--set", "run.collectives=nccl"], "NCCL"),
        (["--data", "missing.txt"], "missing.txt"),
    ],
)
def test_it_refuses_what_a_run_would(tmp_path, options, message):
    (tmp_path / "old.h5").write_text("older")
    assert message in plan(tmp_path, "symptoms", {}, *options, code=2).errors
    assert message in attempt(command("symptoms", {}, *options), tmp_path, 2).errors


def test_it_holds_a_resume_against_the_older_record_and_leaves_that_alone(tmp_path):
    settings = {"rounds": 1, "simulations": '["IV"]'}
    attempt(command("symptoms", settings, "--out", "old.h5"), tmp_path, 0)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    plan(tmp_path, "symptoms", settings, "--out", "old.h5", "--resume")
    plan(tmp_path, "symptoms", {}, "--out", "old.h5", "--force")
    assert "rounds" in plan(tmp_path, "symptoms", {}, "--out", "old.h5", "--resume", code=2).errors
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


@pytest.mark.parametrize("suite", ["ensemble", "strategies"])
def test_it_finds_unreadable_images_and_unsuitable_weights(tmp_path, suite):
    for index in range(60):
        file = tmp_path / "images" / ("normal", "ill")[index % 2] / f"{index}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (32, 32), index).save(file)
    settings = ONE_MODEL[suite] | {"clients": 2, "partition": "iid"}
    settings |= {"filters": '["none"]', "methods": '["fedavg"]'} if suite == "strategies" else {}
    assert "synthetic" not in plan(tmp_path, suite, settings, "--data", "images").text

    header = json.dumps({"x": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    weights = len(header).to_bytes(8, "little") + header + bytes(4)
    (tmp_path / "vgg16.safetensors").write_bytes(weights)
    refused = plan(tmp_path, suite, settings | {"model.weights": "."}, "--data", "images", code=2)
    assert "vgg16.safetensors" in refused.errors

    file.write_bytes(file.read_bytes()[:50])
    assert "59.png" in plan(tmp_path, suite, settings, "--data", "images", code=2).errors


@pytest.mark.parametrize(("suite", "ranks"), [("ensemble", 1), ("strategies", 2)])
def test_a_run_that_no_machine_holds_is_refused_at_the_start(tmp_path, suite, ranks):
    settings = HUGE | HUGE_IN[suite]
    words = command(suite, settings, "--threads", 40, "--out", "run.h5")
    refused = attempt(words, tmp_path, 2, under=CAGED, ranks=ranks)
    assert refused.errors.count("fedbench: the run needs at least") == 1
    assert "TiB, but the memory" in refused.errors
    assert "lower train.batch" in refused.errors
    assert not list(tmp_path.iterdir())

    assert "would be refused" in plan(tmp_path, suite, settings, "--threads", 40, code=2).text
    assert "unknown" in plan(tmp_path, suite, settings, "--ranks", 4).text


def test_a_batch_that_the_data_never_fills_is_not_counted_as_certain(tmp_path):
    def memory(batch):
        estimate = plan(tmp_path, "strategies", {"train.batch": batch}, "--ranks", 2)
        return [estimate.bytes("Host memory", row) for row in ("of which certain", "all")]

    (certain, worst), (certain_if_larger, worst_if_larger) = memory(256), memory(4096)
    assert certain_if_larger == pytest.approx(certain, rel=0.02)
    assert worst_if_larger > 4 * worst


def test_state_that_no_machine_holds_is_refused(tmp_path):
    settings = HUGE | HUGE_IN["strategies"] | {"model.size": 32, "model.name": "resnet152v2"}
    settings |= {"methods": '["scaffold"]', "clients": 2000, "train.batch": 1}
    refused = attempt(command("strategies", settings), tmp_path, 2, under=CAGED)
    assert "models and state: lower clients" in refused.errors


def test_a_run_goes_on_past_a_limit_that_may_not_be_enforced(tmp_path):
    words = command("symptoms", {"rounds": 1, "simulations": '["IV"]'})
    done = attempt(words, tmp_path, 0, env={"SLURM_MEM_PER_NODE": "20"})
    assert "warning: the run may need up to" in done.errors
    assert "Slurm allots on" in done.errors


def test_a_run_whose_weights_overfill_the_disk_is_refused(tmp_path):
    def on_disk_of(size):
        script = f'mount -t tmpfs -o size={size} none . && cd "$PWD" && exec "$@"'
        return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]

    if subprocess.run([*on_disk_of("1m"), "true"], cwd=tmp_path, check=False).returncode != 0:
        pytest.skip("a small file system cannot be mounted here")
    words = command("surveillance", {"rounds": 1}, "--out", "run.h5")
    refused = attempt(words, tmp_path, 2, under=on_disk_of("128k")).errors
    assert "KiB. The largest part is final weights" in refused
    attempt(words, tmp_path, 0, under=on_disk_of("3m"))
