"""The page, its files, and what the command refuses."""

import subprocess
import sys
from pathlib import Path

import fedbench_report
import numpy as np
from fedbench_report.cli import main
from PIL import Image
from reports import ODD_NAME, RELEASED, SUITES, altered, put, report
from studies import study_runner

RECORD = RELEASED / "symptoms-interrupted.h5"


def refusal(capsys, *arguments):
    assert main(["report", *map(str, arguments)]) == 2
    return capsys.readouterr().err


def test_users_names_stay_text_in_a_page_that_needs_no_other_file(ensemble, tmp_path):
    file = tmp_path / f"{ODD_NAME}.h5"
    with altered(ensemble.file, file) as record:
        record.attrs["data"] = "<i>scans</i>"
    page = report(tmp_path / "new/page.html", file)
    assert not {"b", "i", "script", "link"} & {tag for tag, _ in page.elements}
    assert file.name in page.text and "“肺炎” is positive" in page.text
    assert ["Data", "<i>scans</i>"] in page.rows
    assert ODD_NAME in page.figure_texts()["ensemble-confusion"]
    assert all(src.startswith("data:") for src in page.values("img", "src"))
    assert "is synthetic" not in page.text

    own = ensemble.table("rounds", method="global_ensemble").accuracy
    assert ["Paper", "0.946", "0.933", "0.939", "0.965", "0.955", "0.966"] in page.rows
    assert ["This run", *(f"{value:.3f}" for value in own), *"––––––"[len(own) :]] in page.rows
    assert ["clients", "5", "2"] in page.rows
    assert "This run has 54 training and 36 test images in 2 classes" in page.text
    assert ["digest", ensemble.digest] in page.rows


def test_each_figure_is_saved_and_says_that_its_data_is_synthetic(tmp_path):
    folder = tmp_path / "figures"
    page = report(
        tmp_path / "a.html", RELEASED / "surveillance-interrupted.h5", "--figures", folder
    )
    figures = page.figure_texts()
    assert figures and all("Synthetic data, unfinished" in text for text in figures.values())
    assert "not a reproduction" in page.text
    assert len(list(folder.iterdir())) == 2 * len(figures)
    for name in figures:
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert Image.open(folder / f"{name}.png").width > 800


def test_unfinished_records_give_what_they_have(tmp_path):
    page = report(tmp_path / "a.html", *(RELEASED / f"{suite}-interrupted.h5" for suite in SUITES))
    assert page.text.count("its status is interrupted") == len(SUITES)
    assert {"comparison-time", "1-ensemble-kept"} <= set(page.values("figure", "id"))
    assert [f"#{name}" for name in page.values("section", "id")] == page.values("a", "href")


def test_images_that_were_never_graded_have_their_labels_drawn(tmp_path_factory, tmp_path):
    settings = {"partition": "iid", "filters": "none", "methods": "fedavg", "rounds": 1}
    settings |= {"data.synthetic": "shapes", "model.name": "vgg16", "model.width": 0.02}
    run = study_runner("strategies", tmp_path_factory)(settings)
    text = report(tmp_path / "a.html", run.file).figure_texts()["strategies-clients"]
    assert "client 2" in text and "IID" in text and "quality" not in text


def test_nothing_is_written_over_an_input_or_after_a_bad_one(tmp_path, capsys):
    record, page, notes = tmp_path / "a.h5", tmp_path / "a.html", tmp_path / "notes.txt"
    record.write_bytes(RECORD.read_bytes())
    notes.write_text("notes")
    page.write_text("earlier")
    (tmp_path / "link.html").symlink_to(record)
    with altered(RELEASED / "symptoms-complete.h5", tmp_path / "b.h5") as lacking:
        del lacking["rounds/auc"]
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for arguments, cause in [
        ((RECORD, "--out", record), "must end in .html"),
        ((record, "--out", tmp_path / "link.html"), "is an input"),
        ((record, notes, "--out", page), "notes.txt is not a record, or the JSON"),
        ((record, tmp_path / "c.h5", "--out", page), "c.h5: No such file"),
        ((tmp_path, "--out", page), "is a folder"),
        ((tmp_path / "b.h5", "--out", page), "b.h5 lacks 'auc'"),
        ((record, "--out", page, "--figures", notes), "cannot make the folder"),
        ((record,), "--out"),
    ]:
        assert cause in refusal(capsys, *arguments)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_python_without_the_libraries_says_what_to_install(tmp_path):
    done = subprocess.run(
        [sys.executable, "-BS", "-m", "fedbench_report", "report", RECORD, "--out", "a.html"],
        env={"PYTHONPATH": Path(fedbench_report.__file__).parents[1]},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "lacks the library h5py" in done.stderr and "pip install" in done.stderr


def test_epsilon_is_the_largest_and_rounded_up(small_symptoms, tmp_path):
    run = small_symptoms({"privacy.clip": 1, "privacy.noise_multiplier": 1})
    with altered(run.file, tmp_path / "a.h5") as record:
        for name, column in list(record["privacy"].items()):
            put(record, f"privacy/{name}", [1.00001, 0.5] if name == "epsilon" else [column[0]] * 2)
    page = report(tmp_path / "a.html", tmp_path / "a.h5")
    assert "ε = 1.001 at" in page.text


def test_real_hospitals_have_their_worst_named(tmp_path_factory, tmp_path):
    run = study_runner("surveillance", tmp_path_factory)({"data.site": "site", "methods": "fedavg"})
    sites = run.table("sites")
    sites = sites[~np.isnan(sites.youden)]
    worst = min(set(sites.site), key=lambda name: sites.youden[sites.site == name].mean())
    assert ["fedavg", worst] in [row[:2] for row in report(tmp_path / "a.html", run.file).rows]


def test_the_external_test_set_is_called_that(strategies, tmp_path):
    with altered(strategies.file, tmp_path / "a.h5") as record:
        put(record, "notes", ["These are the program's words."])
    page = report(tmp_path / "a.html", tmp_path / "a.h5")
    text = " ".join([page.text.partition("Every setting")[0], *page.figure_texts().values()])
    assert "External test set" in text and "outsider" not in text.lower()
