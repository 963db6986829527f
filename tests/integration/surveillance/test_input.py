"""Bad input is refused with exit code 2, and leaves no record. cohort_test.cpp has the reader's."""

import zipfile

import numpy as np
import openpyxl
import pytest

BRIEF = {"clients": 2, "partitions": "iid", "repeats": 1, "rounds": 1}
LAST = {"clients": 2, "partitions": "iid", "methods": "central", "steps": "last"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clients": "[]"}, "must not be empty"),
        ({"clients": "[2, 2.0]"}, "has 2 twice"),
        ({"clients": "[0]"}, "each must be from 1"),
        ({"clients": "[2.5]"}, "a whole number"),
        ({"partitions": "[0]"}, "Dirichlet's alpha"),
        ({"partitions": "[nan]"}, "Dirichlet's alpha"),
        ({"partitions": '[0.5, "0.50"]'}, "has 0.5 twice"),
        ({"methods": "fedmagic"}, "unknown method"),
        ({"steps": "0"}, "a step's number from 1"),
        ({"steps": "1,99"}, "has 99, after the last step"),
        ({"tep.gammas": "[1.5]"}, "from 0 to 1"),
        ({"tep.gammas": "[nan]"}, "must be a number"),
        ({"train.learning_rate": "0"}, "must be above 0"),
        ({"model.hidden": "[4000, 4000]"}, "parameters"),
        ({"step_patients": 1, "rounds": 1000}, "raise step_patients"),
        ({"step_patients": 1, "clients": 10000, "partitions": 1e-6}, "raise step_patients"),
        ({"methods": "local", "privacy.clip": 1}, "has only baselines"),
        ({"threshold": 1}, "between 0 and 1"),
        ({"data.label": "covid"}, "Line 1 has: Age, DDIM"),
    ],
)
def test_a_bad_setting(study, settings, message):
    run = study(settings, code=2)
    assert message in run.stderr
    assert not run.file.exists()


def test_an_environment_that_ends_before_the_chosen_steps_is_named(study):
    run = study({"steps": 3, "partitions": "iid", "rounds": 1, "repeats": 1})
    assert set(run.table("final").clients) == {2}
    assert run.stdout.count("Not run") == 1
    assert "ends before the chosen `steps`: 6 clients, iid." in run.stdout


def test_a_bad_file_is_named_once_for_all_ranks(study, cohort, tmp_path):
    file = tmp_path / "bad.csv"
    file.write_text(cohort.file.read_text() + "\n1,<5,1,1,0,a")
    run = study({}, "--data", file, code=2, ranks=2)
    assert run.stderr.count(f'{file}: line 202, column 2 (x): "<5" is a bound') == 1


def test_a_workbook_a_folder_and_no_file(study, tmp_path):
    with zipfile.ZipFile(tmp_path / "patients.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    for name, message in [("patients.xlsx", "not a workbook"), ("", "folder"), ("x", "No such")]:
        assert message in study({}, "--data", tmp_path / name, code=2).stderr


def test_a_german_export_gives_the_clean_files_digest(study, cohort, tmp_path):
    rows = cohort.file.read_text().replace(",", ";").replace(".", ",").replace("nan", "")
    file = tmp_path / "export.csv"
    file.write_text("Laborwerte, 2020\n\n" + rows + "\n;;\n", "utf-8-sig", newline="\r\n")
    clean = study({}, "--data", cohort.file)
    assert study({}, "--data", file).digest == clean.digest
    assert "(see data.features): w, x, y, z." in clean.stdout
    assert "synthetic" not in clean.stdout


def test_another_encoding_is_refused_until_it_is_named(study, cohort, tmp_path):
    file = tmp_path / "excel.csv"
    file.write_text(cohort.file.read_text().replace("w,", "w µl,").replace(",b", ",bö"), "cp1252")
    assert "line 1 is not utf-8 text" in study({}, "--data", file, code=2).stderr
    run = study({"data.site": "ward", "rounds": 1, "data.encoding": "cp1252"}, "--data", file)
    assert "From client 0 on: a, bö, c." in run.stdout
    assert set(run.table("scaling").feature) == {"w µl", "x", "y", "z"}


def test_a_workbook_gives_the_digest_of_its_csv(study, tmp_path):
    rows = [
        ["crp", "cough", "label"],
        *([n + 0.102 * (n % 2), n % 3 == 0, n % 4 // 2] for n in range(1, 30)),
    ]
    (tmp_path / "a.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    book = openpyxl.Workbook()
    for row in [["Ward 3"], [], *rows]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    clean = study(BRIEF | {"data.decimal": "."}, "--data", tmp_path / "a.csv").digest
    assert study(BRIEF, "--data", tmp_path / "a.xlsx").digest == clean
    book.create_sheet("Notes").append(["seen"])
    book.save(tmp_path / "a.xlsx")
    assert (
        "data.sheet=NAME; there are: Sheet, Notes"
        in study({}, "--data", tmp_path / "a.xlsx", code=2).stderr
    )
    assert study(BRIEF | {"data.sheet": "Sheet"}, "--data", tmp_path / "a.xlsx").digest == clean


def write_table(file, header, *columns):
    np.savetxt(file, np.column_stack(columns), "%g", ",", header=header, comments="")
    return file


def test_row_numbers_teach_nothing(study, tmp_path):
    noise = np.random.default_rng(0).normal(size=600)
    file = write_table(
        tmp_path / "a.csv", "record_id,crp,label", range(600), noise, np.arange(600) // 300
    )
    assert abs(study(LAST, "--data", file).table("final").youden.mean()) < 0.2
    assert (
        study(LAST | {"data.features": "record_id,crp"}, "--data", file)
        .table("final")
        .youden.mean()
        > 0.6
    )


@pytest.mark.parametrize("header", ["patient_id,x,label", "row,x,label"])
def test_no_patient_and_no_copy_is_in_both_training_and_test(study, tmp_path, header):
    rng = np.random.default_rng(0)
    person = rng.permutation(np.arange(180) // 3)
    known = header.startswith("patient")
    x = rng.normal(size=60)[person] + known * rng.normal(size=180)
    file = write_table(tmp_path / "a.csv", header, person if known else range(180), x, person % 2)
    rows = study(BRIEF, "--data", file, ranks=2).table("patients")
    assert len({*zip(person[rows.patient], rows.client, strict=True)}) == 60


def test_a_rare_disease_is_found_at_a_threshold_from_the_training_rows(study, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.random(1500) < 0.04
    file = write_table(
        tmp_path / "a.csv", "age,crp,label", *rng.normal(size=(2, 1500)) + labels * 1.0, labels
    )
    run = study(LAST, "--data", file)
    assert run.table("final").youden.min() > 0.25
    assert study(LAST | {"threshold": 0.5}, "--data", file).table("final").youden.max() < 0.25
    assert (abs(run.table("final").threshold - labels.mean()) < 0.03).all()


def test_a_file_far_past_the_limit_is_refused_before_its_end(study, tmp_path):
    file = tmp_path / "long.csv"
    file.write_text("x,label\n" + "1\n" * 2_100_000)
    assert "line 2000001: past the limit" in study({}, "--data", file, code=2).stderr


def test_the_smallest_cohort_runs_with_more_clients_and_ranks_than_patients(study, tmp_path):
    file = tmp_path / "four.csv"
    file.write_text("x,label\n1,0\n2,0\n3,1\n4,1\n")
    settings = {"clients": 6, "partitions": "iid", "methods": "fedavg", "repeats": 1}
    final = study(settings, "--data", file, ranks=3).table("final")
    assert [(row.status, row.patients, row.n) for row in final] == [("ok", 2, 2)]
