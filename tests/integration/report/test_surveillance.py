"""The surveillance study's tables."""

from reports import report
from studies import study_runner


def test_the_warm_up_is_the_records_with_its_share_of_the_splits(surveillance, tmp_path):
    page = report(tmp_path / "a.html", surveillance.file)
    assert page.text.index("Warm-up at γ = 0.9") < page.text.index("Warm-up at γ = 1 (Youden")
    shown = [row[2:] for row in page.rows if row[:2] == ["3 clients, IID", "antigen"]]
    for gamma, cells in zip((0.9, 1), shown, strict=True):
        rows = surveillance.rows("warm_up", gamma=gamma, partition="iid", rival="antigen")
        assert ["Environment", "Rival", *(row["method"] for row in rows)] in page.rows
        assert cells == [
            f"{row['patients']} ({row['share']:.0%})".replace("-1", "never") for row in rows
        ]


def test_only_what_was_run_stands_beside_the_paper(surveillance, tmp_path_factory, tmp_path):
    study = study_runner("surveillance", tmp_path_factory, {"methods": "fedavg", "rounds": 1})
    assert "Its Table" not in report(tmp_path / "a.html", surveillance.file).text

    page = report(tmp_path / "a.html", study({"clients": 2, "partitions": "iid"}).file)
    assert "Its Table 3" in page.text and "Its Table 4" not in page.text
    assert [row[:3] for row in page.rows if row[0] in ("2", "4", "6") and len(row) == 4] == [
        ["2", "100", "0.212 ± 0.16"],
        ["2", "1300", "0.669 ± 0.02"],
        ["2", "all", "0.652 ± 0.02"],
    ]

    page = report(tmp_path / "a.html", study({"data.site": "site"}).file)
    assert not {"clients", "partitions"} & {row[0] for row in page.rows}
    assert "Its Table" not in page.text and "Dirichlet" not in page.text

    table = tmp_path / "heart.csv"
    table.write_text("age,label\n" + "".join(f"{20 + n / 7},{n % 2}\n" for n in range(300)))
    assert "Its Table" not in report(tmp_path / "a.html", study({}, "--data", table).file).text
