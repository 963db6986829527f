"""The presets, and a long run."""

from program import fedbench
from studies import real_data


def outsider_auc(run, method):
    return run.row("final", method=method, split="outsider", filter="none")["auc"]


def test_smoke_runs_every_method(study):
    run = study(base={})
    assert len(set(run.table("runs", status="ok").method)) == 15


def test_small_on_fundus_photographs(study):
    run = study({}, "--preset", "small", "--data", real_data("fundus"), base={}, ranks=3)
    assert outsider_auc(run, "central") >= 0.75
    assert outsider_auc(run, "fedavg") >= 0.75


def test_memory_is_flat_over_200_rounds(tmp_path):
    """A model is 0.5 MB, so one lost in each round would be 90 MB. The record's 5,000 more rows,
    with a checkpoint's copies of them, take up to 10 MB."""
    settings = ["methods=fedyogi,scaffold,fedbn,median", "filters=none", "score_every=10"]
    settings += ["distributor.size=10", "data.max_outsiders=4", "train.epochs=1"]

    def peak_kib(rounds):
        words = [
            "run",
            "strategies",
            "--device=cpu",
            "--threads=1",
            f"--out={tmp_path}/{rounds}.h5",
        ]
        words += [f"--set={setting}" for setting in (*settings, f"rounds={rounds}")]
        return fedbench.peak_bytes(*words) // 1024

    short, long = peak_kib(20), peak_kib(200)
    print(f"peak memory: {short} KiB over 20 rounds, {long} KiB over 200")
    assert long - short < 16 * 1024
