import signal

import fedbench
import numpy as np
import pandas as pd
import pytest
from model_files import model_bytes, small_cnn
from program import Program, set_options
from studies import Run

SMALL = {"methods": "fedavg", "repeats": 1, "rounds": 2, "clients": 2, "train.steps": 2}
LABELS = np.arange(80) % 2
IMAGES = np.random.default_rng(0).integers(0, 256, (80, 16, 16), np.uint8)
ROWS = np.random.default_rng(0).normal(size=(80, 3)) + LABELS[:, None]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(data, settings=None, **how):
    how = {"out": "run.h5", "force": True, "progress": False, "device": "cpu"} | how
    return fedbench.run("experiment", data=data, settings=SMALL | (settings or {}), **how)


def digest_of_the_program(data, settings):
    Program()(
        "run",
        "experiment",
        "--device=cpu",
        "--data",
        data,
        "--out=cli.h5",
        *set_options(SMALL | settings),
    )
    return Run("cli.h5", "", "").digest


def test_arrays_in_any_form_give_what_their_file_gives(tmp_path):
    (tmp_path / "small.safetensors").write_bytes(model_bytes(*small_cnn()))
    np.savez("arrays.npz", train_images=IMAGES, train_labels=LABELS)
    wanted = digest_of_the_program("arrays.npz", {"model.file": "small.safetensors"})
    for data in [
        tmp_path / "arrays.npz",
        np.load("arrays.npz"),
        (IMAGES, LABELS),
        (IMAGES[:, None] / 255, LABELS[:, None].astype(bool)),
        {"train": (IMAGES.astype(int), list(LABELS))},
    ]:
        assert run(data, model="small.safetensors").attrs["digest"] == wanted
    assert not list(tmp_path.glob("inputs-*"))


def test_a_frame_or_a_matrix_gives_what_its_csv_gives():
    frame = pd.DataFrame(ROWS, columns=["x0", "x1", "x2"]).assign(label=LABELS)
    frame.to_csv("table.csv", index=False)
    wanted = digest_of_the_program("table.csv", {"train.batch": 8})
    assert run(frame, {"train": {"batch": np.int64(8)}}).attrs["digest"] == wanted
    assert run((ROWS, LABELS), {"train.batch": 8}).attrs["digest"] == wanted
    given = run({"train": (ROWS[:60], LABELS[:60]), "test": (ROWS[60:], LABELS[60:])})
    assert set(given["predictions"]["sample"]) == set(range(60, 80))


@pytest.mark.parametrize(
    ("data", "settings", "words"),
    [
        (ROWS, {}, "data must be"),
        ((ROWS, LABELS[:5]), {}, "each row needs one label"),
        ((IMAGES / 128 - 1, LABELS), {}, "from 0 to 255"),
        ((IMAGES / 250, LABELS), {}, "from 0 to 1.02"),
        ((pd.DataFrame(ROWS)[::-1], pd.Series(LABELS)), {}, "different pandas indexes"),
        ({"train": pd.DataFrame(ROWS)}, {}, "must be .inputs, labels"),
        ((IMAGES, LABELS + 0.5), {}, "whole numbers"),
        ("absent.csv", {}, "absent.csv"),
        (None, {"roundz": 3}, "unknown setting"),
        (None, {"seed": None}, "is None"),
    ],
)
def test_bad_input_is_an_exception(data, settings, words, tmp_path):
    with pytest.raises(fedbench.InputError, match=words):
        run(data, settings)
    assert not list(tmp_path.iterdir())


def test_progress_goes_through_python_and_signals_are_given_back(capsys):
    record = run((ROWS, LABELS), progress=True)
    printed = capsys.readouterr().out
    assert "round 2 of 2" in printed and record.attrs["digest"] in printed
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    with pytest.raises(fedbench.InputError, match="exists"):
        run((ROWS, LABELS), force=False)
