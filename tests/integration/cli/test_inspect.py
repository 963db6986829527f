"""`data inspect`, on each kind of data that the suites read."""

import csv
import re

import numpy as np
import pytest
from PIL import Image
from studies import real_data


@pytest.fixture
def inspect(fedbench):
    """The printed lines, with one space between their cells."""

    def lines(path, *options, code=0):
        printed = fedbench("data", "inspect", str(path), *options, code=code)
        return [" ".join(line.split()) for line in (printed.stdout + printed.stderr).splitlines()]

    return lines


def save_image(path, seed, width=8, height=6, mode="L"):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    Image.fromarray(pixels).convert(mode).save(path)


def test_a_manifest(inspect, tmp_path):
    save_image(tmp_path / "a.png", 0)
    save_image(tmp_path / "b.png", 1, 20, 10)
    save_image(tmp_path / "c.png", 2, 4, 5)
    save_image(tmp_path / "d.png", 0, mode="RGB")
    save_image(tmp_path / "e.png", 3)
    (tmp_path / "list.csv").write_text(
        "file;label;split;site;patient\n"
        "a.png;normal;train;north;1\nb.png;covid;train;north;2\nc.png;covid;;south;\n"
        "d.png;covid;test;north;3\ne.png;covid;test;north;2\n"
    )
    assert {
        "images 5",
        "classes 2; positive is covid",
        "colour no",
        "width x height 3 sizes, from 4 x 5 to 20 x 10; 3 of 8 x 6",
        "patients 3, of whom 1 in both training and test",
        "missing cells split 1, patient 1",
        "duplicates 1; sets: 1, in both training and test: 1, with different labels: 1",
        "split normal covid all",
        "train 1 1 2",
        "test 0 2 2",
        "(none) 0 1 1",
        "north 1 3 4",
        "south 0 1 1",
        "a.png = d.png",
    } <= set(inspect(tmp_path / "list.csv", "--set", "data.allow_overlap=true"))


def test_folders_and_what_is_left_out_of_them(inspect, tmp_path):
    for seed, name in enumerate(["no/a.png", "no/b.png", "no/b_mask.png", "ill\x1b/c.png"]):
        save_image(tmp_path / name, seed)
    (tmp_path / "no/notes.txt").touch()
    assert {
        "split no ill? all",
        "(none) 2 1 3",
        "width x height all 8 x 6",
        "Files left out, as no images: 1 .txt.",
        "Images left out, as masks by their names: 1.",
    } <= set(inspect(tmp_path))
    (tmp_path / "no/b.png").write_bytes((tmp_path / "no/b.png").read_bytes()[:60])
    assert inspect(tmp_path, code=2)[-1].startswith(f"{tmp_path}/no/b.png: ")


def test_a_table_of_ids_is_a_manifest_if_they_name_images(inspect, tmp_path):
    (tmp_path / "a.csv").write_text("id,age,label\na,61,0\nb,47,1\nc,80,0\nd,33,1\n")
    assert "patients 4" in inspect(tmp_path / "a.csv")
    for seed, name in enumerate("abcd"):
        save_image(tmp_path / "images" / f"{name}.png", seed)
    assert "images 4" in inspect(tmp_path / "a.csv", "--set", "data.positive=0")


def test_a_table_of_patients(inspect, tmp_path):
    table = tmp_path / "patients.csv"
    table.write_text(
        "id,age,crp,ward,result\n1,30,,A,ill\n2,41,2.5,B,well\n3,30,NA,A,well\n4,70,9,A,ill\n"
    )
    assert "--set data.label=result" in inspect(table, code=2)[0]
    settings = ["data.label=result", "data.positive=ill", "data.site=ward"]
    assert {
        "patients 4",
        "missing cells 2 of 8",
        "duplicates 1 with the features of an earlier row",
        "A 1 2 3",
        "B 1 0 1",
        "age 0 30 35.5 70",
        "crp 2 2.5 5.75 9",
    } <= set(inspect(table, *(f"--set={setting}" for setting in settings)))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("the 0.1 -2 3\n, 1 2 3\n", {"words 2", "values of each 3"}),
        ("3 2\nthe 0.1 -2\na 1 2\nb 3 4\n", {"words 3", "values of each 2"}),
        ("Symptom;Prevalence (%)\nfever;37,4\ncough;50\n", {"symptoms 2", "fever 0.374"}),
        ("fever\ndry cough\nvitamin B 12\nDry-cough\n", {"phrases 4", "duplicates 1"}),
    ],
)
def test_the_files_of_the_symptoms_study(inspect, tmp_path, text, wanted):
    (tmp_path / "file").write_text(text)
    assert wanted <= set(inspect(tmp_path / "file"))


def test_the_kind_can_be_named(inspect, tmp_path):
    (tmp_path / "file").write_text("id,symptom\n1,fever\n2,cough\n")
    assert "--as names another kind" in inspect(tmp_path / "file", code=2)[-1]
    assert "last cough" in inspect(tmp_path / "file", "--as", "phrases")
    assert "no such file" in inspect(tmp_path / "absent", code=2)[0]


def test_real_data_has_its_published_counts(inspect):
    with np.load(real_data("pneumoniamnist.npz")) as arrays:
        lines = inspect(real_data("pneumoniamnist.npz"))
        for split in ["train", "val", "test"]:
            negative, positive = np.bincount(arrays[f"{split}_labels"].ravel())
            assert f"{split} {negative} {positive} {negative + positive}" in lines
        images = np.concatenate([arrays[f"{split}_images"] for split in ["train", "val", "test"]])
    copies = len(images) - len({image.tobytes() for image in images})
    assert re.search(rf"duplicates {copies};", "\n".join(lines))

    lines = inspect(real_data("covid_blood.csv"))
    with real_data("covid_blood.csv").open() as file:
        empty = sum(not row["PCR"] for row in csv.DictReader(file))
    assert "(none) 920 816 1736" in lines
    assert any(line.startswith(f"PCR {empty} ") for line in lines)


def test_a_table_of_three_classes(inspect, tmp_path):
    kinds, splits = ["viral", "normal", "bacterial"], ["train", "train", "val", "test"]
    rows = [f"{20 + 7 * row % 50},{kinds[row % 3]},{splits[row % 4]}\n" for row in range(12)]
    (tmp_path / "a.csv").write_text("age,label,split\n" + "".join(rows))
    lines = inspect(tmp_path / "a.csv")
    assert "fedbench run experiment" in lines[0]
    assert {"classes 3", "site normal bacterial viral all", "val 1 1 1 3"} <= set(lines)
    ordered = inspect(tmp_path / "a.csv", "--set", "data.classes=viral,normal,bacterial")
    assert "site viral normal bacterial all" in ordered


@pytest.mark.parametrize(
    ("header", "row", "settings", "start"),
    [
        ("path,age,label", "{odd},{row}.5,{odd}", [], "A table"),
        ("smoker,ward,diagnosis", "yes,A,{truth}", ["data.features=smoker"], "A table"),
        ("colour,diagnosis", "{truth},{truth}", [], "A table"),
        ("file,size,label", "{row}.png,{row}.5,{odd}", ["data.path_column=none"], "A table"),
        ("file,size,label", "{row}.png,{row}.5,{odd}", [], "0.png"),
        ("image,size,label", "scan{row},{row}.5,{odd}", [], "scan0"),
    ],
)
def test_a_manifest_whose_images_are_missing_is_not_a_table(
    inspect, tmp_path, header, row, settings, start
):
    rows = [row.format(row=at, odd=at % 2, truth=["no", "yes"][at % 2]) for at in range(12)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    options = [f"--set={setting}" for setting in settings]
    assert start in inspect(tmp_path / "a.csv", *options, code=0 if start == "A table" else 2)[0]


@pytest.mark.parametrize(
    ("header", "settings", "code", "start"),
    [
        ("magnesium,age,label", [], 0, "A table"),
        ("image_id,age,label", [], 0, "Images"),
        ("id,site,label", [], 0, "Images"),
        ("id,age,label", [], 2, "data.path_column=none"),
        ("id,age,label", ["--set=data.path_column=none"], 0, "A table"),
        ("id,age,label", ["--set=data.path_column=id"], 0, "Images"),
    ],
)
def test_numbers_name_nearby_images_only_if_their_heading_agrees(
    inspect, tmp_path, header, settings, code, start
):
    (tmp_path / "photos").mkdir()
    for at in range(12):
        Image.new("L", (8, 8), at).save(tmp_path / f"photos/{100 + at}.png")
    rows = [f"{100 + at},{at % 3},{at % 2}" for at in range(12)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    assert start in inspect(tmp_path / "a.csv", *settings, code=code)[0]


def test_a_setting_of_the_other_kind_is_refused(inspect, tmp_path):
    assert "data.missing is for a table" in inspect(tmp_path, "--set=data.missing=x", code=2)[0]
    (tmp_path / "a.csv").write_text("age,label\n1,0\n")
    options = ["--as", "patients", "--set=data.levels=class"]
    assert "data.levels is for images" in inspect(tmp_path / "a.csv", *options, code=2)[0]
