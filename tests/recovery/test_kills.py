import pytest
from jobs import SUITES, survive_kills


@pytest.mark.parametrize("suite", SUITES)
def test_a_few_kills_change_nothing(suite, new_job, unbroken):
    whole = unbroken(suite)
    survive_kills(new_job(suite), whole.attribute("digest"), whole.attribute("wall_seconds"), 3, 1)
