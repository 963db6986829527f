"""The partitions' settings, in the two suites of the papers."""

import numpy as np
import pytest
from program import Program, set_options
from studies import Run

TINY = {"model.width": 0.05, "train.epochs": 1}
SUITES = {
    "ensemble": TINY | {"models": "mobilenetv2", "max_rounds": 1, "baselines": "false"},
    "strategies": TINY | {"methods": "fedavg", "filters": "none", "rounds": 1},
}


@pytest.fixture(params=SUITES)
def study(request, tmp_path):
    """Runs on 60 training and 30 test images of three classes."""
    rng = np.random.default_rng(0)
    arrays = {}
    for split, count in [("train", 60), ("test", 30)]:
        arrays[f"{split}_images"] = rng.integers(0, 256, (count, 8, 8), np.uint8)
        arrays[f"{split}_labels"] = np.arange(count) % 3
    np.savez(tmp_path / "images.npz", **arrays)

    def run(settings, *options, **how):
        words = ["run", request.param, "--preset", "smoke", "--device", "cpu", "--out", "run.h5"]
        words += ["--data", "images.npz", *set_options(SUITES[request.param] | settings)]
        done = Program(folder=tmp_path)(*words, *options, **how)
        return Run(tmp_path / "run.h5", done.stdout, done.stderr)

    return run


def labels_held(run):
    return {(row["client"], row["label"]) for row in run.rows("clients") if row["n"] > 0}


def test_a_client_has_its_one_label_in_every_split(study):
    settings = {"partition": "labels", "labels_per_client": 1}
    held = labels_held(study(settings | {"clients": 3}))
    assert {pair for pair in held if pair[0] >= 0} == {(0, 0), (1, 1), (2, 2)}
    refused = study(settings | {"clients": 2}, "--force", code=2)
    assert "cannot hold all 3 classes" in refused.stderr


def test_a_file_names_the_clients_and_is_an_input_of_the_run(study, tmp_path):
    lines = ["image;hospital", *(f"train_images[{at}];{'baa'[at % 3]}" for at in range(57))]
    (tmp_path / "clients.csv").write_text("\n".join(lines))
    settings = {"partition": "file", "partition_file": "clients.csv"}
    run = study(settings, ranks=2)
    assert {pair for pair in labels_held(run) if pair[0] >= 0} == {(0, 1), (0, 2), (1, 0)}
    assert "trains on them: 3 images" in run.stderr
    program = Program(folder=tmp_path)
    program("rerun", "run.h5", "--out", "again.h5")

    (tmp_path / "clients.csv").write_text("\n".join(lines[:-1]))
    assert "checksum" in study(settings, "--resume", code=2).stderr
    assert "checksum" in program("rerun", "run.h5", "--out", "other.h5", code=2).stderr
    assert "no effect" in study(settings | {"clients": 7}, "--force", code=2).stderr
