"""The files of `export --models` give `fedbench predict`'s probabilities in timm."""

import csv
import importlib.util
import io
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from harness import DEVICE, lively_model, normalised, random_images
from PIL import Image
from program import fedbench
from safetensors.torch import load_file, save_file

MODELS = ["densenet121", "densenet169", "mobilenetv2", "xception", "inceptionv3"]
MODELS += ["resnet50", "resnet152v2", "vgg16"]


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def probabilities_in(printed):
    _, *rows = csv.reader(io.StringIO(printed))
    return torch.tensor([[float(cell) for cell in row[1:]] for row in rows])


def export_a_run(folder, suite, **settings):
    words = [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
    fedbench("run", suite, "--device", DEVICE, "--out", folder / "run.h5", *words)
    fedbench("export", folder / "run.h5", "--models", folder / "models")
    specification = importlib.util.spec_from_file_location("it", folder / "models/timm_models.py")
    loader = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(loader)
    return loader


@pytest.fixture
def images(tmp_path):
    """Paths of colour and grey images that are not square."""
    torch.manual_seed(0)
    (tmp_path / "images").mkdir()
    for index, pixels in enumerate(random_images(6, 90)):
        image = Image.fromarray(pixels.numpy()[: 70 + index]).convert("RGB" if index % 2 else "L")
        image.save(tmp_path / f"images/{index}.png")
    return sorted(map(str, (tmp_path / "images").iterdir()))


def assert_same_log_odds(got, wanted):
    """Against their spread over the images, which a model that ignores its input would lack."""
    got, wanted = ((each[:, 1] / each[:, 0]).log() for each in (got.double(), wanted.double()))
    print(f"largest error {(got - wanted).abs().max():.1e}, spread {wanted.std():.1e}")
    assert (got - wanted).abs().max() < 0.01 * wanted.std()


SHORT = {"max_rounds": 1, "clients": 2, "baselines": "false", "data__synthetic_test": 20}


@pytest.mark.parametrize("model", MODELS)
def test_each_thinned_model(tmp_path, images, model):
    loader = export_a_run(
        tmp_path, "ensemble", models=model, data__synthetic_train=200, model__width=0.2, **SHORT
    )
    wanted = fedbench("predict", "--run", tmp_path / "run.h5", tmp_path / "images").stdout
    assert_same_log_odds(loader.predict(images), probabilities_in(wanted))


def test_the_script_prints_the_vote_of_several_architectures(tmp_path, images):
    models = "mobilenetv2,inceptionv3"
    loader = export_a_run(tmp_path, "ensemble", models=models, data__synthetic_train=200, **SHORT)
    assert len({row["input_size"] for row in loader.index()}) == 2
    got = output_of(sys.executable, loader.__file__, *images)
    wanted = fedbench("predict", "--run", tmp_path / "run.h5", tmp_path / "images").stdout
    assert_same_log_odds(probabilities_in(got), probabilities_in(wanted))


def test_at_full_width_plain_timm_loads_it(tmp_path, images):
    start = lively_model("mobilenetv2", 2, random_images(16, 64))
    save_file(start.state_dict(), tmp_path / "mobilenetv2.safetensors")
    settings = {"model__width": 1, "model__size": 64, "model__weights": tmp_path}
    settings |= {"train__learning_rate": 1e-5, "data__synthetic_train": 40}
    row = export_a_run(tmp_path, "ensemble", models="mobilenetv2", **settings, **SHORT).index()[0]
    weights = tmp_path / "models" / row["file"]
    model = timm.create_model(row["timm_name"], num_classes=int(row["classes"])).eval()
    model.load_state_dict(load_file(weights))
    for key in ["mean", "std"]:
        assert tuple(map(float, row[key].split())) == model.pretrained_cfg[key]
    resized = [
        Image.open(path).convert("RGB").resize((64, 64), Image.Resampling.BILINEAR)
        for path in images
    ]
    with torch.no_grad():
        got = model(normalised(model, torch.from_numpy(np.stack(resized)))).softmax(1)
    chosen = ["--model", row["model"], "--weights", weights, "--size", row["input_size"]]
    wanted = fedbench("predict", *chosen, tmp_path / "images").stdout
    assert_same_log_odds(got, probabilities_in(wanted))
