"""`score`, with a small workload, on three hosts of which one has a throttled link."""

import json


def score(hosts, *options):
    process = hosts.start("score", "--device=cpu", "--threads=1", *options, ranks_on_each=1)
    output = process.communicate(timeout=300)[0]
    return process.returncode, output


def test_a_slow_link_fails_the_baseline_and_is_named(hosts, tmp_path):
    code, accepted = score(hosts, "--json")
    assert code == 0 and json.loads(accepted)["valid"]
    (tmp_path / "accepted.json").write_text(accepted)

    hosts.limit_link("beta", "20mbit")
    code, output = score(hosts, "--json", "--baseline", tmp_path / "accepted.json")
    result = json.loads(output)
    assert code == 1 and not result["baseline"]["parts"]["collective"]["met"]
    assert "beta" in result["slow_hosts"]
    assert all("beta" in link["hosts"] for link in result["slow_links"][:2])
    assert "Slow host: beta: all its links" in score(hosts)[1]
