"""Every method through the CUDA back end's stand-in, against the CPU."""

import numpy as np
from rounds_driver import drive


def values_in(file):
    data = file.read_bytes()
    return np.frombuffer(data, "<f4", offset=8 + int.from_bytes(data[:8], "little"))


def test_two_gpus_and_one_shared_gpu_agree_with_the_cpu(tmp_path):
    on_cpu = drive(tmp_path, "mixed")
    over_nccl = drive(tmp_path, "mixed", device="cuda", ranks=2, gpus=2)
    assert drive(tmp_path, "mixed", device="cuda", ranks=2, gpus=1) == over_nccl
    assert len(on_cpu) > 15
    for expected, got in zip(on_cpu, over_nccl, strict=True):
        assert got[:2] == expected[:2]
        if "diverged" in (got.model, expected.model):
            assert got.model == expected.model
            continue
        models = (values_in(tmp_path / ending.model) for ending in (got, expected))
        np.testing.assert_allclose(*models, atol=2e-5, err_msg=got.method)
