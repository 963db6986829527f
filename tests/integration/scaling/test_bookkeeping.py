"""What a run holds and records beside its training."""

import json

import numpy as np
import pytest
from program import fedbench, set_options
from studies import Run, study_runner

SMALL = {"model.name": "logistic", "model.size": 4, "clients": 12, "sampling": 0.5}
SMALL |= {"data.synthetic_images": 200, "rounds": 2}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    run = study_runner("strategies", tmp_path_factory, SMALL)
    return lambda settings, **how: run(settings, "--preset", "cross-device", **how)


def test_a_long_table_of_clients_loses_only_zeros(study):
    whole, short = study({}), study({"record.zero_count_rows": 100})
    rows = whole.rows("clients")
    kept = [row for row in rows if row["n"] > 0 or row["client"] < 8]
    assert len(rows) > len(kept)
    assert short.rows("clients") == kept
    assert short.rows("weights")[0]["sha256"] == whole.rows("weights")[0]["sha256"]
    counts = [run.stdout[run.stdout.index("\nImages") :].split("\n\n")[0] for run in (whole, short)]
    assert counts[0] == counts[1]


def test_late_rounds_share_their_timing_rows(study):
    run = study({"rounds": 1200})
    work = run.table("work", rank=0)
    assert work["round"][:511].tolist() == list(range(1, 512))
    assert (work["round"][1:] == work.last_round[:-1] + 1).all() and work.last_round[-1] == 1200
    assert len(work) == 511 + 256 + 45
    assert run.table("work").client_updates.sum() == 6 * 1200
    assert 200 < run.stderr.count("\n") < 400 and "round 1200 of 1200: done" in run.stderr
    head = json.loads(fedbench("show", run.file, "--json", "--no-tables").stdout)
    assert head == {
        key: value for key, value in fedbench.shown(run.file).items() if key != "tables"
    }


@pytest.mark.parametrize("suite", ["ensemble", "strategies", "experiment"])
def test_ten_times_the_images_that_fit_give_the_same_digest(suite, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1200, 8, 8, 3), np.uint8)
    parts = {"train": slice(900), "val": slice(900, 1000), "test": slice(1000, None)}
    arrays = {f"{split}_images": pixels[rows] for split, rows in parts.items()}
    arrays |= {f"{split}_labels": np.arange(1200)[rows, None] % 3 for split, rows in parts.items()}
    np.savez(tmp_path / "data.npz", **arrays)
    settings = {"model.size": 56, "data.max_train": 0, "clients": 2, "train.epochs": 1}
    settings |= {"train.class_weights": "balanced", "train.augment": "flip"}
    settings |= {
        "ensemble": {"models": "lenet", "max_rounds": 2, "data.max_test": 0},
        "strategies": {"model.name": "lenet", "methods": "fedavg,central", "rounds": 1}
        | {"partition": "iid", "filters": "none", "faults.flip": 0},
        "experiment": {"methods": "fedavg", "rounds": 2, "repeats": 1},
    }[suite]

    def run(mebibytes):
        file = tmp_path / f"{mebibytes}.h5"
        words = ["run", suite, "--preset", "smoke", "--data", tmp_path / "data.npz", "--out", file]
        fedbench(
            *words, *set_options(settings | {"run.image_memory_mib": mebibytes}), "--device=cpu"
        )
        return Run(file, "", "")

    whole, bounded = run(0), run(1)
    assert bounded.digest == whole.digest
    assert bounded.bytes_in("decode") <= 2**20 < whole.bytes_in("decode") / 9
