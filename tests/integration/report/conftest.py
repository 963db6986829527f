import numpy as np
import pytest
from PIL import Image
from reports import ODD_NAME
from studies import study_runner

THIN = {"model.width": 0.05, "train.epochs": 1, "train.batch": 5}


@pytest.fixture(scope="session")
def experiment(tmp_path_factory):
    """On a table of four sites, one held out. Its FedAvgM diverges at the second η."""
    generator = np.random.default_rng(0)
    rows = ["x,y,site,label"]
    for site in (ODD_NAME, "north", "south", "west"):
        for x, y, noise in generator.normal(size=(100, 3)):
            rows.append(f"{x},{y},{site},{'ill' if x + noise > 0 else 'well'}")
    table = tmp_path_factory.mktemp("data") / "patients.csv"
    table.write_text("\n".join(rows))
    settings = {"data.site": "site", "data.holdout_site": "west", "data.positive": "ill"}
    settings |= {"model.name": "mlp", "methods": "local,fedavg,fedavgm", "track_test": "true"}
    settings |= {"sweep.train.learning_rate": "0.01,0.001", "fedavgm.eta": "1,1e30"}
    settings |= {"sweep.rounds": "2,3"}
    return study_runner("experiment", tmp_path_factory)(settings, "--data", table)


@pytest.fixture(scope="session")
def ensemble(tmp_path_factory):
    """On two folders of noise whose brightness overlaps, so that no model is perfect."""
    root = tmp_path_factory.mktemp("images")
    generator = np.random.default_rng(0)
    for label, name in enumerate([ODD_NAME, "肺炎"]):
        (root / name).mkdir()
        for index in range(40 + 10 * label):
            pixels = generator.integers(0, 100, (8, 8)) + generator.integers(80) + 40 * label
            Image.fromarray(pixels.astype(np.uint8)).save(root / name / f"{index}.png")
    settings = THIN | {"models": "vgg16,xception", "clients": 2, "data.test_fraction": 0.4}
    settings["data.positive"] = "肺炎"
    return study_runner("ensemble", tmp_path_factory)(settings, "--data", root)


@pytest.fixture(scope="session")
def strategies(tmp_path_factory):
    """Its second FedAvgM diverges."""
    settings = THIN | {
        "methods": "initial,local,central,fedavg,fedavgm",
        "fedavgm.eta": "1,1e30",
        "filters": "none",
        "model.name": "xception",
        "distributor.size": "[30, 20, 25]",
        "data.synthetic_images": 240,
        "data.max_outsiders": 20,
    }
    return study_runner("strategies", tmp_path_factory)(settings, ranks=2)


@pytest.fixture(scope="session")
def surveillance(tmp_path_factory):
    settings = {"clients": 3, "data.synthetic_patients": 900, "step_patients": 100, "repeats": 3}
    return study_runner("surveillance", tmp_path_factory)(settings)


@pytest.fixture(scope="session")
def small_symptoms(tmp_path_factory):
    settings = {"simulations": "IV", "simulation.IV.clients": 40, "rounds": 2, "epsilons": "1,10"}
    return study_runner("symptoms", tmp_path_factory, settings)


@pytest.fixture(scope="session")
def symptoms(small_symptoms, tmp_path_factory):
    table = tmp_path_factory.mktemp("data") / "prevalence.csv"
    table.write_text(f"symptom,probability\nFever,0.6\nCough,0.3\n{ODD_NAME},0.5\n")
    corpus = table.with_name("corpus.txt")
    corpus.write_text("itch\nrash\nback pain\nhiccups\n")
    return small_symptoms({"data.prevalence": table, "data.corpus": corpus})
