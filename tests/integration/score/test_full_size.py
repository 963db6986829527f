"""`score` as it is shipped."""

from scoring import report, score


def test_version_2_is_valid_and_has_its_frozen_sizes():
    result = report("--threads=1", ranks=2)
    assert (result["valid"], result["version"]) == (True, "2")
    assert {name: part["work"] for name, part in result["parts"].items()} == {
        "cnn": 3 * 16,
        "aggregation": 80 * 8 * 2**22,
        "collective": 20 * 2**25,
        "tiny_clients": 600 * 256 * 50,
        "tensor": 20 * 2 * 1024**3,
    }


def test_more_copies_than_fit_in_memory_are_refused():
    assert "fewer --threads" in score("--threads=4096", ranks=2, code=2).stderr
