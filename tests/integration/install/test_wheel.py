"""pip's wheel, in a new environment outside the checkout, with PyTorch from the peers' one."""

import os
import subprocess
import sys

import pytest
from program import LOCAL_MPI, ROOT
from studies import Run, real_data


def call(*words, folder):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | LOCAL_MPI
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment's bin folder. The build folder is gone by the time that it is used."""
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "venv", "env", folder=folder)
    pip = [folder / "env/bin/python", "-m", "pip", "--quiet"]
    call(*pip, "wheel", "--no-deps", ROOT, folder=folder)
    (wheel,) = folder.glob("fedbench_hpc-*.whl")
    call(*pip, "install", wheel, folder=folder)
    return folder / "env/bin"


def test_the_command_runs_on_ranks_and_draws_its_report(installed, tmp_path):
    words = ["run", "ensemble", "--preset", "smoke", "--out", "run.h5"]
    call("mpirun", "--oversubscribe", "-n", "2", installed / "fedbench", *words, folder=tmp_path)
    call(installed / "fedbench", "report", "run.h5", "--out", "run.html", folder=tmp_path)
    assert (
        "<svg" in (tmp_path / "run.html").read_text()
        or "image/" in (tmp_path / "run.html").read_text()
    )


def test_the_example_learns_pneumonia(installed, tmp_path):
    peers = os.environ.get("FEDBENCH_PEER_PYTHON") or pytest.skip("FEDBENCH_PEER_PYTHON is not set")
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    own = call(installed / "python", "-c", where, folder=tmp_path).strip()
    with open(f"{own}/peers.pth", "w") as file:
        file.write(call(peers, "-c", where, folder=tmp_path))
    data = real_data("pneumoniamnist.npz")
    call(installed / "python", ROOT / "examples/own_strategy.py", data, folder=tmp_path)
    (record,) = tmp_path.glob("results/*.h5")
    assert Run(record, "", "").row("final", split="test", client=-1)["auc"] > 0.8
    assert (tmp_path / "auc.png").stat().st_size > 5000
