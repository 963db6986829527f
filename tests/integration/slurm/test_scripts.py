"""The scripts of slurm/, the text in a printed one, and srun without them."""

import os
import re
import shutil
from pathlib import Path

import pytest
from jobs import FEDBENCH, HOME, Job, digest_alone, shown, symptoms
from tutorials import follow

STUDY = symptoms(rounds=2)
RUN = [FEDBENCH, "run", *STUDY, "--device=cpu", "--out=run.h5"]


def script(name):
    return HOME / f"slurm/{name}.sbatch"


def threads(record):
    return [rank["threads"] for rank in shown(record)["tables"]["ranks"]]


def tasks(ranks):
    return [f"--ranks-per-node={ranks}", "--threads=1"]


def without_pmix(slurm, folder):
    """Variables under which srun has no plugin for PMIx."""
    text = (slurm.folder / "slurm.conf").read_text()
    plugins = re.search("PluginDir=(.*)", text)[1]
    for plugin in Path(plugins).glob("*.so"):
        if "pmix" not in plugin.name:
            (folder / plugin.name).symlink_to(plugin)
    (folder / "slurm.conf").write_text(text.replace(plugins, str(folder)).replace("=pmix", "=none"))
    path = slurm.environment["PATH"]
    (folder / "srun").write_text(
        f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun", path=path)} "$@"'
    )
    (folder / "srun").chmod(0o755)
    return {"PATH": f"{folder}:{path}"}


class TestScripts:
    @pytest.fixture(scope="class")
    def digest(self, slurm, tmp_path_factory):
        return digest_alone(slurm, tmp_path_factory.mktemp("alone"), *STUDY)

    @pytest.mark.parametrize(("name", "ranks"), [("cpu", 1), ("gpu-node", 4), ("multi-node", 4)])
    def test_one_study_on_one_nodes_cpus(self, slurm, tmp_path, digest, name, ranks):
        job = Job(slurm, tmp_path, "--nodes=1", script(name), *STUDY, FEDBENCH_DEVICE="cpu")
        job.ends("COMPLETED")
        record = shown(*job.records())
        assert (record["digest"], record["ranks"]) == (digest, ranks)

    def test_the_tutorial(self, slurm, tmp_path):
        follow("cluster", tmp_path, slurm.environment)

    def test_a_gpu_job_does_not_fall_back_to_the_cpu(self, slurm, tmp_path):
        env = {"FEDBENCH": "/bin/echo", "FEDBENCH_SRUN_MPI": "none"}
        job = Job(slurm, tmp_path, script("gpu-node"), *STUDY, **env)
        slurm.ending(job.id)
        assert job.log().count("--device=cuda") == 4

    def test_a_launch_that_fails_is_a_failed_job(self, slurm, tmp_path):
        (tmp_path / "file").touch()
        env = {"SLURM_PMIX_TMPDIR": f"{tmp_path}/file", "FEDBENCH_SRUN_MPI": "pmix"}
        job = Job(slurm, tmp_path, script("cpu"), *STUDY, **env)
        job.ends("FAILED")
        assert "launch failed" in job.log()

    def test_each_site_gets_a_launcher_that_fits(self, slurm, tmp_path_factory, digest):
        """The jobs are started together, to wait together."""
        bare = without_pmix(slurm, tmp_path_factory.mktemp("site"))
        cases = [
            (2, {"SLURM_MPI_TYPE": "none"}, "srun --mpi=pmix"),
            (2, bare, "mpirun --bind-to none"),
            (1, bare, "srun"),
            (1, {"SLURM_MPI_TYPE": "absent"} | bare, "srun --mpi=pmi2"),
        ]
        jobs = [
            Job.printed(slurm, tmp_path_factory.mktemp("job"), *STUDY, *tasks(ranks), **env)
            for ranks, env, _ in cases
        ]
        for job, (ranks, _, launcher) in zip(jobs, cases, strict=True):
            job.ends("COMPLETED")
            assert f"The launcher is {launcher}.\n" in job.log()
            record = shown(*job.records())
            assert (record["digest"], record["ranks"]) == (digest, ranks)
            assert slurm.field(job.id, "MinMemory") == "1G"

    def test_a_job_that_no_launcher_can_start_says_what_each_said(self, slurm, tmp_path):
        job = Job(slurm, tmp_path, script("cpu"), *STUDY, FEDBENCH="/bin/echo")
        job.ends("FAILED")
        assert "No launcher could start /bin/echo" in job.log()
        assert "srun --mpi=pmi2:\n  run symptoms" in job.log()

    def test_a_second_job_leaves_complete_records_alone(self, slurm, tmp_path):
        contents = []
        for _ in range(2):
            job = Job(slurm, tmp_path, script("cpu"), *STUDY, FEDBENCH_RECORDS="results")
            job.ends("COMPLETED")
            contents.append([record.read_bytes() for record in job.records()])
        assert contents[0] == contents[1] != []

    def test_strong_scaling(self, slurm, tmp_path, tmp_path_factory):
        study = [*STUDY, "--set=simulation.IV.clients=100"]
        digest = digest_alone(slurm, tmp_path_factory.mktemp("alone"), *study, "--set=scale.size=3")
        job = Job(slurm, tmp_path, "--ntasks-per-node=3", script("strong-scaling"), *study)
        job.ends("COMPLETED")
        assert [threads(record) for record in job.records()] == [[1], [1, 1], [1, 1, 1]]
        assert {shown(record)["digest"] for record in job.records()} == {digest}
        assert job.log().count("SAME") == 2
        assert "srun:" not in job.log()

    def test_weak_scaling(self, slurm, tmp_path):
        env = {"FEDBENCH_CLIENTS_PER_RANK": "100", "FEDBENCH_LAUNCHER": "mpirun"}
        job = Job(slurm, tmp_path, "--ntasks-per-node=2", script("weak-scaling"), **env)
        job.ends("COMPLETED")
        records = [shown(record) for record in job.records()]
        sizes = [(each["ranks"], each["tables"]["final"][0]["clients"]) for each in records]
        assert sizes == [(1, 100), (2, 200)]

    @pytest.mark.parametrize(
        ("name", "tool"), [("nsight-systems", "nsys"), ("nsight-compute", "ncu")]
    )
    def test_a_profilers_script_hands_it_a_run_that_works(
        self, slurm, tmp_path, digest, name, tool
    ):
        """The tool is a stand-in, which drops its own options."""
        (tmp_path / tool).write_text(
            '#!/bin/sh\nwhile [ "$1" != "$FEDBENCH" ]; do shift; done\nexec "$@"'
        )
        (tmp_path / tool).chmod(0o755)
        path = f"{tmp_path}:{slurm.environment['PATH']}"
        job = Job(slurm, tmp_path, script(name), *STUDY, FEDBENCH_DEVICE="cpu", PATH=path)
        job.ends("COMPLETED")
        assert shown(*job.records())["digest"] == digest

    def test_text_stays_text(self, slurm, tmp_path, digest):
        account = "a \"b\" 'c' \\ #d %j $(touch hit) --nodes=9"
        name = f"{account}\r\n#SBATCH --nodes=9\n`touch hit` : *"
        options = [f"--account={account}", "--partition=main", f"--out={name}", "--time=0-1:30"]
        job = Job.printed(slurm, tmp_path, *STUDY, *options)
        job.ends("COMPLETED")
        assert slurm.field(job.id, "Account") == account
        assert slurm.field(job.id, "MinMemory") == "0"
        assert slurm.field(job.id, "TimeLimit") == "1:30:00"
        assert shown(tmp_path / name)["digest"] == digest
        assert not (tmp_path / "hit").exists()

    @pytest.mark.parametrize("interface", ["none", "pmi2"])
    def test_srun_without_pmix_gets_the_cure(self, slurm, tmp_path, interface):
        done = slurm.run("srun", "-n3", f"--mpi={interface}", *RUN, cwd=tmp_path)
        assert done.returncode == 2, done.stderr
        assert len(re.findall("srun started 3 separate copies.*--mpi=pmix", done.stderr)) == 1
        assert not list(tmp_path.iterdir())

    @pytest.mark.parametrize(
        ("command", "launcher"),
        [(["srun", "-n1", "--mpi=none"], "srun"), (["salloc", "-n4"], "none")],
    )
    def test_one_rank_needs_no_pmix(self, slurm, tmp_path, command, launcher):
        done = slurm.run(*command, *RUN, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert {"key": "launcher", "value": launcher} in shown(tmp_path / "run.h5")["tables"][
            "provenance"
        ]

    def test_a_site_that_confines_no_job_still_limits_its_threads(self, slurm, tmp_path):
        done = slurm.run("srun", "-n1", *RUN, "--dry-run", cwd=tmp_path)
        assert "Planned for 1 rank of 1 thread," in done.stdout, done.stderr


@pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < max(2, os.cpu_count()),
    reason="it needs a whole machine of 2 CPUs or more",
)
class TestThreads:
    @pytest.mark.parametrize(
        ("ranks", "cpus", "launcher"),
        [(1, 1, "srun"), (1, 2, "srun"), (2, 1, "srun"), (1, 2, "mpirun"), (2, 1, "mpirun")],
    )
    def test_a_rank_takes_the_cpus_that_slurm_gave_it(
        self, confining_slurm, tmp_path, ranks, cpus, launcher
    ):
        options = [f"--ntasks-per-node={ranks}", f"--cpus-per-task={cpus}", script("cpu")]
        job = Job(confining_slurm, tmp_path, *options, *STUDY, FEDBENCH_LAUNCHER=launcher)
        job.ends("COMPLETED")
        assert threads(*job.records()) == [cpus] * ranks
