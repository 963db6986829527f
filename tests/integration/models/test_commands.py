"""`fedbench predict` and `fedbench bench`, as a user runs them."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from program import ROOT, fedbench

VGG_LAYERS = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28]
HEAD = np.array([[1, 0, -1], [0.5, 0.5, 0], [0, -1, 0.25]])


def save_tensors(file, tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": "F64", "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode()
    file.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.fixture
def predict(tmp_path):
    """Predicts with the thinnest vgg16, whose filters pass an image's colour on to HEAD."""
    tensors = {"head.fc.weight": np.pad(HEAD, [(0, 0), (0, 5)]), "head.fc.bias": np.zeros(3)}
    for layer in VGG_LAYERS:
        filters = np.zeros((8, 8 if layer else 3, 3, 3))
        filters[:3, :3, 1, 1] = np.eye(3)
        tensors[f"features.{layer}.weight"] = filters
        tensors[f"features.{layer}.bias"] = np.zeros(8)
    save_tensors(tmp_path / "vgg.safetensors", tensors)

    def run(path, model="vgg16", size=32, width=0.01, code=0):
        options = ["--model", model, "--weights", "vgg.safetensors", "--device", "cpu"]
        options += ["--size", size, "--width", width]
        return fedbench("predict", *options, "--", path, code=code, cwd=tmp_path)

    return run


def rows_of(done):
    header, *rows = csv.reader(io.StringIO(done.stdout))
    assert header == ["path", "p0", "p1", "p2"]
    return rows


def probabilities_for(colour):
    features = (np.array(colour) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    odds = np.exp(HEAD @ features.clip(0))
    return odds / odds.sum()


def test_predict_gives_each_image_its_probabilities(predict, tmp_path):
    (tmp_path / "images").mkdir()
    colours = np.random.default_rng(0).integers(100, 256, (19, 3)).tolist()
    for index, colour in enumerate(colours):
        Image.new("RGB", (40, 50), tuple(colour)).save(tmp_path / f"images/{index:02}.png")
    done = predict("images", size=8)
    assert "smallest input, 32 pixels" in done.stderr
    for index, (row, colour) in enumerate(zip(rows_of(done), colours, strict=True)):
        assert row[0] == f"images/{index:02}.png"
        assert np.array(row[1:], float) == pytest.approx(probabilities_for(colour), rel=1e-5)


@pytest.mark.parametrize("name", ["=1+1.png", "@a.png", "-a.png", 'a,"b"\n.png', "a;=b.png"])
def test_a_path_stays_one_cell_of_text_that_names_the_file(predict, tmp_path, name):
    Image.new("L", (32, 32)).save(tmp_path / name)
    ((path, *probabilities),) = rows_of(predict(name))
    assert path[0] not in "=+-@" and len(probabilities) == 3
    assert (tmp_path / path).samefile(tmp_path / name)


def test_predict_names_what_is_wrong_and_prints_no_table(predict, tmp_path):
    Image.new("L", (32, 32)).save(tmp_path / "good.png")
    (tmp_path / "bad.png").write_bytes((tmp_path / "good.png").read_bytes()[:45])
    for path, options, cause in [
        ("bad.png", {}, "bad.png"),
        ("absent", {}, "absent"),
        ("good.png", {"width": 1}, "features.0.weight is [8, 3, 3, 3]"),
        ("good.png", {"model": "resnet50"}, "no tensor conv1.weight"),
        ("good.png", {"model": "vgg"}, "unknown model"),
        ("good.png", {"size": 100_000}, "input size"),
    ]:
        done = predict(path, code=2, **options)
        assert cause in done.stderr and not done.stdout


def test_predict_refuses_probabilities_that_are_not_finite(predict, tmp_path):
    Image.new("L", (32, 32), 255).save(tmp_path / "a.png")
    weights = (tmp_path / "vgg.safetensors").read_bytes()
    (tmp_path / "vgg.safetensors").write_bytes(
        weights.replace(np.float64(1).tobytes(), np.float64(1e30).tobytes())
    )
    done = predict("a.png", code=1)
    assert "diverged" in done.stderr and not done.stdout


def test_predict_names_every_unreadable_image(predict, tmp_path):
    Image.new("L", (32, 32)).save(tmp_path / "good.png")
    for name in ("empty.png", "void.jpg"):
        (tmp_path / name).touch()
    done = predict(".", code=2)
    assert "empty.png" in done.stderr and "void.jpg" in done.stderr
    assert "good.png" not in done.stderr and not done.stdout


def test_bench_lists_every_model_and_refuses_mistakes():
    names = fedbench("bench", "--benchmark_list_tests").stdout.split()
    assert sum(name.startswith("train_step/") and "/cpu/" in name for name in names) == 9
    assert "--fast" in fedbench("bench", "--fast", code=2).stderr
    assert "no benchmark" in fedbench("bench", "--benchmark_filter=absent", code=2).stderr


def test_bench_reports_rates_that_the_speed_table_can_read(tmp_path):
    wanted = "--benchmark_filter=^(train_step/mobilenetv2|op/matrix_product/.*|copy)/cpu"
    report = fedbench("bench", wanted, "--benchmark_min_time=0.01", "--benchmark_format=json")
    step, *products, copy = json.loads(report.stdout)["benchmarks"]
    # Sandler et al. count 300 million multiply-adds an image; a step makes three such passes.
    flops = step["flops_per_second"] * step["real_time"] / 1e3
    assert flops == pytest.approx(16 * 3 * 2 * 300e6, rel=0.15)
    assert copy["bytes_per_second"] * copy["real_time"] / 1e3 == pytest.approx(2**30)
    assert products and all(each["flops_per_second"] > 0 for each in products)

    case = {"device": "cpu", "precision": "fp32", "mode": "eager", "model": "mobilenetv2"}
    peer = [case | {"milliseconds": factor * step["real_time"]} for factor in (3, 2, 4)]
    (tmp_path / "peer").write_text("\n".join(map(json.dumps, [*peer, case | {"error": "none"}])))
    (tmp_path / "ours").write_text(report.stdout)
    script = ROOT / "tests/peers/speed_table.py"
    command = [sys.executable, script, "--ours", "ours", "--peer", "peer"]
    table = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert table.splitlines()[-1] == "| geometric mean |  |  | **2.00** |"
