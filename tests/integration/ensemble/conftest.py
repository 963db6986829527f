import pytest
from studies import study_runner

# Three quick architectures, two of whose input sizes differ.
TINY = {
    "models": '["vgg16", "xception", "inceptionv3"]',
    "model.width": 0.05,
    "data.synthetic_train": 90,
    "data.synthetic_test": 30,
    "train.epochs": 1,
    "train.batch": 5,
    "max_rounds": 3,
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return study_runner("ensemble", tmp_path_factory, TINY)


@pytest.fixture(scope="session")
def plain(study):
    return study({}, "--threads", 1)
