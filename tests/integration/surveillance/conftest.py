from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from studies import Run, study_runner


class RunWithModels(Run):
    @cached_property
    def models(self):
        """For each row of "final", its tensors in the order of the layers."""
        stacks = self.tensors(self.table("weights").sha256[0])
        names = sorted(stacks, key=lambda name: (name[0], name.endswith("bias")))
        return [[*model] for model in zip(*(stacks[n].astype(float) for n in names), strict=True)]


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return study_runner("surveillance", tmp_path_factory, result=RunWithModels)


@pytest.fixture(scope="session")
def smoke(study):
    return study({}, "--threads", 1)


@dataclass
class Cohort:
    file: Path
    values: np.ndarray
    labels: np.ndarray
    sites: np.ndarray


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Three sites of unequal size. Site "c" lacks the third column, and the fourth is constant."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=200)
    sites = random.choice(["a", "b", "c"], size=200, p=[0.6, 0.3, 0.1])
    values = (random.normal(size=(200, 4)) + labels[:, None] * [1.5, -1, 1, 0]) * 7 + 30
    values[:, 3] = 0.1
    values[random.random(values.shape) < 0.15] = np.nan
    values[sites == "c", 2] = np.nan
    file = tmp_path_factory.mktemp("data") / "patients.csv"
    rows = [",".join(map(str, [*x, y, s])) for x, y, s in zip(values, labels, sites, strict=True)]
    file.write_text("\n".join(["w,x,y,z,label,ward", *rows]))
    return Cohort(file, values, labels, sites)
