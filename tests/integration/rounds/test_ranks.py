"""Every method, with sampling, dropout, faults, privacy and a divergence, on several ranks."""

from rounds_driver import drive


def test_every_method_gives_the_same_bits_on_any_number_of_ranks(tmp_path):
    alone = drive(tmp_path, "mixed")
    assert len({ending.method for ending in alone}) >= 15
    distinct = [one for one in alone if one.method not in ("ditto", "finetune")]  # FedAvg's model.
    assert len({ending.model for ending in distinct}) == len(distinct)
    assert [ending.method for ending in alone if ending.model == "diverged"] == ["fedavg"]
    # With six, each rank is a client.
    for ranks in (2, 3, 6):
        assert drive(tmp_path, "mixed", ranks=ranks) == alone, ranks
