"""The Debian packages, unpacked but not installed."""

import re
from pathlib import Path

import pytest
from installed import BUILD, cached, call, check_study_and_report

pytestmark = pytest.mark.skipif(
    not Path("/etc/debian_version").exists() or bool(cached("FEDBENCH_ENVIRONMENT")),
    reason="not a build from Debian's packages",
)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    config = BUILD / "CPackConfig.cmake"
    call(cached("CMAKE_CPACK_COMMAND"), "--config", config, "-G", "DEB", "-B", folder)
    return {path.name.split("_")[0]: path for path in folder.glob("*.deb")}


def test_apt_accepts_them(packages):
    plan = call("apt-get", "--simulate", "install", *packages.values())
    assert set(packages) <= set(re.findall(r"^Inst (\S+)", plan, flags=re.MULTILINE))


def test_every_library_that_the_program_names_is_a_dependency(packages):
    depends = call("dpkg-deb", "--field", packages["fedbench"], "Depends")
    files = call("dpkg", "--listfiles", *(name.split()[0] for name in depends.split(",")))
    headers = call("readelf", "--dynamic", BUILD / "fedbench", BUILD / "libfedbench.so")
    needed = set(re.findall(r"NEEDED.*\[(.+)\]", headers)) - {"libfedbench.so"}
    assert {*needed, "mpirun.openmpi"} <= {Path(file).name for file in files.splitlines()}
    assert not re.search("cud|nccl|nvidia", depends)


def test_their_program_runs_and_reports(packages, tmp_path):
    for package in packages.values():
        call("dpkg-deb", "--extract", package, tmp_path)
    check_study_and_report(tmp_path / "usr", tmp_path / "work")
    has_module = (BUILD / "libfedbench_cuda.so").exists()
    assert ("grid_stride" in call(tmp_path / "usr/bin/fedbench", "list")) == has_module
