"""The cost model against the bytes and messages that Open MPI counts."""

import statistics

import pytest
from mpi_traffic import counted, modelled
from program import LOCAL_MPI, fedbench


@pytest.mark.parametrize(
    "ranks", [2, 7, pytest.param(8, id="full-8"), pytest.param(32, id="full-32")]
)
def test_a_round_sends_what_the_model_says(ranks, monkeypatch):
    for name, value in LOCAL_MPI.items():
        monkeypatch.setenv(name, value)
    sum_bytes, sent = counted(fedbench.path, ranks, width=0.25)
    model = modelled(sum_bytes, ranks)
    assert 0.9 * model.bytes < min(one.bytes for one in sent)
    assert max(one.bytes for one in sent) < 1.1 * model.bytes
    assert statistics.mean(one.messages for one in sent) == pytest.approx(model.messages, rel=0.1)
