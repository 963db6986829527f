"""The smoke presets as they are, with every model and method."""

import pytest
from jobs import SETTINGS, SUITES, Job, survive_kills


@pytest.mark.parametrize("suite", SUITES)
def test_twenty_kills_change_nothing(suite, tmp_path_factory):
    # This study's smoke preset is over before its first checkpoint.
    settings = SETTINGS[suite] | {"rounds": 1000} if suite == "surveillance" else {}
    whole, broken = (Job(suite, tmp_path_factory.mktemp(suite), settings) for _ in range(2))
    whole.run()
    survive_kills(broken, whole.attribute("digest"), whole.attribute("wall_seconds"), 20, 2)
