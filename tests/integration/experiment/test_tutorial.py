from tutorials import follow


def test_the_tutorial_ends_in_a_table_and_figures(tmp_path):
    follow("experiment", tmp_path)
    assert {".tex", ".png", ".html"} <= {file.suffix for file in (tmp_path / "paper").rglob("*")}
