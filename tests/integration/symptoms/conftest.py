import numpy as np
import pytest
from studies import Run, study_runner

TINY = {
    "simulations": '["III", "IV"]',
    "noise": "[0, 0.5]",
    "epsilons": "[2]",
    "rounds": 2,
    "train.epochs": 2,
    "simulation.III.clients": 5,
    "simulation.III.people": "[20, 60]",
    "simulation.IV.clients": 100,
}


class SymptomsRun(Run):
    def scores(self, **wanted):
        rows = self.table("symptoms", **wanted)
        return dict(zip(rows.symptom, rows.score, strict=True))

    def model(self, **wanted):
        """The tensors of one federation's final model, by name."""
        return self.tensors(self.row("final", **wanted)["sha256"])

    def oracle(self, noise):
        """The ideal score of each symptom under the uniform draw."""
        corpus = self.table("corpus")
        p, size = corpus.prevalence, len(corpus)
        q = p + noise * np.sum(1 - p[p > 0]) / size
        return dict(zip(corpus.symptom, q / (q + q.sum() / size), strict=True))


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return study_runner("symptoms", tmp_path_factory, TINY, SymptomsRun)
