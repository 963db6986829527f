"""A real Slurm of one node, for a process that has network and PID namespaces of its own."""

import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/munge
# A requeued job waits for its credential to expire.
AuthInfo=socket={folder}/munge.sock,cred_expire=5
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin={task_plugin}
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerNode=200
MpiDefault=pmix
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost CPUs={cpus} RealMemory=262144 Gres=gpu:4
PartitionName=main Nodes=ALL Default=YES
"""


class CannotStart(Exception):
    pass


def wait_until(done: Callable[[], object], seconds: float = 180) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


class Cluster:
    """Its four GPUs are empty files. With `confine`, tasks are bound to the machine's own CPUs."""

    def __init__(self, packages: Path, folder: Path, confine: bool = False) -> None:
        self.folder = folder
        self.daemons: list[subprocess.Popen[bytes]] = []
        (plugins,) = packages.glob("usr/lib/*/slurm-wlm")
        self.programs = packages / "usr/sbin"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not re.match("S(LURM|BATCH|RUN|QUEUE)_", name)
        } | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{packages}/usr/bin:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": ":".join(
                filter(None, [str(plugins), str(plugins.parent), os.getenv("LD_LIBRARY_PATH")])
            ),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_oob_tcp_if_include": "lo",
        }
        for name in ("state", "spool"):
            (folder / name).mkdir()
        for gpu in range(4):
            (folder / f"gpu{gpu}").touch()
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3]\n")
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                folder=folder,
                plugins=plugins,
                task_plugin="task/affinity" if confine else "task/none",
                cpus=os.cpu_count() if confine else 64,
            )
        )

    def start(self) -> None:
        key, socket = self.folder / "munge.key", self.folder / "munge.sock"
        self.start_daemon("mungekey", "--create", f"--keyfile={key}").wait()
        self.start_daemon(
            "munged",
            "--foreground",
            "--force",
            f"--key-file={key}",
            f"--socket={socket}",
            f"--pid-file={self.folder}/munge.pid",
            f"--seed-file={self.folder}/munge.seed",
        )
        wait_until(socket.exists, 10)
        self.start_daemon("slurmctld", "-D", "-c")
        self.start_daemon("slurmd", "-D", "-N", "localhost", "-d", f"{self.programs}/slurmstepd")
        if not wait_until(lambda: self.run("sinfo", "-h", "-o%T").stdout.strip() == "idle", 40):
            raise CannotStart((self.folder / "daemons.log").read_text()[-2000:])

    def start_daemon(self, name: str, *arguments: str) -> "subprocess.Popen[bytes]":
        with (self.folder / "daemons.log").open("ab") as log:
            command = [str(self.programs / name), *arguments]
            self.daemons.append(
                subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
            )
        return self.daemons[-1]

    def stop(self) -> None:
        self.run("scancel", "--full", "--signal=KILL", "--partition=main")
        for daemon in self.daemons:
            daemon.kill()
            daemon.wait()

    def run(
        self, *command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None
    ) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            command,
            cwd=cwd or self.folder,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )

    def submit(self, *arguments: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
        done = self.run("sbatch", "--parsable", *arguments, cwd=cwd, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def field(self, job: str, name: str) -> str:
        """One of squeue's --Format fields, with a line for each task of an array."""
        options = ["--noheader", "--states=all", "--array", f"--Format={name}:"]
        return self.run("squeue", f"--jobs={job}", *options).stdout.strip()

    def ending(self, job: str, seconds: float = 180) -> str:
        """Waits for the job's last state. A job that is requeued has not ended."""
        ended = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"}
        states: set[str] = set()

        def has_ended() -> bool:
            states.clear()
            states.update(self.field(job, "State").split())
            return bool(states) and states <= ended

        wait_until(has_ended, seconds)
        return " ".join(sorted(states))
