"""What a run makes of its images: on several hosts, in its exports, and for older records."""

import csv
import hashlib
import re
import socket

import h5py
import numpy as np
import pytest
from PIL import Image
from program import mpirun
from studies import Run

THIN = ["models=vgg16", "clients=2", "baselines=false", "model.width=0.05", "max_rounds=1"]
ENSEMBLE = [
    "run",
    "ensemble",
    "--preset=smoke",
    "--device",
    "cpu",
    *(f"--set={each}" for each in THIN),
]
STRATEGIES = [
    "run",
    "strategies",
    "--preset=smoke",
    "--device",
    "cpu",
    "--set=methods=initial",
    "--set=filters=none",
]
STRATEGIES += ["--set=partition=by_source", "--set=model.name=vgg16", "--set=model.width=0.05"]


def save(path, seed, top=255):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, top + 1, (8, 8))
    Image.fromarray(pixels.astype(np.uint8 if top == 255 else np.int32)).save(path)


def class_folders(root, names=("no", "yes"), top=lambda number: 255):
    for number in range(40):
        save(root / names[number % 2] / f"{number}.png", number, top(number))
    return str(root)


def recorded(fedbench, name):
    return Run(fedbench.folder / name, "", "")


@pytest.mark.parametrize("fault", ["stale", "absent"])
def test_a_host_with_another_copy_is_named(fedbench, tmp_path, fault):
    for host in "ab":
        class_folders(tmp_path / host / "data")
    for number in range(0, 40, 2):  # The first half, which rank 0 scans.
        path = tmp_path / f"b/data/no/{number}.png"
        save(path, 100 + number) if fault == "stale" else path.unlink()
    run = [*ENSEMBLE, "--data", "data", "--out", str(tmp_path / "run.h5")]
    second = [":", "-wdir", tmp_path / "b", "-n", 1, fedbench.path, *run]
    done = fedbench(*run, *second, under=[*mpirun(1), "-wdir", tmp_path / "a"], code=2)
    cause = "another copy" if fault == "stale" else "No such file or directory"
    assert re.search(
        rf"data/no/\d+\.png: .*{cause} \(rank 1 on {socket.gethostname()}\)", done.stderr
    )


@pytest.mark.parametrize("save_arrays", [np.savez, np.savez_compressed])
def test_an_npz_gives_one_digest_on_any_ranks_and_leaves_no_scratch(
    fedbench, tmp_path, save_arrays
):
    images = np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)
    save_arrays(tmp_path / "a.npz", train_images=images, train_labels=np.arange(40) % 2)
    digests = set()
    for ranks in 1, 3:
        places = [
            "--data",
            tmp_path / "a.npz",
            "--scratch",
            tmp_path / "scratch",
            "--out",
            "npz.h5",
        ]
        fedbench(*ENSEMBLE, *places, "--force", "--threads", "2", ranks=ranks)
        digests.add(recorded(fedbench, "npz.h5").digest)
    assert len(digests) == 1 and not list((tmp_path / "scratch").iterdir())


def test_intervals_resample_patients(fedbench, tmp_path):
    rows = ["path,label,patient"]
    for number in range(200):
        save(tmp_path / f"{number}.png", number)
        rows.append(f"{number}.png,{number // 10 % 2},{number // 10}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    # A model that learns nothing mostly gives one class, so a patient is all right or all wrong.
    printed = fedbench(
        *ENSEMBLE, "--set=train.learning_rate=1e-9", "--data", tmp_path, "--out", "ci.h5"
    ).stdout
    assert "resamples of the test patients, of whom there are 4" in printed
    low, high = map(float, re.search(r"global ensemble +\S+ \[(\S+), (\S+)\]", printed).groups())
    assert high - low > 0.7  # Forty images would give 0.3.


def test_no_client_tests_on_a_copy_of_anothers_training_image(fedbench, tmp_path):
    for number in range(60):
        for site in "ab":
            seed = number if number < 30 else [number, ord(site)]
            save(tmp_path / f"site_{site}" / ["no", "yes"][number % 2] / f"{number}.png", seed)
    fedbench(*STRATEGIES, "--data", tmp_path, "--out", "sites.h5")
    run = recorded(fedbench, "sites.h5")
    groups, rows = run.table("images").group, run.table("assignment")
    trained = rows.split == "train"
    assert (rows.split == "test").any()
    assert set(groups[rows.image[trained]]).isdisjoint(groups[rows.image[~trained]])


def test_predict_and_exports_keep_the_runs_scale_size_and_classes(fedbench, tmp_path):
    data = class_folders(
        tmp_path / "deep", ("ill", "normal"), lambda number: [1000, 4000][number % 2]
    )
    printed = fedbench(*ENSEMBLE, "--set=clients=1", "--data", data, "--out", "deep.h5").stdout
    assert 'Positive is "ill"' in printed
    fedbench("export", "deep.h5", "--models", tmp_path / "models")
    (weights,) = (tmp_path / "models").glob("*.safetensors")
    with (tmp_path / "models/index.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["sha256"], row["pixel_range"]) == (
        hashlib.sha256(weights.read_bytes()).hexdigest(),
        "0 4095",
    )

    tested = recorded(fedbench, "deep.h5").table("predictions", label=1)[0]
    files = (tmp_path / "deep").rglob("*.png")
    by_checksum = {hashlib.sha256(file.read_bytes()).hexdigest(): file for file in files}
    assert b".png" not in (fedbench.folder / "deep.h5").read_bytes()
    for source in ["--run", "deep.h5"], ["--weights", weights]:
        done = fedbench("predict", *source, by_checksum[tested.file_checksum])
        assert "p1: ill\nThe positive class is p1." in done.stderr
        assert float(done.stdout.split(",")[-1]) == pytest.approx(tested.p1, abs=1e-6)
    stored = fedbench.folder / f"deep.h5.d/{row['stored_sha256']}.safetensors"
    assert (
        "--size"
        in fedbench("predict", "--model", "vgg16", "--weights", stored, data, code=2).stderr
    )


def as_first_release(fedbench, name, checksum=None):
    """Takes out the settings that release 0.1.0 lacked."""
    kept = ("data.max_", "data.synthetic_", "data.test_fraction")
    with h5py.File(fedbench.folder / name, "r+") as file:
        lines = file.pop("config").asstr()[()].splitlines(keepends=True)
        config = "".join(
            line for line in lines if line.startswith(kept) or not line.startswith("data.")
        )
        file["config"] = config
        file["config"].attrs["sha256"] = hashlib.sha256(config.encode()).hexdigest()
        file["sessions/commit"][0] = "0"
        file.attrs["data_checksum"] = checksum or file.attrs["data_checksum"]


def test_an_earlier_record_keeps_the_classes_that_it_had(fedbench, tmp_path):
    data = class_folders(tmp_path, ("cat", "dog"))
    fedbench(*ENSEMBLE, "--set=data.positive=dog", "--data", data, "--out", "pets.h5")
    as_first_release(fedbench, "pets.h5")
    assert "SAME" in fedbench("rerun", "pets.h5", "--out", "pets-again.h5").stdout
    assert (
        "nothing to resume"
        in fedbench(*ENSEMBLE, "--data", data, "--resume", "--out", "pets.h5").stderr
    )
    save(tmp_path / "cat/0.png", 99)
    assert (
        "not that of the original" in fedbench("rerun", "pets.h5", "--out", "no.h5", code=2).stderr
    )


def test_an_earlier_record_of_misread_data_is_told_so(fedbench, tmp_path):
    data = class_folders(tmp_path)
    save(tmp_path / "no/0_mask.png", 99)
    fedbench(*ENSEMBLE, "--data", data, "--out", "masks.h5")
    as_first_release(fedbench, "masks.h5", checksum="0" * 64)
    for command in (
        ["rerun", "masks.h5", "--out", "no.h5"],
        [*ENSEMBLE, "--data", data, "--resume", "--out", "masks.h5"],
    ):
        errors = fedbench(*command, code=2, ranks=2).stderr
        assert (
            "corrected reading makes other data of the same files:\n  Images left out, as masks"
            in errors
        )
    (tmp_path / "no/link").symlink_to("nowhere")
    assert (
        "corrected reading that refuses"
        in fedbench("rerun", "masks.h5", "--out", "no.h5", code=2).stderr
    )
