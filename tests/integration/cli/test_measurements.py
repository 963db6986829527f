"""What a run says of its own time and work, and its profile."""

import collections
import json
import re
import resource

import numpy as np
import pytest
from studies import Run

PHASES = ["load", "train", "evaluate", "communicate", "wait", "checkpoint"]
SETTINGS = {
    "ensemble": ["models=vgg16,mobilenetv2", "clients=2", "data.synthetic_train=80"],
    "strategies": ["methods=fedavg,central", "filters=none", "model.name=mobilenetv2"],
    "surveillance": ["methods=fedavg,fedyogi"],
    "symptoms": ["simulations=III", "rounds=2"],
}


def run(fedbench, suite, name, *options, **how):
    settings = [word for setting in SETTINGS[suite] for word in ("--set", setting)]
    done = fedbench("run", suite, "--device", "cpu", "--out", name, *settings, *options, **how)
    return Run(fedbench.folder / name, done.stdout, done.stderr)


@pytest.fixture(scope="module", params=SETTINGS)
def pair(request, fedbench):
    """A plain run, and the same on two ranks with a profile and a checkpoint at every chance."""
    suite = request.param
    options = ["--profile", f"{suite}.json", "--set", "checkpoint_seconds=0"]
    plain = run(
        fedbench,
        suite,
        f"{suite}.h5",
        "--set",
        "run.target_metric=auc",
        "--set",
        "run.target_accuracy=0.501",
    )
    profiled = run(fedbench, suite, f"{suite}-2.h5", *options, ranks=2)
    events = json.loads((fedbench.folder / f"{suite}.json").read_text())["traceEvents"]
    return suite, plain, profiled, events


def test_each_round_and_rank_has_each_phase_once_and_they_fill_the_run(fedbench, pair):
    _, _, record, _ = pair
    timing = record.table("timing")
    rounds = timing["round"].max()
    assert timing.phase.tolist() == PHASES * 2 * rounds
    assert timing["rank"].tolist() == ([0] * 6 + [1] * 6) * rounds
    for phase in ("load", "train", "evaluate"):
        assert record.table("timing", phase=phase).seconds.sum() > 0
    assert record.table("timing", phase="communicate").bytes.sum() > 0
    detail = record.table("timing_detail")
    assert detail.bytes.sum() == timing.bytes.sum()
    assert detail.seconds.sum() == pytest.approx(timing.seconds.sum())
    assert (
        record.table("timing", rank=0).seconds.sum() < fedbench.shown(record.file)["wall_seconds"]
    )


def test_the_work_is_what_the_results_imply_on_any_ranks(pair):
    suite, plain, profiled, _ = pair
    assert plain.digest == profiled.digest
    work = plain.table("work")
    for column in ("samples", "client_updates"):
        assert work[column].sum() == profiled.table("work")[column].sum() > 0
    if suite == "ensemble":
        jobs = plain.table("jobs")
        assert (work.samples.sum(), work.client_updates.sum()) == (jobs.images.sum(), len(jobs))
    elif suite == "strategies":
        trained = plain.table("rounds", split="train")
        assert (work.samples.sum(), work.client_updates.sum()) == (
            2 * trained.n.sum(),
            len(trained),
        )
    elif suite == "surveillance":
        assert work.samples.sum() == plain.table("rounds").patients.sum()
    else:
        rounds = plain.table("rounds")
        assert work.samples.sum() == 5 * 2 * rounds.reports.sum()
        assert work.client_updates.sum() == rounds.clients.sum()


def test_the_figures_follow_their_definitions(fedbench, pair):
    _, plain, record, _ = pair
    whole = fedbench.shown(record.file)
    figures, work = whole["figures"], record.table("work")
    for name in ("samples", "client_updates", "flops"):
        assert figures[f"{name}_per_second"] == pytest.approx(
            work[name].sum() / whole["wall_seconds"]
        )
    phases = [record.table("timing", phase=phase).seconds for phase in ("train", "evaluate")]
    stages = np.concatenate(phases).reshape(-1, 2)
    imbalance = stages.max(1).sum() / stages.mean(1).sum() - 1
    assert figures["load_imbalance"] == pytest.approx(imbalance)
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    assert figures["peak_device_bytes"] > 0
    assert 10e6 < figures["peak_memory_bytes"] <= children

    best = plain.rows("milestones")
    seconds = next((row["seconds"] for row in best if row["accuracy"] > 0.501), None)
    assert fedbench.shown(plain.file)["figures"]["seconds_to_target"] == seconds
    assert len({(row["method"], row["split"]) for row in best}) == 1
    assert re.search(r"samples/s(.*\n){5} +time to accuracy 0.501 .* auc .*\nrecord:", plain.stdout)


def test_peak_memory_leaves_out_that_of_the_program_that_started_the_run(fedbench):
    ballast = np.ones(300_000_000, np.uint8)
    record = run(fedbench, "surveillance", "beside-ballast.h5")
    assert fedbench.shown(record.file)["figures"]["peak_memory_bytes"] < ballast.nbytes


def test_a_target_that_is_not_reached_is_said_so(fedbench):
    record = run(fedbench, "surveillance", "hard.h5", "--set", "run.target_accuracy=1")
    assert fedbench.shown(record.file)["figures"]["seconds_to_target"] is None
    rows = record.table("rounds", method="fedyogi", clients=2, partition="iid")
    last = rows[rows.step == rows.step.max()]
    best = max((1 + last.youden[last["round"] == number].mean()) / 2 for number in last["round"])
    assert f"not reached; the best is balanced accuracy {best:.4f}" in record.stdout


@pytest.mark.parametrize(
    "settings",
    [
        ["methods=fedavg"],
        ["run.target_metric=accuracy", "run.target_accuracy=0.7"],
        ["run.target_accuracy=0.5"],
    ],
)
def test_a_trivial_target_or_one_for_another_method_is_not_timed(fedbench, settings):
    """73% of the synthetic patients are positive."""
    options = [f"--set={each}" for each in settings]
    assert "time to" not in run(fedbench, "surveillance", "idle.h5", "--force", *options).stdout


def test_the_trace_nests_rounds_phases_clients_and_ops_on_every_rank(pair):
    suite, _, record, events = pair
    spans = [event for event in events if event["ph"] == "X"]
    for rank in (0, 1):
        names = {event["name"] for event in spans if event["pid"] == rank}
        assert {"set-up", "round 1", "train", "wait"} <= names
        assert any(name.startswith(("client", "central")) for name in names)
    threads = collections.defaultdict(list)
    for event in spans:
        start = round(event["ts"] * 1000)
        threads[event["pid"], event["tid"]].append((start, start + round(event["dur"] * 1000)))
    for intervals in threads.values():
        ends = []
        for start, end in sorted(intervals, key=lambda span: (span[0], -span[1])):
            ends = [other for other in ends if other > start]
            assert all(end <= other for other in ends)
            ends.append(end)
    if suite in ("ensemble", "strategies"):
        assert "conv_stem" in {event["args"]["layer"] for event in spans if event["cat"] == "op"}

    ops = record.table("ops")
    calls = collections.Counter(event["name"] for event in spans if event["cat"] == "op")
    assert calls == dict(zip(ops.op, ops.calls, strict=True))
    assert ops.flops.sum() == pytest.approx(record.table("work").flops.sum())
    assert np.all(np.diff(ops.seconds) <= 0)
    assert re.search(rf"costliest ops.*\n.*\n +{ops.op[0]} +{ops.calls[0]} ", record.stdout)


@pytest.mark.parametrize("name", ["notes.json", "new.h5", ".", "notes.json/below.json"])
def test_a_profile_replaces_nothing_but_a_trace(fedbench, name):
    (fedbench.folder / "notes.json").write_text("{}")
    assert "--profile" in run(fedbench, "surveillance", "new.h5", "--profile", name, code=2).stderr
    assert (fedbench.folder / "notes.json").read_text() == "{}"
    assert not (fedbench.folder / "new.h5").exists()
