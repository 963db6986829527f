"""The scripts behind ./run, on made-up trees and with a made-up apt."""

import json
import os
import shutil
import sys

import pytest
from shell import ROOT, SCRIPTS, run, write


@pytest.mark.parametrize(
    "arguments", [[], ["tset"], ["test", "--ful"], ["lint", "more"], ["install"], ["install", ""]]
)
def test_bad_usage_does_nothing(arguments):
    done = run(ROOT / "run", *arguments)
    assert (done.returncode, done.stderr[:6]) == (2, "usage:")


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("models/a.cpp", '"kernels/ops.hpp"', True),
        ("kernels/a.cpp", '"models/graph.hpp"', False),
        ("kernels/a.cpp", '"kernels/../models/graph.hpp"', False),
        ("models/a.hpp", '"tests/models/helper.hpp"', False),
        ("kernels/cuda/a.cu", "<cudnn.h>", True),
        ("kernels/cpu/a.cpp", "<cuda_runtime.h>", False),
        ("models/a.cpp", "<fmt/core.h>", False),
        ("models/a.cpp", "<hwy/highway.h>", False),
    ],
)
def test_layers(tmp_path, source, header, allowed):
    write(tmp_path / "CMakeLists.txt", "set(FEDBENCH_LAYERS kernels models)\n")
    write(tmp_path / source, f"#include <vector>\n#include {header}\n")
    done = run(sys.executable, SCRIPTS / "check_layers.py", tmp_path)
    assert (done.returncode == 0) == allowed
    assert allowed or done.stderr.startswith(f"{source}:2: {header[1:-1]}: ")


def test_only_missing_packages_are_installed(tmp_path):
    shutil.copy(SCRIPTS / "install-packages", tmp_path)
    write(
        tmp_path / "packages.txt",
        "build  shell     command:no-such-command command:sh\n"
        "build  standard  header:vector\n"
        "build  site      header:site_module.h\n"
        "build  site-so   library:site_module\n"
        "test   absent    python:no_such_module\n",
    )
    write(tmp_path / "bin/apt-get", '#!/bin/sh\necho "apt-get $*"\n')
    write(tmp_path / "bin/sudo", '#!/bin/sh\nexec "$@"\n')
    write(tmp_path / "site/include/site_module.h", "")
    write(tmp_path / "site/lib/libsite_module.so", "")

    def install(*groups, **environment):
        path = f"{tmp_path}/bin:{os.environ['PATH']}"
        done = run(tmp_path / "install-packages", *groups, PATH=path, **environment)
        assert done.returncode == 0
        return done.stderr

    assert install("build").endswith("--no-install-recommends site site-so\n")
    assert install("build", "test").endswith(" site site-so absent\n")
    assert install("build", CMAKE_PREFIX_PATH=f"/nowhere:{tmp_path}/site") == ""


@pytest.mark.skipif(not shutil.which("clang-tidy-19"), reason="needs clang-tidy-19")
def test_tidy_checks_sources_that_do_not_compile_together(tmp_path):
    write(tmp_path / "scripts/tidy.py", (SCRIPTS / "tidy.py").read_text())
    shutil.copy(ROOT / ".clang-tidy", tmp_path)
    commands = [
        {"file": f"{tmp_path}/{name}", "command": f"c++ -std=c++20 -o x.dir/{name}.o -c {name}"}
        for name in ["a.cpp", "b.cpp"]
    ]
    write(tmp_path / "build/compile_commands.json", json.dumps(commands))
    tidy = [sys.executable, tmp_path / "scripts/tidy.py", tmp_path / "build"]
    for name in ["a.cpp", "b.cpp"]:
        write(tmp_path / name, "static int* same_name = nullptr;\n")
    assert run(*tidy).returncode == 0

    write(tmp_path / "b.cpp", "static int* same_name = 0;\n")
    done = run(*tidy)
    assert done.returncode == 1
    assert "b.cpp:1:25: error: use nullptr" in done.stdout


def test_bundle_never_replaces_a_folder_of_something_else(tmp_path):
    write(tmp_path / "build/fedbench", "")
    write(tmp_path / "thesis/chapter.txt", "precious")
    done = run(SCRIPTS / "bundle", tmp_path / "build", tmp_path / "thesis")
    assert "holds something other than a bundle" in done.stderr
    assert (tmp_path / "thesis/chapter.txt").read_text() == "precious"


@pytest.mark.parametrize("folder", ["toolkit/lib64", "site packages/nvidia/cudnn/lib"])
def test_the_bundles_launcher_finds_nvidias_libraries(tmp_path, folder):
    libexec, library = tmp_path / "a bundle/libexec", tmp_path / folder / "libcudnn_made_up.so"
    write(libexec / "environment.sh", (SCRIPTS / "bundled/environment.sh").read_text())
    write(libexec.parent / "bin/fedbench", (SCRIPTS / "bundled/launcher").read_text())
    shutil.copy(shutil.which("printenv"), libexec / "fedbench")
    library.parent.mkdir(parents=True)
    link = ["cc", "-shared", "-Wl,--no-as-needed"]
    assert run(*link, "-lc", "-o", library).returncode == 0
    needs = [f"-L{library.parent}", "-lcudnn_made_up"]
    assert run(*link, *needs, "-o", libexec / "libfedbench_cuda.so").returncode == 0

    places = {"CUDA_HOME": f"{tmp_path}/toolkit", "PYTHONPATH": f"{tmp_path}/site packages"}
    done = run(libexec.parent / "bin/fedbench", "LD_LIBRARY_PATH", **places)
    assert str(library.parent) in done.stdout.strip().split(":")
