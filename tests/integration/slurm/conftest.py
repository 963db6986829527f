import contextlib
import os
import tempfile
from pathlib import Path

import pytest
from cluster import CannotStart, Cluster

SKIPPED = 77


@contextlib.contextmanager
def running_cluster(confine):
    if "UNPACKED_SLURM" not in os.environ:
        pytest.exit("start these tests with ctest, which gives them a private network", SKIPPED)
    # Not under pytest's folder: the path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(os.environ["UNPACKED_SLURM"]), Path(folder), confine)
        try:
            cluster.start()
            yield cluster
        except CannotStart as log:
            pytest.exit(f"Slurm did not start:\n{log}", SKIPPED)
        finally:
            cluster.stop()


@pytest.fixture(scope="class")
def slurm():
    with running_cluster(confine=False) as cluster:
        yield cluster


@pytest.fixture(scope="class")
def confining_slurm():
    with running_cluster(confine=True) as cluster:
        yield cluster
