import pytest
from jobs import SUITES, Job, kill_all, survive_kills


@pytest.mark.parametrize("suite", SUITES)
def test_a_few_kills_change_nothing(suite, new_job, unbroken):
    whole = unbroken(suite)
    survive_kills(new_job(suite), whole.attribute("digest"), whole.attribute("wall_seconds"), 3, 1)


UNEVEN = {"system.spread": 1, "system.gflops": 0.001, "compression.method": "topk"}
TABLE = {
    "data.synthetic": "patients",
    "model.name": "mlp",
    "repeats": 1,
    "rounds": 8,
    "train.steps": 200,
}


@pytest.mark.parametrize(
    ("suite", "settings"),
    [
        ("experiment", TABLE | UNEVEN | {"methods": "fedbuff,fedasync,ditto"}),
        (
            "experiment",
            TABLE
            | {
                "methods": "fedavg",
                "train.steps": 20,
                "secure_aggregation": "true",
                "privacy.unit": "sample",
                "privacy.clip": 1,
                "privacy.epsilon": 2,
            },
        ),
        ("surveillance", UNEVEN | {"methods": "fedbuff", "rounds": 200, "repeats": 3}),
        ("symptoms", UNEVEN | {"methods": "fedbuff", "rounds": 3}),
    ],
)
def test_kills_change_no_deployment_effect(suite, settings, tmp_path_factory):
    whole, broken = (Job(suite, tmp_path_factory.mktemp("job"), settings) for _ in range(2))
    whole.run()
    survive_kills(broken, whole.attribute("digest"), whole.attribute("wall_seconds"), 2, 1)
    for column in ("bytes_to_server", "round"):
        assert sorted(broken.column("usage", column)) == sorted(whole.column("usage", column))


def test_a_kill_while_rounds_are_added_changes_nothing(new_job, unbroken):
    job = new_job("experiment")
    job.run("--set", "rounds=2")
    kill_all(job.start_and_checkpoint(ranks=2))
    assert job.attribute("status") == "running"
    job.run("--resume", ranks=3)
    assert job.attribute("digest") == unbroken("experiment").attribute("digest")
