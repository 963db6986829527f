"""Slurm's own warning, which takes minutes to come."""

from cluster import wait_until
from jobs import ENDLESS, Job, shown


def test_a_job_saves_before_its_limit_and_starts_again(slurm, tmp_path):
    options = ["--time=2", "--warning-seconds=50", "--ranks-per-node=2", "--threads=1"]
    job = Job.printed(slurm, tmp_path, *ENDLESS, *options)
    job.wait_for("results/*.h5")
    assert wait_until(lambda: "queues again" in job.log()), job.log()
    done = len(shown(*job.records())["tables"]["rounds"])
    assert done > 0
    assert wait_until(lambda: len(shown(*job.records())["tables"]["sessions"]) == 2), job.log()
    assert len(shown(*job.records())["tables"]["rounds"]) >= done
    slurm.run("scancel", job.id)
    job.ends("CANCELLED", restarts="1")
