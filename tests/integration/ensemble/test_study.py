"""The record against the paper's rules, worked out again from its own tables."""

import csv
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from program import fedbench
from sklearn import metrics

ONE_ROUND = {"max_rounds": 1, "baselines": "false", "models": '["vgg16", "xception"]'}


def probabilities(run, **wanted):
    return np.array([row["p1"] for row in run.rows("predictions", **wanted)])


def ranked(rows):
    return [row["model"] for row in sorted(rows, key=lambda row: (-row["accuracy"], row["loss"]))]


def predict(run, images, code=0):
    return fedbench("predict", "--run", run.file, images, code=code)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Three classes of noise, told apart by brightness, at two sources."""
    root = tmp_path_factory.mktemp("images")
    generator = np.random.default_rng(0)
    lines = ["path,label,source"]
    for index in range(90):
        name = f"class{index % 3}/{index:02}.png"
        (root / "all" / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = generator.integers(0, 100, (20, 20), dtype=np.uint8) + 70 * (index % 3)
        Image.fromarray(pixels.astype(np.uint8)).save(root / "all" / name)
        lines.append(f"all/{name},class{index % 3},{'north' if index < 60 else 'south'}")
    (root / "manifest.csv").write_text("\n".join(lines))
    return root


def test_each_hospital_keeps_its_best_two_and_then_only_what_is_strictly_better(plain):
    last = plain.row("final", method="global_ensemble")["round"]
    assert last > 1
    for client in range(5):
        first = plain.rows("rounds", method="local", client=client, split="val")
        kept = [row for row in first if row["model"] in ranked(first)[:2]]
        for number in range(1, last + 1):
            where = {"round": number, "client": client}
            for tuned in plain.rows("rounds", method="fine_tuned", split="val", **where):
                assert tuned["members"] == 2
                if tuned["accuracy"] > min(row["accuracy"] for row in kept):
                    kept = [row for row in kept if row["model"] == ranked(kept)[0]] + [tuned]
            assert [row["model"] for row in plain.rows("kept", **where)] == ranked(kept)


def test_the_global_ensemble_is_the_vote_of_all_that_is_kept(plain):
    final = plain.row("final", method="global_ensemble")
    kept = plain.rows("kept", round=final["round"])
    votes = [0.1 / slot["members"] for slot in kept for _ in range(slot["members"])]
    assert [row["vote"] for row in plain.rows("models")] == pytest.approx(votes)
    assert final["members"] == len(votes) <= 20
    files = {file.stem for file in plain.file.with_suffix(".h5.d").iterdir()}
    assert files == {row["sha256"] for row in plain.rows("models")}


def test_central_votes_are_mean_probabilities(plain):
    best_first = ranked(plain.rows("rounds", method="central", split="val"))
    each = [probabilities(plain, method="central", model=model) for model in best_first]
    assert probabilities(plain, method="central_all") == pytest.approx(np.mean(each, axis=0))
    assert probabilities(plain, method="central_top2") == pytest.approx(np.mean(each[:2], axis=0))


def test_final_scores_are_scikit_learns_on_the_recorded_probabilities(plain):
    finals = plain.rows("final", client=-1)
    assert len(finals) == 6
    for final in finals:
        rows = plain.rows("predictions", method=final["method"], model=final["model"])
        assert len({row["image"] for row in rows}) == final["n"] == 30
        labels, scores = np.array([(row["label"], row["p1"]) for row in rows]).T
        assert final["accuracy"] == pytest.approx(metrics.accuracy_score(labels, scores > 0.5))
        assert final["auc"] == pytest.approx(metrics.roc_auc_score(labels, scores))


def test_the_saved_weights_give_the_recorded_probabilities(study, folders):
    run = study(
        ONE_ROUND | {"max_rounds": 2, "clients": 2, "record.names": "true"},
        "--data",
        folders / "all",
    )
    done = predict(run, folders / "all")
    assert "p0: class0\np1: class1\np2: class2\n" in done.stderr
    predicted = {line["path"]: line for line in csv.DictReader(done.stdout.splitlines())}
    rows = run.rows("predictions")
    assert len(rows) == 18
    for row in rows:
        again = predicted[str(folders / "all" / row["name"])]
        for column in ("p0", "p1", "p2"):
            assert float(again[column]) == pytest.approx(row[column], abs=1e-4)


def test_by_source_makes_each_source_a_hospital(study, folders):
    settings = ONE_ROUND | {"partition": "by_source", "selection": "test"}
    run = study(settings, "--data", folders / "manifest.csv")
    assert [sum(row["n"] for row in run.rows("clients", client=i)) for i in range(3)] == [60, 30, 0]
    assert {row["split"] for row in run.rows("rounds")} == {"test"}
    assert 'selection = "test"' in run.stdout
    assert "one source: 0 is north, 1 is south." in run.stdout


def test_the_output_says_when_it_made_the_test_split(study, plain, folders):
    settings = ONE_ROUND | {"clients": 1, "models": "vgg16", "data.test_fraction": 0.3}
    assert "no test split, so 30%" in study(settings, "--data", folders / "all").stdout
    assert "no test split" not in plain.stdout


def test_dirichlet_shares_are_uneven_and_use_every_image(study):
    run = study(ONE_ROUND | {"partition": "dirichlet", "dirichlet_alpha": 0.2})
    sizes = [sum(row["n"] for row in run.rows("clients", client=i)) for i in range(5)]
    assert sum(sizes) == 120
    assert max(sizes) > 2 * min(sizes)


def test_checkpoints_are_used_where_there_are_any(study, tmp_path):
    first = study(ONE_ROUND | {"clients": 1})
    file = first.row("models", model="vgg16")["sha256"] + ".safetensors"
    shutil.copy(first.file.with_suffix(".h5.d") / file, tmp_path / "vgg16.safetensors")
    frozen = {"model.weights": tmp_path, "model.trainable": "head", "train.learning_rate": 1e-20}
    assert "freeze random weights" in study(ONE_ROUND | frozen, code=2).stderr
    alone = study(ONE_ROUND | {"clients": 1, "models": "vgg16"} | frozen)
    second = study(ONE_ROUND | {"clients": 1, "model.weights": tmp_path})
    losses = [run.row("rounds", model="vgg16", split="test")["loss"] for run in (first, alone)]
    assert losses[0] == pytest.approx(losses[1])
    assert [row["start"] for row in second.rows("architectures")] == [
        "vgg16.safetensors",
        "scratch",
    ]
    assert "Started from scratch: xception." in second.stdout

    thin = {"clients": 1, "model.size": 32, "model.weights": tmp_path}
    transfer = study(ONE_ROUND | thin, "--preset", "transfer")
    assert [row["model"] for row in transfer.rows("architectures")] == ["vgg16"]
    assert "augmented: affine, jitter" in transfer.stdout and "not calibrated" in transfer.stdout
    assert "Left out" in study(ONE_ROUND | thin, "--preset", "transfer", "--dry-run").stderr
    assert "weighted mean" in study(thin | {"train.batch": 1}, "--preset", "small", code=2).stderr
    assert "Left out, since model.weights has no checkpoint for them: xception." in transfer.stdout


@pytest.mark.parametrize(
    "recipe",
    [
        {"train.augment": "affine,jitter,pad_crop,flip"},
        {"train.class_weights": "balanced"},
        {"train.precise_bn": 2, "models": "mobilenetv2"},
    ],
)
def test_the_recipe_changes_the_results_but_the_ranks_do_not(study, recipe):
    # Class weights do nothing where the classes are equal, as they are among all the phantoms.
    uneven = ONE_ROUND | {"clients": 3, "partition": "dirichlet", "dirichlet_alpha": 5}
    digest = study(uneven | recipe).digest
    plain = {key: value for key, value in recipe.items() if not key.startswith("train.")}
    assert study(uneven | recipe, ranks=3).digest == digest != study(uneven | plain).digest


def test_divergence_is_reported(study, folders):
    run = study(
        {"train.optimiser": "sgd", "train.learning_rate": 1e30, "models": '["xception"]'}, code=1
    )
    assert {row["status"] for row in run.rows("final")} == {"diverged"}
    assert "diverged in round 1" in run.stdout
    assert "no final models: all diverged" in predict(run, folders / "all", code=2).stderr


def test_all_unreadable_images_are_named_once_before_training(study, folders, tmp_path):
    shutil.copytree(folders / "all", tmp_path / "all")
    damaged = ["class0/03.png", "class2/80.png"]
    for name in damaged:
        os.truncate(tmp_path / "all" / name, 100)
    run = study({}, "--data", tmp_path / "all", ranks=2, code=2)
    assert [run.stderr.count(name) for name in damaged] == [1, 1]
    assert "round 1" not in run.stderr
    assert not run.file.exists()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("max_members", 9, "at least 10"),
        ("models", "[]", "at least one"),
        ("models", '["xception", "legacy_xception"]', "xception twice"),
        ("models", '["alexnet"]', "alexnet"),
        ("merge", "median", "average"),
        ("train.learning_rate", 0, "train.learning_rate"),
        ("train.augment", "mirror", "flip"),
        ("train.augment", "none,flip", "none beside"),
        ("train.class_weights", "some", "balanced"),
        ("precision", "fp16", '"auto", "fp32", "tf32", "bf16"'),
        ("model.trainable", "some", "some"),
        ("model.weights", "/no/such/folder", "/no/such/folder"),
        ("model.weights", os.path.dirname(__file__), "no checkpoint"),
        ("clients", 50, "50"),
        ("partition", "by_source", "source"),
        ("run.collectives", "nccl", "GPU"),
    ],
)
def test_bad_settings(study, key, value, message):
    run = study({key: value}, code=2)
    assert message in run.stderr.splitlines()[-1]
    assert not run.file.exists()


def test_the_paper_preset_wants_weights(study):
    assert "model.weights=none" in study({}, "--preset", "paper", code=2).stderr
