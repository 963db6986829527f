"""The paper's simulation III on real word vectors, and a vector file of GloVe's full size."""

import numpy as np
import pytest
from studies import real_data


def test_simulation_three_meets_the_oracle(study):
    settings = {"simulations": "III", "noise": 0.5, "epsilons": "[]"}
    settings["data.corpus"] = real_data("symptom_names.txt")
    options = ["--preset", "paper", "--data", real_data("glove.6B.50d.medical.txt")]
    run = study(settings, *options, base={}, ranks=2)
    scores, oracle = run.scores(round=5), run.oracle(0.5)
    for symptom in ("Fever", "Cough"):
        assert scores[symptom] == pytest.approx(oracle[symptom], abs=0.02)
    assert run.row("final")["auc"] >= 0.99


def test_the_needed_words_are_found_among_400_000(study, tmp_path):
    numbers = [
        " ".join(f"{x:.5f}" for x in row) for row in np.random.default_rng(0).random((9, 50))
    ]
    needed = [f"fever {numbers[0]}\n", f"rash {numbers[1]}\n"]
    (tmp_path / "few.txt").write_text("".join(needed))
    with open(tmp_path / "all.txt", "w") as file:
        file.writelines(f"word{n} {numbers[n % 9]}\n" for n in range(399_998))
        file.writelines(needed)
    few, every = (study({}, "--data", tmp_path / name) for name in ("few.txt", "all.txt"))
    assert every.digest == few.digest
    print(f"loaded in {every.table('timing_detail', activity='scan').seconds[0]:.2f} s")
    (tmp_path / "all.txt").unlink()
