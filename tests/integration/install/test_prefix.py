"""`cmake --install` and the .tar.gz, run where the checkout and the build folder are empty."""

import os
import subprocess

import pytest
from installed import BUILD, SOURCE, cached, call, check_study_and_report

# A conda environment may lie in the build folder, and an installation needs it.
HIDE = """
[ -z "$3" ] || mount --bind "$3" "$0"
mount -t tmpfs none "$1"
mount -t tmpfs none "$2"
[ -z "$3" ] || { mkdir -p "$3"; mount --bind "$0" "$3"; }
shift 3
exec "$@"
"""


@pytest.fixture
def without_checkout(tmp_path_factory):
    isolated = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*isolated, "true"]).returncode != 0:
        pytest.skip("needs root or user namespaces")
    spare = tmp_path_factory.mktemp("spare")
    wrapper = [*isolated, "sh", "-ec", HIDE, spare, BUILD, SOURCE, cached("FEDBENCH_ENVIRONMENT")]
    call(*wrapper, "test", "!", "-e", SOURCE / "run", "-a", "!", "-e", BUILD / "fedbench")
    return wrapper


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after its installation."""
    folder = tmp_path_factory.mktemp("installed")
    call(cached("CMAKE_COMMAND"), "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "a prefix")


def test_it_runs_and_reports(prefix, tmp_path, without_checkout):
    check_study_and_report(prefix, tmp_path / "work", wrapper=without_checkout)


@pytest.mark.skipif(not (BUILD / "libfedbench_cuda.so").exists(), reason="a build without CUDA")
def test_it_loads_the_cuda_module_through_a_link(prefix, tmp_path, without_checkout):
    (tmp_path / "fedbench").symlink_to(prefix / "bin/fedbench")
    # Only the module knows this variant.
    assert "grid_stride" in call(*without_checkout, tmp_path / "fedbench", "list", cwd=tmp_path)


def test_the_archive_holds_the_same_files(prefix, tmp_path):
    config = BUILD / "CPackConfig.cmake"
    call(cached("CMAKE_CPACK_COMMAND"), "--config", config, "-G", "TGZ", "-B", tmp_path)
    (archive,) = tmp_path.glob("*.tar.gz")
    call("tar", "--extract", "--file", archive, "-C", tmp_path)
    unpacked = tmp_path / archive.name.removesuffix(".tar.gz")
    call("diff", "--recursive", "--exclude=__pycache__", prefix, unpacked)
    assert os.access(unpacked / "bin/fedbench", os.X_OK)
