import pytest
from jobs import SUITES, kill_all, survive_kills


@pytest.mark.parametrize("suite", SUITES)
def test_a_few_kills_change_nothing(suite, new_job, unbroken):
    whole = unbroken(suite)
    survive_kills(new_job(suite), whole.attribute("digest"), whole.attribute("wall_seconds"), 3, 1)


def test_a_kill_while_rounds_are_added_changes_nothing(new_job, unbroken):
    job = new_job("experiment")
    job.run("--set", "rounds=2")
    kill_all(job.start_and_checkpoint(ranks=2))
    assert job.attribute("status") == "running"
    job.run("--resume", ranks=3)
    assert job.attribute("digest") == unbroken("experiment").attribute("digest")
