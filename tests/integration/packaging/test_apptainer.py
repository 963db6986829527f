"""The definition, on a Debian from debootstrap. Apptainer makes all of the image but %post, and its
scripts run in a chroot, since a test's machine may not allow Apptainer to start a container."""

import os
import re
import shutil
import subprocess

import pytest
from chroot import bootstrap, run_inside
from program import LOCAL_MPI, ROOT, Program, mpirun

STUDY = ["symptoms", "--preset=smoke", "--device=cpu"]


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_definition_installs_the_last_commit_and_runs_it(tmp_path):
    tools, base, image = (tmp_path / name for name in ("tools", "base", "image"))
    env = os.environ | {"PATH": f"{os.environ['PATH']}:{tools}/bin", "APPTAINER_TMPDIR": tmp_path}

    def call(*command):
        return subprocess.check_output(command, cwd=ROOT, env=env, text=True)

    def inside(*command):
        variables = [f"{name}={value}" for name, value in LOCAL_MPI.items()]
        return run_inside(image, *variables, *command)

    call("micromamba", "create", "--yes", "--prefix", tools, "--channel=conda-forge", "apptainer")
    bootstrap(base)
    definition = (ROOT / "packaging/apptainer.def").read_text()
    post = re.search(r"^%post\n(.*?)^(?=%)", definition, re.M | re.S)
    (tmp_path / "rest.def").write_text(definition.replace(post[0], ""))
    options = ["--sandbox", "--notest", "--build-arg=BOOTSTRAP=localimage"]
    call("apptainer", "build", *options, f"--build-arg=BASE={base}", image, tmp_path / "rest.def")
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
    inside("sh", "-ec", post[1].replace("{{ JOBS }}", jobs))

    assert call("git", "rev-parse", "HEAD").strip() in inside("/.singularity.d/test")
    run = "/.singularity.d/actions/run"
    inside(*mpirun(2), run, "run", *STUDY, "--out=/tmp/image.h5")
    fedbench = Program(folder=tmp_path)
    fedbench("run", *STUDY, "--out=run.h5")
    record = fedbench.shown(image / "tmp/image.h5")
    assert (record["ranks"], record["digest"]) == (2, fedbench.shown()["digest"])
    inside(run, "report", "/tmp/image.h5", "--out=/tmp/image.html")
    assert "</html>" in (image / "tmp/image.html").read_text()
    (image / "tmp/fedbench.sif").touch()
    script = inside("APPTAINER_CONTAINER=/tmp/fedbench.sif", run, "slurm", *STUDY)
    assert "\nfedbench='/tmp/fedbench.sif'\n" in script
