"""Where the images go, worked out again from the record and the manifest."""

import csv
import os
import shutil

import numpy as np
import pytest
from scipy import stats
from studies import real_data, where

UNTRAINED = {"methods": "initial"}


def placed(run, **wanted):
    """The rows of "images" for those of "assignment"."""
    return run.table("images")[run.table("assignment", **wanted).image]


def test_the_distributor_meets_the_papers_targets(study):
    settings = {"distributions": "hd,qd", "distributor.size": 100, "data.synthetic_images": 900}
    run = study(UNTRAINED | settings)
    mixes = [(60, 30, 10), (35, 45, 20), (25, 50, 25)]
    for name, positives in {"hd": (20, 50, 80), "qd": (20, 20, 20)}.items():
        for client, source in enumerate(["clinic_a", "clinic_b", "clinic_c"]):
            own = placed(run, distribution=name, client=client)
            assert (len(own), own.label.sum()) == (100, positives[client])
            assert set(own.source) == {source, "screening"}
            grades = [(own.quality == grade).sum() for grade in ("Good", "Usable", "Reject")]
            assert grades == pytest.approx(mixes[client], abs=1)
            splits = run.table("assignment", distribution=name, client=client).split
            assert [(splits == split).sum() for split in ("train", "val", "test")] == [60, 20, 20]
        outsiders = placed(run, distribution=name, split="outsider")
        assert np.bincount(outsiders.label).tolist() == [10, 10]
        assert set(outsiders.source) == {"screening"}
        assert len(set(placed(run, distribution=name).image)) == 320
    hd, qd = (run.table("assignment", distribution=name, client=0) for name in ("hd", "qd"))
    assert hd[["split", "image"]].tolist() == qd[["split", "image"]].tolist()
    assert "synthetic" in run.stdout


def test_the_filter_leaves_reject_images_out_of_training_alone(study):
    run = study({"methods": "central,fedavg", "filters": "none,reject"})
    train = placed(run, split="train")
    usable = (train.quality != "Reject").sum()
    assert usable < len(train)
    for method in ("central", "fedavg"):
        for name, images in {"none": len(train), "reject": usable}.items():
            axes = {"method": method, "filter": name}
            assert run.table("rounds", round=1, split="train", **axes).n.sum() == images
            assert run.row("final", client=-1, split="test", **axes)["n"] == 15


@pytest.mark.parametrize("partition", ["distributor", "iid", "dirichlet", "by_source"])
def test_no_patient_and_no_copy_is_in_two_places(study, manifest, partition):
    settings = {"partition": partition, "repeats": 3, "data.max_outsiders": 0}
    settings |= {"distributor.size": 18} if partition == "distributor" else {"data.max_train": 0}
    run = study(UNTRAINED | settings, "--data", manifest)
    index_of = np.array([int(name[:3]) for name in run.table("images").name])
    for repeat in range(3):
        rows = run.table("assignment", repeat=repeat)
        patients = index_of[rows.image] % 180 // 2
        assert len(set(zip(patients, rows.client, rows.split, strict=True))) == len(set(patients))
        assert len(set(rows.image)) == len(rows)
        assert partition == "distributor" or len(rows) == 181
    if partition == "by_source":
        assert [set(placed(run, client=i).source) for i in range(3)] == [
            {"north"},
            {"south"},
            set(),
        ]


def with_test_split(manifest, path, is_test):
    """A copy of the manifest in which the images that `is_test` picks by index are the test split
    of a third source."""
    rows = ["path,label,source,patient,split"]
    for index, line in enumerate(manifest.read_text().splitlines()[1:]):
        name, label, source, patient, _ = line.split(",")
        source, split = ("abroad", "test") if is_test(index) else (source, "train")
        rows.append(f"{manifest.parent / name},{label},{source},{patient},{split}")
    path.write_text("\n".join(rows))
    return path


@pytest.mark.parametrize("partition", ["by_source", "distributor"])
def test_a_source_with_only_test_images_gives_the_outsiders(study, manifest, tmp_path, partition):
    data = with_test_split(manifest, tmp_path / "own.csv", lambda index: 60 <= index < 120)
    settings = {"partition": partition}
    settings |= {"clients": 2, "distributor.size": 12} if partition == "distributor" else {}
    run = study(UNTRAINED | settings, "--data", data)
    assert set(placed(run, split="outsider").source) == {"abroad"}
    assert "from client 0: north, south." in run.stdout
    assert "also has for training" not in run.stdout


def test_a_test_image_that_is_also_trained_on_is_pointed_out(study, manifest, tmp_path):
    data = with_test_split(manifest, tmp_path / "own.csv", lambda index: index >= 170)
    whole = {"partition": "iid", "data.max_train": 0, "validation_fraction": 0, "test_fraction": 0}
    assert "also has for training: 1." in study(UNTRAINED | whole, "--data", data).stdout


def test_quality_is_the_manifests_where_it_has_any(study, manifest):
    images = study(UNTRAINED | {"distributor.size": 18}, "--data", manifest).table("images")
    with manifest.open() as file:
        scores = {row["path"]: row["quality_score"] for row in csv.DictReader(file)}
    north, south = (where(images, source=source) for source in ("north", "south"))
    assert north.quality_score.tolist() == [float(scores[name]) for name in north.name]
    assert set(south.quality_from) == {"estimator"}
    for rows in (north, south):
        ranked = rows.quality[np.argsort(rows.quality_score)].tolist()
        assert ranked == sorted(ranked, key=["Reject", "Usable", "Good"].index)
        assert ranked.count("Good") == ranked.count("Reject") == len(rows) // 3


def test_the_estimator_ranks_real_photographs_as_fundusq_net_does(study):
    manifest = real_data("fundus/manifest.csv")
    images = study(UNTRAINED | {"quality.from": "estimator"}, "--data", manifest).table("images")
    with manifest.open() as file:
        stated = {row["path"]: row["quality_score"] for row in csv.DictReader(file)}
    rated = images[[bool(stated[name]) for name in images.name]]
    rho = stats.spearmanr(rated.quality_score, [float(stated[name]) for name in rated.name])[0]
    print(f"Spearman's rho over {len(rated)} photographs: {rho:.3f}")
    assert rho > 0.4


@pytest.mark.parametrize("settings", [{}, {"partition": "iid", "data.max_train": 0}])
def test_all_unreadable_images_are_named_once(study, manifest, tmp_path, settings):
    """The estimator meets them first, or else the round loop."""
    copy = shutil.copytree(manifest.parent, tmp_path / "images")
    damaged = ["130.png", "171.png"]
    for name in damaged:
        os.truncate(copy / name, 100)
    every_image = {"data.max_outsiders": 0}
    run = study(settings | every_image, "--data", copy, ranks=2, code=2)
    assert [run.stderr.count(name) for name in damaged] == [1, 1]
    assert not run.file.exists()
