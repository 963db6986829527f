import numpy as np
import pytest
from studies import study_runner


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return study_runner("experiment", tmp_path_factory)


@pytest.fixture(scope="session")
def patients(tmp_path_factory):
    """A table of three classes at three sites, with gaps, a text column and a given split."""
    random = np.random.default_rng(0)
    lines = ["age,dose,ward,site,split,diagnosis"]
    for row in range(450):
        label, site = row % 3, row // 150
        age = f"{50 + 8 * label + 20 * site + 6 * random.normal():.2f}" if row % 17 else ""
        dose = 3 * (label == 1) + 2 * random.normal()
        ward = random.choice(["east", "north", "west"])
        split = random.choice(["train", "val", "test"], p=[0.55, 0.2, 0.25])
        names = ["asthma", "=copd_1%", "healthy"], ["Aarau", "Basel", "Chur"]
        lines.append(f"{age},{dose:.3f},{ward},{names[1][site]},{split},{names[0][label]}")
    file = tmp_path_factory.mktemp("table") / "patients.csv"
    file.write_text("\n".join(lines) + "\n")
    return file


@pytest.fixture(scope="session")
def on_table(study, patients):
    def run(settings=None, *options, data=patients, **how):
        usual = {"model.name": "mlp", "train.learning_rate": 0.02}
        if any(key.endswith("sweep.train.learning_rate") for key in settings or {}):
            del usual["train.learning_rate"]
        return study(usual | (settings or {}), "--data", data, *options, **how)

    return run
