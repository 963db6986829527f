"""The clock, asynchrony, compression, masks, DP-SGD and personal models, in every suite that has
them. tests/peers/test_deployment.py compares their arithmetic with others'."""

import numpy as np
import pytest
from program import fedbench
from studies import study_runner

TABLE = {
    "data.synthetic": "patients",
    "data.synthetic_samples": 400,
    "model.name": "mlp",
    "clients": 5,
}
TABLE |= {"partition": "iid", "repeats": 1, "rounds": 3, "train.steps": 3, "select.round": "last"}
SMALL = {
    "experiment": TABLE,
    "surveillance": {"clients": 5, "partitions": "iid", "rounds": 3, "steps": "last", "repeats": 2},
    "symptoms": {
        "simulations": "IV",
        "noise": "[0]",
        "epsilons": "[]",
        "rounds": 2,
        "simulation.IV.clients": 20,
    },
}
UNEVEN = {"system.spread": 1, "system.gflops": 0.001}
DP_SGD = {"privacy.unit": "sample", "privacy.clip": 1}


@pytest.fixture(params=SMALL)
def study(request, tmp_path_factory):
    return study_runner(
        request.param, tmp_path_factory, SMALL[request.param] | {"methods": "fedavg"}
    )


@pytest.fixture
def experiment(tmp_path_factory):
    return study_runner("experiment", tmp_path_factory, TABLE | {"methods": "fedavg"})


def losses(run, **wanted):
    return list(run.table("final", **wanted).loss)


def test_masks_and_a_top_k_that_keeps_all_leave_the_digest_as_it_is(study):
    plain = {"methods": "fedavg,scaffold", "dropout": 0.3}
    digest = study(plain).digest
    masked = study(plain | {"secure_aggregation": "true"}, ranks=3)
    whole = study(plain | {"compression.method": "topk", "compression.keep": 1})
    assert masked.digest == whole.digest == digest
    usage, unmasked = masked.table("usage"), whole.table("usage")
    assert usage.masking_seconds.max() > 0 and "restarts" in masked.stdout
    assert usage.bytes_to_server.max() > 2 * unmasked.bytes_to_server.max()


def test_fedbuff_with_a_full_buffer_is_fedavg(study, request):
    clients = 20 if "symptoms" in request.node.name else 5
    buffered = study({"methods": "fedbuff", "fedbuff.buffer": clients} | UNEVEN)
    plain = study(UNEVEN)
    assert np.array_equal(
        buffered.table("rounds").virtual_seconds.round(9),
        plain.table("rounds").virtual_seconds.round(9),
    )
    # Each of surveillance's methods shuffles in its own way.
    assert losses(buffered) == (
        pytest.approx(losses(plain), abs=0.02)
        if "surveillance" in request.node.name
        else losses(plain)
    )
    assert losses(plain) == losses(study())


@pytest.mark.parametrize(
    "more",
    [
        {
            "compression.method": "topk",
            "compression.keep": 0.2,
            "system.availability": 0.6,
            "system.period_seconds": 0.3,
        },
        {
            "compression.method": "qsgd",
            "sampling": 0.6,
            "system.extra_clients": 0.5,
            "dropout": 0.2,
            "train.schedule": "cosine",
        },
    ],
)
def test_one_digest_on_one_and_three_ranks(study, more):
    settings = {"methods": "fedavg,fedbuff,fedasync"} | UNEVEN | more
    alone = study(settings)
    again = fedbench("rerun", alone.file, "--out", alone.file.with_name("again.h5"), ranks=3)
    assert "SAME" in again.stdout
    assert "Virtual time and bytes to" in alone.stdout
    assert (alone.table("rounds").virtual_seconds > 0).all()


def test_a_cohort_changes_no_asynchronous_bit(experiment):
    settings = {
        "methods": "fedbuff,fedasync",
        "compression.method": "topk",
        "train.schedule": "cosine",
    } | UNEVEN
    assert experiment(settings).digest == experiment(settings | {"train.cohort": 3}).digest


def test_uploads_have_their_encoded_size(experiment):
    def bytes_of(settings):
        run = experiment({"model.name": "mlp", "rounds": 1} | settings)
        return run.row("costs")["bytes_to_server"] / 5

    values = bytes_of({}) / 4
    kept = np.ceil(values / 100)
    assert bytes_of({"compression.method": "topk"}) == np.ceil(
        kept * (32 + np.ceil(np.log2(values))) / 8
    )
    assert bytes_of({"compression.method": "topk", "compression.keep": 0.5}) == np.ceil(
        (np.ceil(values / 2) * 32 + values) / 8
    )
    assert (
        0 <= bytes_of({"compression.method": "qsgd"}) - values / 2 - 4 * np.ceil(values / 512) <= 5
    )


def test_ditto_at_lambda_0_is_local_training_beside_fedavg(experiment):
    run = experiment({"methods": "local,fedavg,finetune,ditto", "ditto.lambda": 0})
    own, ditto = (run.table("weights", method=name) for name in ("local", "ditto"))
    assert list(ditto.sha256) == [run.row("weights", method="fedavg")["sha256"], *own.sha256]
    assert run.table("weights", method="finetune").sha256[0] == ditto.sha256[0]
    assert len(run.table("summary", metric="worst_client")) == 4


@pytest.mark.parametrize("suite", ["experiment", "surveillance"])
def test_dp_sgd_meets_its_epsilon_on_any_ranks(suite, tmp_path_factory):
    study = study_runner(suite, tmp_path_factory, SMALL[suite] | {"methods": "fedavg,fedprox"})
    run = study(DP_SGD | {"privacy.epsilon": 3})
    assert 2.999 < run.row("privacy")["epsilon"] <= 3
    assert "for one training sample" in run.stdout and "the training losses" in run.stdout
    assert "one client's data" not in run.stdout
    assert run.digest == study(DP_SGD | {"privacy.epsilon": 3}, ranks=2).digest


@pytest.mark.parametrize("suite", ["experiment", "surveillance"])
def test_dp_sgd_with_no_noise_clip_or_sampling_is_full_batch_training(suite, tmp_path_factory):
    study = study_runner(
        suite, tmp_path_factory, SMALL[suite] | {"methods": "fedavg,fedprox", "train.batch": 4096}
    )
    private = study(DP_SGD | {"privacy.clip": 1000})
    assert losses(private) == pytest.approx(losses(study()), abs=1e-4)
    assert losses(private) != pytest.approx(
        losses(study(DP_SGD | {"privacy.noise_multiplier": 100})), abs=1e-4
    )


def test_an_epsilon_sets_the_noise_of_dp_fedavg_too(experiment):
    run = experiment({"privacy.clip": 1, "privacy.epsilon": 8})
    assert 7.99 < run.row("privacy")["epsilon"] <= 8


SPEEDS = "client,gflops,upload_mbps\n" + "".join(f"{n},0.00{n + 1},1.5\n" for n in range(5))


def test_a_file_of_speeds_as_people_save_it(experiment, tmp_path):
    def run(text, **how):
        (tmp_path / "speeds.csv").write_text(text)
        return experiment({"system.file": tmp_path / "speeds.csv"}, **how)

    clean = run(SPEEDS)
    header, *rows = SPEEDS.replace(",", ";").replace(".", ",").splitlines()
    assert (
        run("\r\n".join(["Our hospitals", "", header.upper(), *reversed(rows), ""])).digest
        == clean.digest
    )
    assert run(SPEEDS.replace("0,0.001", "0,0.002")).digest != clean.digest
    for text, words in [
        (SPEEDS.replace("upload_mbps", "upload"), '"upload" is none of'),
        (SPEEDS.replace("4,0.005", "3,0.005"), "comes twice"),
        (SPEEDS.replace("0.003", "0"), "is not from"),
        (SPEEDS.replace("0.003", "fast"), "Write plain numbers"),
        (SPEEDS.rsplit("4,", 1)[0], "4 rows, but the clients are 5"),
    ]:
        assert words in run(text, code=2).stderr
    (tmp_path / "speeds.csv").unlink()
    fedbench("rerun", clean.file, "--out", tmp_path / "again.h5")


def test_the_table_shows_whom_the_server_heard_and_whose_models_it_scores(experiment, tmp_path):
    (tmp_path / "one.csv").write_text("latency_seconds\n0.01\n" + "9\n" * 4)
    run = experiment({"methods": "fedasync,ditto", "system.file": tmp_path / "one.csv"})
    ends = {row.label: (row.updates, row.clients_heard) for row in run.table("usage", round=3)}
    assert ends == {"fedasync": (15, 1), "ditto (clients' own models)": (15, 5)}
    assert "round 3 of 3, step 5 of 5" in run.stderr


def test_the_ensemble_pays_for_each_network_that_it_ships(tmp_path_factory):
    settings = {"models": "mobilenetv2,vgg16", "clients": 2, "max_rounds": 2, "train.epochs": 1}
    settings |= {
        "data.synthetic_train": 60,
        "baselines": "false",
        "system.upload_mbps": 1,
        "system.gflops": 1e9,
    }
    run = study_runner("ensemble", tmp_path_factory)(settings)
    first, second = run.table("rounds", method="global_ensemble")
    both = sum(
        tensor.nbytes
        for model in ("mobilenetv2", "vgg16")
        for tensor in run.tensors(run.table("models", model=model).sha256[0]).values()
    )
    assert first.bytes_to_clients == first.bytes_to_server == 2 * both
    assert first.virtual_seconds == pytest.approx(0.1 + 8e-6 * both * (1 / 100 + 1))
    assert second.bytes_to_clients == 4 * both  # A hospital has its own two already.


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"secure_aggregation": "true", "compression.method": "qsgd"}, "one of the two"),
        ({"secure_aggregation": "true", "methods": "median"}, "single models"),
        ({"methods": "fedbuff", "fedbuff.buffer": 6}, "larger than the 5 clients"),
        ({"methods": "fedbuff", "system.deadline_seconds": 1}, "a synchronous method"),
        ({"methods": "fedbuff", "privacy.clip": 1}, "no asynchrony"),
        ({"system.deadline_seconds": 0.01}, "the fastest client takes 0.1"),
        ({"methods": "fedper", "compression.method": "topk"}, "keep some layers"),
        ({"system.extra_clients": 1}, "a sampling below 1"),
        ({"system.clock": "false", "system.spread": 1}, "system.clock=true"),
        ({"compression.keep": 0.5}, "would have no effect"),
        ({"methods": "fedper", "model.name": "logistic"}, "share none"),
        ({"privacy.epsilon": 1}, "privacy.clip"),
        (DP_SGD | {"privacy.epsilon": 1, "privacy.noise_multiplier": 1}, "sets the noise"),
        (DP_SGD | {"privacy.epsilon": 1e-4}, "no noise multiplier"),
        (DP_SGD | {"privacy.delta": 0.1}, "largest client"),
        (DP_SGD | {"data.synthetic": "xrays", "model.name": "resnet18"}, "model.norm=group"),
    ],
)
def test_what_cannot_work_is_refused(experiment, settings, words):
    assert words in experiment(settings, code=2).stderr
