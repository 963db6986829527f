import json
import os
import subprocess

import pytest

LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


class Program:
    """A build of fedbench, run in a folder of its own."""

    def __init__(self, variable, folder):
        self.path = os.environ[variable]
        self.folder = folder

    @staticmethod
    def environment():
        return os.environ | LOCAL_MPI

    def start(self, *arguments, ranks=None, env=None, **streams):
        launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks else []
        return subprocess.Popen(
            [*launcher, self.path, *arguments],
            cwd=self.folder,
            env=self.environment() | (env or {}),
            text=True,
            errors="replace",
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams,
        )

    def __call__(self, *arguments, code=0, **how):
        with self.start(*arguments, **how) as process:
            try:
                out, err = process.communicate(timeout=120)
            finally:
                process.terminate()
        assert process.returncode == code, err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def shown(self, file="run.h5"):
        return json.loads(self("show", file, "--json").stdout)


@pytest.fixture
def scripted(tmp_path):
    """The program with scripted_study.cpp for its study."""
    return Program("FEDBENCH_SCRIPTED", tmp_path)


@pytest.fixture(scope="module")
def fedbench(tmp_path_factory):
    return Program("FEDBENCH", tmp_path_factory.mktemp("fedbench"))
