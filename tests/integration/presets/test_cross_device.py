"""The strategies suite's cross-device preset, with fewer clients."""

import numpy as np
import pytest
from PIL import Image
from studies import study_runner

PRESET = ["--preset", "cross-device"]
FEW = {"clients": 20, "sampling": 0.1, "data.synthetic_images": 1200, "rounds": 1}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return study_runner("strategies", tmp_path_factory, FEW)


def test_the_network_is_the_yardsticks_on_any_ranks(study):
    run = study({}, *PRESET)
    tensors = run.tensors(run.row("weights")["sha256"])
    assert {name: tensor.shape for name, tensor in tensors.items() if "weight" in name} == {
        "conv1.weight": (32, 3, 3, 3),
        "conv2.weight": (64, 32, 3, 3),
        "fc1.weight": (128, 64, 14, 14),
        "fc2.weight": (10, 128),
    }
    assert sum(tensor.size for tensor in tensors.values()) == 1_626_442
    assert run.table("rounds", split="train").n.tolist() == [50, 50]
    assert "synthetic shapes" in run.stdout
    assert study({}, *PRESET, ranks=2).digest == run.digest


def test_it_takes_real_images(study, tmp_path):
    generator = np.random.default_rng(0)
    for image in range(120):
        folder = tmp_path / ("train" if image < 100 else "test") / f"class{image % 10}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (32, 32, 3), np.uint8)).save(
            folder / f"{image}.png"
        )
    run = study({"clients": 2, "sampling": 0.5}, *PRESET, "--data", tmp_path)
    assert run.table("rounds", split="train").n.tolist() == [50]
    assert run.row("final", split="outsider")["n"] == 20


def test_what_the_network_cannot_do_is_refused(study):
    assert "from 1 to 128" in study({"model.size": 224}, *PRESET, code=2).stderr
    assert "at least 10 images" in study({"data.synthetic_images": 9}, *PRESET, code=2).stderr
