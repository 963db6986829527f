"""All eight architectures."""

from studies import real_data


def test_smoke_learns_the_phantoms(study):
    run = study(base={}, ranks=2)
    assert len(run.rows("rounds", method="local", split="test", status="ok")) == 5 * 8
    assert run.row("final", method="global_ensemble")["auc"] > 0.8


def test_small_on_pneumoniamnist(study):
    data = real_data("pneumoniamnist.npz")
    run = study({}, "--preset", "small", "--data", data, base={}, ranks=5)
    final = run.row("final", method="global_ensemble")
    assert final["n"] == 624
    assert final["auc"] >= 0.96
    assert final["accuracy"] >= 0.89
