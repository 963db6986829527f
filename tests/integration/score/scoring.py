"""Runs `score`."""

import json

from program import fedbench, mpirun

PARTS = ["cnn", "aggregation", "collective", "tiny_clients", "tensor"]
# These spare a lone rank its daemon, and mpirun its pause after a rank fails.
BRISK = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_odls_base_sigkill_timeout": "0"}


def score(*options, ranks=1, code=0, device="cpu", env=None):
    under = [*mpirun(ranks), "--bind-to", "none"] if ranks > 1 else []
    words = ["score", f"--device={device}", *options]
    return fedbench(*words, under=under, code=code, env=BRISK | (env or {}))


def score_on_two_ranks(*options, second_env=(), second_options=(), code=0):
    """The second rank alone gets the NAME=VALUE words of `second_env`, and `second_options`."""
    words = ["score", "--device=cpu", *options]
    second = [":", "-n", 1, "env", *second_env, fedbench.path, *words, *second_options]
    return fedbench(*words, *second, under=[*mpirun(1), "--bind-to", "none"], code=code, env=BRISK)


def report(*options, **keywords):
    return json.loads(score("--json", *options, **keywords).stdout)
