import pytest
from program import Program


@pytest.fixture
def scripted(tmp_path):
    """The program with scripted_study.cpp for its study."""
    return Program("fedbench_scripted", tmp_path)


@pytest.fixture(scope="module")
def fedbench(tmp_path_factory):
    return Program(folder=tmp_path_factory.mktemp("fedbench"))
