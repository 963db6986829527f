"""The `paper` preset on covid_blood.csv."""

import resource

import numpy as np
import pytest
from studies import real_data

COLUMNS = {
    "data.label": "target",
    "data.features": "Age,HGB,PLT,RBC,WBC,PCR,GGT,ALT,UREA,CREA,LDH,AST,CA,LY",
}
# Of an independent implementation in JAX, over ten splits: six IID clients at the last step.
YOUDEN = {"central": 0.61, "fedyogi": 0.60, "fedadam": 0.60, "fedavg": 0.42, "local": 0.38}


@pytest.fixture
def paper(study):
    data = real_data("covid_blood.csv")
    return lambda settings: study(COLUMNS | settings, "--data", data, "--preset", "paper")


def test_the_whole_grid_stays_under_a_gigabyte(paper):
    final = paper({}).table("final")
    assert len(set(zip(final.clients, final["partition"], strict=True))) == 15
    assert set(final.status) == {"ok"}
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 < 1e9


def test_ten_seeds_reach_the_independent_figures(paper):
    last = {"clients": 6, "partitions": "iid", "steps": "last"}
    seeds = [paper(last | {"seed": seed}).table("youden") for seed in range(10)]
    means = np.array([table["mean"] for table in seeds])
    for method, own in zip(seeds[0].method, means.T, strict=True):
        print(f"{method}: {own.mean():.3f} ± {own.std(ddof=1):.3f}")
        assert own.mean() == pytest.approx(YOUDEN[method], abs=0.06)
