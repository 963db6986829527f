"""Every op of every model, and the check that precedes the timing of each model's steps."""

import pytest
from bench_programs import names
from program import fedbench

MODELS = [name.split("/")[1] for name in names("--benchmark_filter=^train_step/")]


@pytest.mark.parametrize("model", MODELS)
def test_every_layer_and_step_passes_its_check(model):
    small = ("--device", "cpu", "--model", model, "--batch", 6, "--size", 64)
    assert "cases passed" in fedbench("verify", *small).stdout
    assert fedbench("bench", *small, "--once", "--benchmark_filter=_step/").stdout.count("\n") == 2
