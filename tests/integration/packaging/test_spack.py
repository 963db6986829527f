"""Holds the Spack recipe against the build. Spack itself is in no registry that the tests use, so
its directives are stand-ins that only note their arguments."""

import re
import runpy
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from program import ROOT

RECIPE = ROOT / "packaging/spack_repo/fedbench/packages/fedbench/package.py"
# Where a Debian package's name, less "lib" and "-dev", is not Spack's.
SPACK_NAMES = {
    "g++": "cxx",
    "ninja-build": "ninja",
    "openmpi-bin": "mpi",
    "openmpi": "mpi",
    "dnnl": "onednn",
    "hwy": "highway",
    "nlohmann-json3": "nlohmann-json",
    "openjp2-7": "openjpeg",
    "curl4-openssl": "curl",
    "ssl": "openssl",
}


@pytest.fixture
def recipe(monkeypatch):
    spack = MagicMock(CMakePackage=type("CMake", (), {}), CudaPackage=type("Cuda", (), {}))
    systems = "spack_repo.builtin.build_systems"
    for module in ("spack.package", f"{systems}.cmake", f"{systems}.cuda"):
        monkeypatch.setitem(sys.modules, module, spack)
    package = runpy.run_path(str(RECIPE))["Fedbench"]()
    calls = spack.depends_on.call_args_list + spack.generator.call_args_list
    names = {re.match(r"[\w-]+", call.args[0])[0].removeprefix("lib") for call in calls}
    return SimpleNamespace(package=package, dependencies=names)


def test_it_depends_on_all_that_a_build_and_a_report_need(recipe):
    listed = re.findall(
        r"^(?:build|report) +(\S+)", (ROOT / "scripts/packages.txt").read_text(), re.M
    )
    names = {re.sub("^lib|-dev$", "", name).replace("python3-", "py-") for name in listed}
    assert len(names) > 20
    assert {SPACK_NAMES.get(name, name) for name in names} - recipe.dependencies == set()


def test_it_builds_this_clone_with_options_that_exist(recipe, tmp_path):
    package = recipe.package
    assert package.git == ROOT.as_uri()
    package.spec = MagicMock()
    package.spec["dcmtk"].prefix = tmp_path
    package.define = package.define_from_variant = lambda name, _: name
    options = {name for name in package.cmake_args() if not name.startswith("CMAKE_")}
    cmake = "".join(file.read_text() for file in [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*")])
    assert "FEDBENCH_CUDA" in options
    assert options <= set(re.findall(r"(?:option|set)\((\w+)", cmake))
