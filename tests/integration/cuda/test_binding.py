"""Ranks on the stand-in's two GPUs, under a made-up sysfs that puts each beside another CPU."""

import os
import subprocess
import time

import pytest
from program import Program, mpirun
from ranks import rank_process

CPUS = sorted(os.sched_getaffinity(0))[:2]
STUDY = ["run", "symptoms", "--preset=smoke", "--device=cuda", "--out=run.h5"]
STUDY += ["--set=rounds=1000", "--set=simulations=IV", "--set=epsilons=[]"]
MOUNT = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /sys/bus/pci/devices && exec "$@"']


def affinities(folder, **env):
    devices = folder / "devices"
    for gpu, cpu in enumerate(reversed(CPUS)):
        (devices / f"0000:{gpu:02}:00.0").mkdir(parents=True)
        (devices / f"0000:{gpu:02}:00.0/local_cpulist").write_text(f"{cpu}\n")
    if len(CPUS) < 2 or subprocess.run([*MOUNT, devices, "true"], check=False).returncode != 0:
        pytest.skip("it needs two CPUs, and a mount namespace")
    fedbench = Program(folder=folder)
    on_two = ["taskset", "--cpu-list", ",".join(map(str, CPUS))]
    under = [*MOUNT, devices, *mpirun(2), "--bind-to", "none", *on_two]
    with fedbench.start(*STUDY, under=under, env={"CUDA_HOST_GPUS": "2"} | env) as launcher:
        try:
            while not (folder / "run.h5").exists():
                assert launcher.poll() is None, launcher.stderr.read()
                time.sleep(0.01)
            return [os.sched_getaffinity(rank_process(folder, rank)) for rank in (0, 1)]
        finally:
            launcher.terminate()
            launcher.communicate()


def test_each_rank_runs_beside_its_gpu(tmp_path):
    assert affinities(tmp_path) == [{cpu} for cpu in reversed(CPUS)]


def test_binding_can_be_turned_off(tmp_path):
    assert affinities(tmp_path, FEDBENCH_BIND="none") == [set(CPUS)] * 2
