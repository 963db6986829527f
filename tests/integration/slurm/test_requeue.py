"""Jobs that are warned, cancelled or fail. They are started together, to wait together."""

import pytest
from jobs import ENDLESS, HOME, WATCHED, Job, digest_alone, shown, symptoms

STUDY = symptoms(rounds=100)
TWO_RANKS = ["--ranks-per-node=2", "--threads=1"]


class TestRequeue:
    @pytest.fixture(scope="class")
    def requeued(self, slurm, tmp_path_factory):
        def printed(*options, **env):
            folder = tmp_path_factory.mktemp("job")
            job = Job.printed(slurm, folder, *STUDY, *TWO_RANKS, *options, **env)
            job.wait_for("results/*.h5")
            return job

        jobs = {"frozen": printed(*WATCHED, FEDBENCH_MOST_RESTARTS="0")}
        jobs["frozen"].freeze(1)
        jobs["srun"] = printed(SQUEUE_STATES="PENDING", SQUEUE_USERS="nobody")
        jobs["srun"].warn()
        jobs["mpirun"] = printed("--launcher=mpirun", "--out=results/run.h5", "--force")
        jobs["mpirun"].warn()
        jobs["from outside"] = printed()
        slurm.run("scontrol", "requeue", jobs["from outside"].id)
        options = ["--array=0-1", "--cpus-per-task=1", HOME / "slurm/seeds.sbatch"]
        jobs["array"] = Job(slurm, tmp_path_factory.mktemp("array"), *options, *STUDY)
        # The last task has the number of the whole array.
        jobs["array"].wait_for("results/*/seed-1.h5")
        jobs["array"].warn("_1")
        return jobs

    @pytest.fixture(scope="class")
    def digest(self, slurm, requeued, tmp_path_factory):
        return digest_alone(slurm, tmp_path_factory.mktemp("alone"), *STUDY)

    @pytest.mark.parametrize("launcher", ["srun", "mpirun"])
    def test_a_cancelled_job_stays_cancelled(self, slurm, requeued, tmp_path, launcher):
        job = Job.printed(slurm, tmp_path, *ENDLESS, *TWO_RANKS, f"--launcher={launcher}")
        job.wait_for("results/*.h5")
        slurm.run("scancel", job.id)
        job.ends("CANCELLED")
        assert "queues again" not in job.log()
        assert shown(*job.records())["status"] in {"interrupted", "running"}

    def test_a_failure_is_not_tried_again(self, slurm, tmp_path):
        job = Job(slurm, tmp_path, HOME / "slurm/cpu.sbatch", *STUDY, "--data=absent")
        job.ends("FAILED")
        assert "absent" in job.log()

    def test_a_limit_that_the_warning_would_fill_is_refused(self, slurm, tmp_path):
        job = Job(slurm, tmp_path, "--time=3", HOME / "slurm/cpu.sbatch", *STUDY)
        job.ends("FAILED")
        assert "must be more than 180 seconds" in job.log()
        assert not job.records()

    def test_restarts_are_limited(self, slurm, tmp_path):
        job = Job.printed(slurm, tmp_path, *ENDLESS, "--threads=1", FEDBENCH_MOST_RESTARTS="0")
        job.wait_for("results/*.h5")
        job.warn()
        job.ends("FAILED")
        assert shown(*job.records())["status"] == "interrupted"

    @pytest.mark.parametrize("name", ["srun", "mpirun", "from outside", "frozen"])
    def test_a_requeued_job_resumes_to_the_uninterrupted_digest(self, requeued, digest, name):
        requeued[name].ends("COMPLETED", restarts="1")
        record = shown(*requeued[name].records())
        assert (record["status"], record["digest"], record["ranks"]) == ("complete", digest, 2)
        assert len(record["tables"]["sessions"]) == 2
        assert ("no heartbeat from rank 1 on" in requeued[name].log()) == (name == "frozen")

    def test_a_task_of_an_array_requeues_only_itself(self, requeued, digest):
        requeued["array"].ends("COMPLETED", restarts="0 1")
        records = [shown(record) for record in requeued["array"].records()]
        assert [record["config"]["seed"] for record in records] == [0, 1]
        assert [record["status"] for record in records] == ["complete"] * 2
        assert [record["digest"] == digest for record in records] == [True, False]
