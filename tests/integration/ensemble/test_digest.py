"""The results depend on the settings and the seed, and on nothing about how they are computed."""

import pytest


@pytest.mark.parametrize("ranks", [2, 5, 7])
def test_any_number_of_ranks(study, plain, ranks):
    run = study({"run.placement": "by_client" if ranks == 5 else "balanced"}, ranks=ranks)
    assert run.digest == plain.digest
    jobs = run.rows("jobs", round=1)
    assert {job["rank"] for job in jobs} == set(range(ranks))
    assert run.bytes_in("move") > 0
    if ranks == 5:
        assert all(job["client"] in (-1, job["rank"]) for job in run.rows("jobs"))


def test_more_threads_and_every_member_on_disk(study, plain, tmp_path):
    run = study({"run.member_memory_mib": 0}, "--threads", 3, "--scratch", tmp_path)
    assert run.digest == plain.digest
    assert run.bytes_in("spill") > 0 == plain.bytes_in("spill") == plain.bytes_in("move")
    assert not list(tmp_path.iterdir())


def test_averaging(study, plain):
    one, three = (study({"merge": "average"}, ranks=ranks) for ranks in (1, 3))
    assert one.digest == three.digest != plain.digest
    kept = {member["model"] for member in one.rows("members", round=1)}
    assert one.row("rounds", method="global_ensemble", round=1)["members"] == len(kept)


def test_another_seed(study, plain):
    run = study({}, "--seed", 1)
    assert run.digest != plain.digest
    members = [{row["member"] for row in one.rows("members", round=1)} for one in (run, plain)]
    assert members[0].isdisjoint(members[1])
