import numpy as np
import pytest
from PIL import Image
from studies import study_runner

# A quick network with norm layers, on three clients of unequal size.
TINY = {
    "methods": "fedavg",
    "filters": "none",
    "record.names": "true",
    "model.name": "xception",
    "model.width": 0.05,
    "distributor.size": "[30, 20, 25]",
    "data.synthetic_images": 240,
    "data.max_outsiders": 20,
    "train.epochs": 1,
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return study_runner("strategies", tmp_path_factory, TINY)


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Three classes of noise, told apart by brightness, at two sources. A patient has two images,
    and the last image is a copy of the first under another patient's id."""
    root = tmp_path_factory.mktemp("images")
    generator = np.random.default_rng(0)
    pixels = generator.integers(0, 150, (181, 20, 20))
    pixels[-1] = pixels[0]
    lines = ["path,label,source,patient,quality_score"]
    for index, noise in enumerate(pixels):
        label = index // 2 % 3
        Image.fromarray((noise + 40 * label).astype(np.uint8)).save(root / f"{index:03}.png")
        source = "south" if 120 <= index < 180 else "north"
        score = f"{generator.uniform(1, 10):.2f}" if source == "north" else ""
        lines.append(f"{index:03}.png,class{label},{source},{index // 2},{score}")
    (root / "manifest.csv").write_text("\n".join(lines) + "\n")
    return root / "manifest.csv"
