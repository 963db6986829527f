"""Runs `score` through $FEDBENCH."""

import json
import os
import subprocess

PARTS = ["cnn", "aggregation", "collective", "tiny_clients"]
MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]


def command(*options, device="cpu"):
    return [os.environ["FEDBENCH"], "score", f"--device={device}", *options]


def finish(words, code=0, **variables):
    transport = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
    # These spare a lone rank its daemon, and mpirun its pause after a rank fails.
    transport |= {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_odls_base_sigkill_timeout": "0"}
    done = subprocess.run(
        [str(word) for word in words],
        env=os.environ | transport | variables,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def score(*options, ranks=1, code=0, device="cpu", **variables):
    launcher = [*MPIRUN, "-n", ranks] if ranks > 1 else []
    return finish([*launcher, *command(*options, device=device)], code, **variables)


def report(*options, **keywords):
    return json.loads(score("--json", *options, **keywords).stdout)
