"""`score` on the CUDA stand-in, on a small workload."""

from scoring import PARTS, report


def test_two_gpus_are_valid_over_nccl():
    result = report(device="cuda", ranks=2, env={"CUDA_HOST_GPUS": "2"})
    assert result["valid"] is True
    assert (result["device"], result["collectives"], result["copies"]) == ("cuda", "NCCL", 2)
    assert list(result["parts"]) == PARTS
