"""Each test builds the last commit in a clone, as another kind of machine would."""

import os
import shutil
from pathlib import Path

import pytest
from chroot import bootstrap, run_inside
from installed import SOURCE, call, check_study_and_report


def install_a_clone(folder, *variables, options=()):
    clone = folder / "a clone"
    call("git", "clone", "--quiet", SOURCE.as_uri(), clone)
    if options:
        call("env", *variables, clone / "run", "build", *options)
    call("env", *variables, clone / "run", "install", "a prefix", cwd=folder)
    shutil.rmtree(clone)
    return folder / "a prefix"


def libraries_of(program):
    """Where the loader finds each, by its name before .so."""
    rows = [line.strip().split(" => ") for line in call("ldd", program).splitlines()]
    return {row[0].split(".so")[0]: Path(row[1].rsplit(" (")[0]) for row in rows if len(row) == 2}


def test_with_the_systems_packages_and_each_file_compiled_alone(tmp_path):
    alone = ["-DFEDBENCH_UNITY=OFF"]
    prefix = install_a_clone(tmp_path, "--unset=FEDBENCH_ENVIRONMENT", options=alone)
    check_study_and_report(prefix, tmp_path / "work")


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_with_the_sites_mpi_and_the_rest_from_conda_forge(tmp_path):
    environment = tmp_path / "env"
    prefix = install_a_clone(tmp_path, f"FEDBENCH_ENVIRONMENT={environment}")
    for pattern in ["bin/mpi*", "lib/libmpi*", "lib/libpmix*", "lib/libhwloc*", "lib/libcudart*"]:
        assert list(environment.glob(pattern)) == []
    libraries = libraries_of(prefix / "bin/fedbench")
    ours = {name for name, path in libraries.items() if path.is_relative_to(environment)}
    assert {"libhdf5", "libdnnl", "libstdc++"} <= ours
    assert "libmpi" in libraries.keys() - ours
    check_study_and_report(prefix, tmp_path / "work")


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_demo_and_the_examples_without_root_on_a_machine_that_has_only_micromamba(tmp_path):
    machine, certificates = tmp_path / "machine", "etc/ssl/certs/ca-certificates.crt"
    bootstrap(machine, "--include=ca-certificates")
    shutil.copy(f"/{certificates}", machine / certificates)
    shutil.copy(shutil.which("micromamba"), machine / "usr/bin")
    run_inside(machine, "useradd", "--create-home", "user")
    call("git", "clone", "--quiet", SOURCE.as_uri(), machine / "home/user/clone")
    run_inside(machine, "chown", "--recursive", "user", "/home/user")
    demo = f"cd clone && SSL_CERT_FILE=/{certificates} ./run demo --out=run.h5"
    assert "digest: " in run_inside(machine, "su", "--login", "user", "--command", demo)
    assert "</html>" in (machine / "home/user/clone/run.html").read_text()
    examples = """clone/run install .local && PATH=~/.local/share/fedbench/env/bin:$PATH &&
        cmake -S clone/examples -B mine -G Ninja -DCMAKE_PREFIX_PATH=~/.local &&
        cmake --build mine && mine/my_fedbench run disc"""
    assert "digest: " in run_inside(machine, "su", "--login", "user", "--command", examples)
