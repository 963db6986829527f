"""`python -m fedbench.convert` on random weights, against timm's and Keras's own predictions."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import torch
from harness import DEVICE, lively_model
from program import fedbench
from studies import study_runner
from test_predict import error_of_predict, write_images


def converted(name, file):
    folder = file.with_name("weights")
    subprocess.run(
        [sys.executable, "-m", "fedbench.convert", name, file, "--out", folder], check=True
    )
    return folder / f"{name}.safetensors"


def assert_an_ensemble_starts_from(file, tmp_path_factory):
    settings = {"models": file.stem, "model.weights": file.parent, "model.trainable": "head"}
    settings |= {"model.width": 1, "model.size": 64, "clients": 2, "max_rounds": 1}
    settings |= {"data.synthetic_train": 40, "train.epochs": 1, "baselines": "false"}
    run = study_runner("ensemble", tmp_path_factory)(settings, device=DEVICE)
    return run.tensors(run.table("models").sha256[-1])


def test_xception_from_timms_checkpoint(tmp_path, tmp_path_factory):
    pixels = write_images(tmp_path / "images", 71)
    model = lively_model("xception", 3, pixels)
    torch.save(model.state_dict(), tmp_path / "xception.pth")
    file = converted("xception", tmp_path / "xception.pth")
    assert error_of_predict("xception", model, file, tmp_path / "images", pixels) < 1e-4
    tensors = assert_an_ensemble_starts_from(file, tmp_path_factory)
    assert np.array_equal(tensors["conv1.weight"], model.conv1.weight.detach())


def test_resnet152v2_from_keras(tmp_path, tmp_path_factory):
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    keras.utils.set_random_seed(0)
    pixels = write_images(tmp_path / "images", 64).numpy().astype(np.float32)
    inputs = keras.applications.resnet_v2.preprocess_input(pixels)
    model = keras.applications.ResNet152V2(weights=None, input_shape=(64, 64, 3), classes=3)
    for variable in model.trainable_weights:
        if len(variable.shape) == 1:
            variable.assign(variable + np.random.normal(0, 0.2, variable.shape))
        elif "_3_conv" in variable.path:
            variable.assign(0.3 * variable)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    with torch.no_grad():
        model(inputs, training=True)  # Statistics that suit the weights.
    wanted = model.predict(inputs, verbose=0)
    assert wanted.std(0).min() > 0.02
    model.save(tmp_path / "keras.h5")

    file = converted("resnet152v2", tmp_path / "keras.h5")
    words = ["predict", "--weights", file, "--size", 64, "--device", DEVICE, tmp_path / "images"]
    got = pd.read_csv(io.StringIO(fedbench(*words).stdout))[["p0", "p1", "p2"]]
    np.testing.assert_allclose(got, wanted, rtol=1e-3)
    tensors = assert_an_ensemble_starts_from(file, tmp_path_factory)
    assert np.array_equal(
        tensors["conv1_conv.bias"], model.get_layer("conv1_conv").get_weights()[1]
    )
