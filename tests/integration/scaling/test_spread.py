"""Counts of FLOPs, which are exact however few cores the ranks share."""

import re

import numpy as np
import pytest
from program import fedbench, set_options
from studies import study_runner

THIN = {"model.size": 32, "model.width": 0.05, "train.epochs": 2}
THINNED = {
    "ensemble": THIN,
    "strategies": THIN | {"rounds": 1},
    "surveillance": {"rounds": 1, "train.epochs": 2},
    "symptoms": {"simulation.IV.clients": 500, "rounds": 1},
}
RUN = ["--preset", "scale", "--threads", 1]


def flops_by_rank(run):
    work = run.table("work")
    return np.bincount(work["rank"], work.flops)


def speed_up(flops):
    return flops.sum() / flops.max()


def planned(suite, settings, ranks):
    words = ["run", suite, *RUN, *set_options(settings), "--device", "cpu", "--dry-run"]
    text = fedbench(*words, "--ranks", ranks).stdout
    return float(re.search(rf"On {ranks} ranks: ([\d.]+), an efficiency", text)[1])


@pytest.mark.parametrize(
    ("suite", "ranks"),
    [("ensemble", 6), *(pytest.param(suite, 32, id=f"full-{suite}") for suite in THINNED)],
)
def test_a_scale_preset_fills_its_ranks_as_planned(suite, ranks, tmp_path_factory):
    settings = THINNED[suite] | {"scale.size": ranks}
    counted = speed_up(
        flops_by_rank(study_runner(suite, tmp_path_factory)(settings, *RUN, ranks=ranks))
    )
    plan = planned(suite, settings, ranks)
    print(f"{suite}: {counted:.2f} counted, {plan:.2f} planned")
    assert counted >= 29 / 32 * ranks
    assert counted == pytest.approx(plan, rel=0.05)


def test_more_ranks_never_slow_uneven_hospitals():
    settings = THIN | {"scale.size": 1, "clients": 5, "partition": "quantity", "baselines": "false"}
    settings |= {"models": "resnet50,mobilenetv2,vgg16,xception", "data.synthetic_train": 2000}
    four, five, six = (planned("ensemble", settings, ranks) for ranks in (4, 5, 6))
    assert four <= five <= six
    assert planned("ensemble", settings | {"run.placement": "by_client"}, 5) < 0.8 * five


@pytest.mark.parametrize("method", ["trimmed_mean", "krum"], ids="full-{}".format)
def test_a_robust_rule_works_on_every_rank(method, tmp_path_factory):
    """The median counts next to no FLOPs, so what the rule has beyond that run's is its own."""
    settings = {"scale.size": 1, "methods": method, "clients": 240, "rounds": 1}
    settings |= {"model.name": "mlp", "model.size": 8, "train.epochs": 1}
    settings |= {"data.synthetic_images": 600}
    study = study_runner("strategies", tmp_path_factory, settings)
    many = study({}, *RUN, ranks=24)
    assert many.digest == study({}, *RUN).digest
    median = study({"methods": "median"}, *RUN, ranks=24)
    assert speed_up(flops_by_rank(many) - flops_by_rank(median)) > 22
