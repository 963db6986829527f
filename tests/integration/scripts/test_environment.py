"""How ./run chooses between apt and environment.yml, on a made-up cluster account."""

import shutil

import pytest
from shell import ROOT, run, write

TOOLS = "bash env dirname readlink realpath nproc cat ls head rm rmdir mkdir cp tee sed"
CLIENT = """#!/bin/bash
echo "${0##*/} $*" >>"$LOG"
mkdir -p "$5/bin"
[[ $* != *openmpi* ]] || cp "$HOME/succeed" "$5/bin/mpicxx"
"""
LOGGER = '#!/bin/bash\necho "${0##*/} $* CPATH=$CPATH" >>"$LOG"\n'


class Account:
    """It has sudo and apt-get but may not use them, and lacks a package."""

    def __init__(self, home):
        self.home, self.bin, self.build = home, home / "bin", home / "a checkout/build"
        self.environment = home / ".local/share/fedbench/env"
        shutil.copytree(ROOT / "scripts", self.build.parent / "scripts")
        for name in ["run", "environment.yml"]:
            shutil.copy(ROOT / name, self.build.parent)
        write(self.build.parent / "scripts/packages.txt", "build absent command:absent\n")
        write(home / "succeed", "#!/bin/bash\n")
        write(self.bin / "id", "#!/bin/bash\necho 1000\n")
        write(self.bin / "sudo", '#!/bin/bash\n[[ $1 == -n ]] || echo "Password:" >&2\nexit 1\n')
        write(self.bin / "micromamba", CLIENT)
        for name in ["apt-get", "cmake"]:
            write(self.bin / name, LOGGER)
        for name in TOOLS.split():
            (self.bin / name).symlink_to(shutil.which(name))

    def load_mpi(self):
        shutil.copy(self.home / "succeed", self.bin / "mpicxx")

    def run(self, *arguments, code=0, **variables):
        """What it printed on stderr, and the calls that it made."""
        log = self.home / "calls.txt"
        log.write_text("")
        usual = {"PATH": self.bin, "HOME": self.home, "LOG": log}
        settings = [f"{name}={value}" for name, value in (usual | variables).items()]
        done = run("env", "-i", *settings, self.build.parent / "run", *arguments)
        assert done.returncode == code, done.stderr
        assert "Password" not in done.stderr
        return done.stderr, log.read_text().splitlines()


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def test_a_bare_account_gets_everything_from_conda_forge_once(account):
    advice, (create, configure, _) = account.run("build", CPATH="/site/hdf5/include")
    assert f"export PATH={account.environment}/bin:$PATH\n" in advice
    assert create.startswith("micromamba create")
    assert {"--override-channels", "openmpi=5", "gxx=13", "hdf5=*=nompi*"} <= set(create.split())
    assert configure.endswith(f"-DFEDBENCH_ENVIRONMENT={account.environment} CPATH=")

    # The environment's own MPI is not taken for the site's.
    _, calls = account.run("build", PATH=f"{account.environment}/bin:{account.bin}")
    assert [call.split()[0] for call in calls] == ["cmake", "cmake"]


@pytest.mark.parametrize(("release", "is_taken"), [(8, False), (12, True)])
def test_the_sites_mpi_and_a_new_enough_compiler_win(account, release, is_taken):
    account.load_mpi()
    write(account.home / "headers/cstddef", f"#define _GLIBCXX_RELEASE {release}\n")
    compiler = f"{shutil.which('c++')} -nostdinc -I{account.home}/headers"
    _, (create, *_) = account.run("build", CXX=compiler)
    assert "openmpi" not in create
    assert ("gxx" not in create) == is_taken


def test_an_environment_with_another_mpi_than_the_sites_is_refused_and_kept(account):
    account.run("build")
    account.load_mpi()
    for command in ["build", "demo"]:
        complaint, calls = account.run(command, code=2)
        assert "made with nothing from the site, which now offers MPI" in complaint
        assert calls == []
    assert (account.environment / "bin/mpicxx").exists()

    write(account.build / "CMakeCache.txt", "the paths of the first MPI")
    shutil.rmtree(account.environment)
    account.run("build")
    assert not (account.build / "CMakeCache.txt").exists()


def test_a_named_folder_is_remembered_and_a_new_package_is_added_to_it(account):
    folder = account.home / "my env"
    account.run("build", FEDBENCH_ENVIRONMENT=folder)
    with (account.build.parent / "environment.yml").open("a") as file:
        file.write("  - novelty\n")
    write(account.build / "CMakeCache.txt", "the user's options")
    _, (install, *_) = account.run("build")
    assert install.startswith(f"micromamba install --yes --quiet --prefix {folder} ")
    assert install.endswith(" novelty")
    assert (account.build / "CMakeCache.txt").exists()


def test_someone_elses_environment_is_left_alone(account):
    write(account.home / "thesis/conda-meta/history", "precious")
    complaint, calls = account.run("build", code=2, FEDBENCH_ENVIRONMENT=account.home / "thesis")
    assert "is not a finished environment of fedbench's" in complaint
    assert calls == []


def test_with_no_conda_client_it_names_the_packages_and_the_cure(account):
    (account.bin / "micromamba").unlink()
    complaint, calls = account.run("build", code=2)
    assert "root or sudo: absent\n" in complaint
    assert "There is no micromamba, mamba or conda" in complaint
    assert calls == []


def test_an_installation_goes_on_without_the_libraries_of_reports(account):
    (account.bin / "micromamba").unlink()
    write(account.build.parent / "scripts/packages.txt", "report absent command:absent\n")
    complaint, calls = account.run("install", account.home / "a prefix")
    assert "root or sudo: absent\n" in complaint
    assert calls[-1] == f"cmake --install {account.build} --prefix {account.home}/a prefix CPATH="


def test_an_account_with_sudo_uses_apt(account):
    write(account.bin / "sudo", '#!/bin/bash\n[[ $1 == -n ]] || exec "$@"\n')
    _, calls = account.run("build")
    assert [call.split()[0] for call in calls] == ["apt-get", "apt-get", "cmake", "cmake"]
    assert "FEDBENCH_ENVIRONMENT" not in calls[2]


@pytest.mark.parametrize("has_record", [True, False])
def test_the_demo_reports_the_record_that_its_run_names(account, has_record):
    record = account.home / "a run.h5"
    write(account.build.parent / "scripts/packages.txt", "")
    write(account.bin / "mpirun", f"#!/bin/bash\necho 'record: {record}'\n")
    write(account.build / "fedbench", LOGGER)
    if has_record:
        record.touch()
    _, calls = account.run("demo")
    report = f"fedbench report --out={account.home}/a run.html -- {record} CPATH="
    assert calls[2:] == ([report] if has_record else [])
