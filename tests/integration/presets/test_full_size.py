"""The presets as they are, but for their size, and their rounds or epochs."""

import pytest
from studies import study_runner


@pytest.mark.parametrize("suite", ["ensemble", "strategies", "surveillance", "symptoms"])
def test_the_least_scale_gives_one_digest(suite, tmp_path_factory):
    fewer_epochs = {"train.epochs": 3} if suite in ("ensemble", "strategies") else {}
    study = study_runner(suite, tmp_path_factory, {"scale.size": 1} | fewer_epochs)
    one, two = (study({}, "--preset", "scale", ranks=ranks) for ranks in (1, 2))
    assert one.digest == two.digest
    assert set(one.table("final").status) == {"ok"}
    if suite == "ensemble":
        assert set(one.table("rounds", method="local").epochs) == {3}


def test_cross_device_has_its_sizes_and_learns(tmp_path_factory):
    run = study_runner("strategies", tmp_path_factory)({"rounds": 20}, "--preset", "cross-device")
    assert len(set(run.table("clients", split="train").client)) == 1000
    assert run.table("rounds", split="train").n.tolist() == [50] * 50 * 20
    outsiders = run.row("final", split="outsider")
    assert outsiders["n"] == 10_000
    assert outsiders["accuracy"] > 0.3
