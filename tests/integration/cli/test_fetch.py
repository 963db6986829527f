"""`data fetch`, from a mirror on loopback, and the names that then stand for paths."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from loopback_mirror import Mirror
from studies import real_data

TINY = ["--set", "max_rounds=1", "--set", "clients=2", "--set", "baselines=false"]
TINY += ["--set", "train.epochs=1", "--set", "model.width=0.05", "--device", "cpu"]


@pytest.fixture
def mirror():
    with Mirror() as server:
        yield server


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def cached(fedbench, mirror, cache):
    """The program, with a cache of its own and no address but the mirror's."""
    env = {"FEDBENCH_CACHE": str(cache), "FEDBENCH_MIRROR": mirror.url, "no_proxy": "*"}
    return lambda *arguments, **how: fedbench(*arguments, env=env, **how)


def test_with_no_network_it_says_which_files_to_copy_where(cached, mirror, cache):
    errors = cached("data", "fetch", "imagenet", code=3).stderr
    assert mirror.asked == ["densenet121.ra_in1k.safetensors"]
    assert errors.count("https://huggingface.co/timm/") == 6
    assert f"copy it to {cache}/incoming/vgg16.tv_in1k.safetensors" in errors
    assert not (cache / "imagenet").exists()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("pneumoniamnist", "pneumoniamnist.npz"),
        ("chest_xray", "ChestXRay2017.zip"),
        ("glove", "glove.6B.zip"),
        ("bloodmnist", "bloodmnist.npz"),
        ("cifar10", "cifar-10-binary.tar.gz"),
        ("resnet50", "resnet50.a1_in1k.safetensors"),
        ("densenet169", "densenet169.tv_in1k.safetensors"),
    ],
)
def test_other_bytes_fail_the_check(cached, mirror, cache, name, file):
    mirror.files[file] = b"<html>Please log in</html>"
    errors = cached("data", "fetch", name, code=1).stderr
    assert f"{mirror.url}/{file} is not the expected file" in errors
    assert [path.name for path in cache.rglob("*") if path.is_file()] == [f"{name}.lock"]


def test_an_unknown_or_unfetched_name_says_what_to_do(cached, mirror):
    assert "pneumoniamnist, chest_xray, glove" in cached("data", "fetch", "mnist", code=2).stderr
    assert "several labels" in cached("data", "fetch", "chestmnist", code=2).stderr
    assert "data fetch glove" in cached("run", "symptoms", "--data", "glove", code=2).stderr
    errors = cached("run", "ensemble", "--set", "model.weights=imagenet", code=2).stderr
    assert "data fetch imagenet" in errors
    assert mirror.asked == []


def test_runs_find_data_and_weights_by_name(fedbench, cached, mirror, cache):
    cache.mkdir()
    rng = np.random.default_rng(0)
    arrays = {"train_images": rng.integers(0, 256, (40, 8, 8), np.uint8)}
    np.savez(cache / "pneumoniamnist.npz", **arrays, train_labels=np.arange(40) % 2)
    run = ["run", "ensemble", *TINY, "--set", "models=densenet169", "--data", "pneumoniamnist"]
    cached(*run, "--out", "first.h5")
    weights = next((fedbench.folder / "first.h5.d").glob("*.safetensors")).read_bytes()
    checksum = hashlib.sha256(weights).hexdigest()

    mirror.files["densenet169.tv_in1k.safetensors"] = weights
    assert "is not ImageNet's densenet169" in cached("data", "fetch", "densenet169", code=1).stderr
    (cache / "imagenet").mkdir()
    (cache / "imagenet/densenet169.safetensors").write_bytes(weights)
    cached(*run, "--set", "model.weights=imagenet", "--out", "second.h5", ranks=2)
    record = json.loads(cached("show", "second.h5", "--json").stdout)
    assert record["data"] == str(cache / "pneumoniamnist.npz")
    assert [row["checksum"] for row in record["tables"]["inputs"]] == [checksum]


def test_the_hubs_token_goes_to_its_endpoint_alone(fedbench, mirror, cache):
    tokens = []

    def refuse(handler):
        tokens.append(handler.headers["Authorization"])
        handler.send_error(403)

    with Mirror() as elsewhere:

        def redirect(handler):
            tokens.append(handler.headers["Authorization"])
            handler.send_response(302)
            handler.send_header("Location", f"{elsewhere.url}/file")
            handler.end_headers()

        elsewhere.files["file"] = mirror.files["densenet169.tv_in1k.safetensors"] = refuse
        mirror.files["timm/densenet169.tv_in1k/resolve/main/model.safetensors"] = redirect
        env = {"FEDBENCH_CACHE": str(cache), "HF_ENDPOINT": f"{mirror.url}/", "no_proxy": "*"}
        for options in [(), ("--mirror", mirror.url)]:
            done = fedbench(
                "data", "fetch", "densenet169", *options, env=env | {"HF_TOKEN": "hf_x"}, code=3
            )
            assert "hf_x" not in done.stderr
    assert tokens == ["Bearer hf_x", None, None]


@pytest.mark.parametrize("served", [None, b"other bytes"])
def test_no_password_is_printed(fedbench, mirror, cache, served):
    mirror.files["resnet50.a1_in1k.safetensors"] = served
    address = mirror.url.replace("//", "//me:s3cret@")
    env = {"FEDBENCH_CACHE": str(cache), "HF_ENDPOINT": address, "no_proxy": "*"}
    done = fedbench(
        "data", "fetch", "resnet50", "--mirror", address, env=env, code=1 if served else 3
    )
    assert "//***@127.0.0.1" in done.stderr and "s3cret" not in done.stdout + done.stderr


def test_a_path_comes_before_a_name(fedbench, cached, cache):
    cache.mkdir()
    (cache / "glove.6B.50d.txt").write_text("a 1 2\nb 3 4\n")
    assert "Word vectors" in cached("data", "inspect", "glove").stdout
    (fedbench.folder / "glove").write_text("fever\ncough\n")
    assert "A list of phrases" in cached("data", "inspect", "glove").stdout
    (fedbench.folder / "glove").unlink()


def test_the_real_pneumoniamnist_has_the_pinned_checksum(cached, mirror):
    mirror.files["pneumoniamnist.npz"] = real_data("pneumoniamnist.npz").read_bytes()
    for _ in range(2):
        printed = cached("data", "fetch", "pneumoniamnist").stdout
        assert "MedMNIST v2" in printed
        assert "CC BY 4.0" in printed
    assert len(mirror.asked) == 1
    assert "5856" in cached("data", "inspect", "pneumoniamnist").stdout


def test_a_set_of_several_files_names_each_to_copy(cached, cache):
    errors = cached("data", "fetch", "fashion-mnist", code=3).stderr
    assert errors.count(f"copy it to {cache}/incoming/") == 4
    assert "incoming/t10k-labels-idx1-ubyte.gz" in errors
    assert "data fetch fashion-mnist" in cached("data", "inspect", "fashion-mnist", code=2).stderr


def test_the_real_heart_files_become_flambys_table(cached, mirror, cache):
    flamby = real_data("heart/flamby.csv")
    mirror.files |= {file.name: file.read_bytes() for file in flamby.parent.glob("*.data")}
    for _ in range(2):
        assert "--data heart" in cached("data", "fetch", "heart").stdout
    assert len(mirror.asked) == 4
    pd.testing.assert_frame_equal(pd.read_csv(cache / "heart.csv"), pd.read_csv(flamby))

    settings = ["data.site=site", "data.categorical=cp,restecg", "data.one_hot=drop_first"]
    printed = cached("data", "inspect", "heart", *(f"--set={each}" for each in settings)).stdout
    lines = [line.split() for line in printed.splitlines()]
    assert ["features", "13"] in lines
    totals = {line[0]: line[-1] for line in lines if line}
    assert (totals["train"], totals["test"], totals["switzerland"]) == ("486", "254", "46")
