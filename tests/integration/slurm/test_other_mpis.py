"""Jobs of the program that ../mpich/build makes, with MPICH and with Intel MPI, which shares its
ABI. Open MPI's mpirun is here too, with the frozen rank that test_requeue.py leaves out."""

import os
from pathlib import Path

import pytest
from jobs import HOME, WATCHED, Job, digest_alone, shown, symptoms

MPICH = Path(os.environ["MPICH_BUILD"])
STUDY = symptoms(rounds=100)
OPTIONS = ["--ntasks-per-node=2", "--cpus-per-task=1", HOME / "slurm/cpu.sbatch", *STUDY, *WATCHED]


def variables_of(library, slurm):
    if library == "Open MPI":
        return {}
    if not (MPICH / "fedbench").exists():
        pytest.skip("apt has no MPICH")
    programs, libraries = MPICH / "packages/usr/bin", MPICH / "lib"
    if library == "Intel":
        programs, libraries = MPICH / "intel/bin", MPICH / "intel/lib"
        if not (programs / "mpirun").exists():
            pytest.skip("Intel MPI is for x86 alone")
        if not (libraries / "libmpich.so.12").exists():
            (libraries / "libmpich.so.12").symlink_to("libmpi.so.12")
    return {
        "FEDBENCH": str(MPICH / "fedbench"),
        "PATH": f"{programs}:{slurm.environment['PATH']}",
        "LD_LIBRARY_PATH": f"{libraries}:{slurm.environment['LD_LIBRARY_PATH']}",
        "I_MPI_FABRICS": "shm",
    }


class TestOtherMpis:
    @pytest.fixture(scope="class")
    def digest(self, slurm, tmp_path_factory):
        return digest_alone(slurm, tmp_path_factory.mktemp("alone"), *STUDY)

    @pytest.mark.parametrize(
        ("library", "asked", "chosen"),
        [
            ("MPICH", "srun", "srun --mpi=pmi2"),
            ("MPICH", "mpirun", "mpiexec.hydra"),
            ("Intel", "srun", "srun"),
            ("Intel", "mpirun", "mpiexec.hydra"),
            ("Open MPI", "mpirun", "mpirun --bind-to none"),
        ],
    )
    def test_a_job_that_is_warned_or_loses_a_rank_resumes(
        self, slurm, tmp_path_factory, digest, library, asked, chosen
    ):
        env = variables_of(library, slurm) | {"FEDBENCH_LAUNCHER": asked}
        env["FEDBENCH_RECORDS"] = "results"
        warned = Job(slurm, tmp_path_factory.mktemp("warned"), *OPTIONS, **env)
        warned.wait_for("results/*.h5")
        warned.warn()
        frozen = Job(slurm, tmp_path_factory.mktemp("frozen"), *OPTIONS, **env)
        frozen.freeze(0)
        for job in (warned, frozen):
            job.ends("COMPLETED", restarts="1")
            assert f"The launcher is {chosen}.\n" in job.log()
            record = shown(*job.records())
            facts = {row["key"]: row["value"] for row in record["tables"]["provenance"]}
            assert (record["digest"], record["ranks"]) == (digest, 2)
            assert facts["library.MPI"].startswith(library)
        assert "no heartbeat" not in warned.log()
        assert "no heartbeat from rank 0 on" in frozen.log()

    def test_a_launcher_that_ignores_its_end_is_killed(self, slurm, tmp_path):
        (tmp_path / "srun").write_text(
            "#!/bin/sh\ntrap '' TERM\necho 'fedbench: no heartbeat from rank 1' >&2\nexec sleep 600"
        )
        (tmp_path / "srun").chmod(0o755)
        env = {"PATH": f"{tmp_path}:{slurm.environment['PATH']}", "FEDBENCH_SRUN_MPI": "pmix"}
        job = Job(slurm, tmp_path, *OPTIONS, FEDBENCH_MOST_FAULTS="1", **env)
        job.ends("FAILED", restarts="1")
        assert "see FEDBENCH_MOST_FAULTS" in job.log()
