"""A module's MPI and CUDA, which only PATH announces, come before those of the system."""

import os
import shutil
from pathlib import Path

import pytest
from installed import SOURCE, cached, call

pytestmark = pytest.mark.skipif(
    bool(cached("FEDBENCH_ENVIRONMENT")), reason="not a build from the system's packages"
)


def mirror(original, folder):
    """Real folders of links, since CMake resolves a link to a folder."""
    folder.parent.mkdir(exist_ok=True)
    call("cp", "--recursive", "--dereference", "--symbolic-link", f"{original}/.", folder)


def configure(module, build):
    path = f"PATH={module}/bin:{os.environ['PATH']}"
    call("env", path, cached("CMAKE_COMMAND"), "-S", SOURCE, "-B", build, "-DFEDBENCH_TESTS=OFF")


def test_mpi(tmp_path):
    module = tmp_path / "openmpi"
    mirror(cached("MPI_CXX_HEADER_DIR"), module / "include")
    for name in ["bin", "lib"]:
        (module / name).mkdir()
    shutil.copy(cached("MPI_mpi_LIBRARY"), module / "lib/libmpi.so")
    (module / "bin/mpiexec").symlink_to(cached("MPIEXEC_EXECUTABLE"))
    wrapper = module / "bin/mpicxx"
    folders = f"OPAL_INCLUDEDIR={module}/include OPAL_LIBDIR={module}/lib"
    wrapper.write_text(f'#!/bin/sh\n{folders} exec {cached("MPI_CXX_COMPILER")} "$@"\n')
    wrapper.chmod(0o755)

    configure(module, tmp_path / "build")
    for name in ["MPI_CXX_HEADER_DIR", "MPI_mpi_LIBRARY", "MPIEXEC_EXECUTABLE"]:
        assert Path(cached(name, tmp_path / "build")).is_relative_to(module)


@pytest.mark.skipif(not Path("/usr/local/cuda/bin/nvcc").exists(), reason="needs a toolkit")
def test_cuda(tmp_path):
    module = tmp_path / "cuda"
    mirror("/usr/local/cuda", module)
    # It finds the rest from its own path.
    (module / "bin/nvcc").unlink()
    shutil.copy("/usr/local/cuda/bin/nvcc", module / "bin")

    configure(module, tmp_path / "build")
    for name in ["CUDAToolkit_NVCC_EXECUTABLE", "CUDA_cudart_LIBRARY", "CUDA_cublas_LIBRARY"]:
        assert Path(cached(name, tmp_path / "build")).is_relative_to(module)
