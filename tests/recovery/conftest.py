import functools

import pytest
from jobs import SETTINGS, Job


@pytest.fixture(scope="session")
def new_job(tmp_path_factory):
    def make(suite, settings=None, **how):
        folder = tmp_path_factory.mktemp(suite)
        return Job(suite, folder, SETTINGS[suite] | (settings or {}), **how)

    return make


@pytest.fixture(scope="session")
def unbroken(new_job):
    """A suite's finished job, which tests must leave as it is."""

    @functools.cache
    def run(suite):
        job = new_job(suite)
        job.run()
        return job

    return run
