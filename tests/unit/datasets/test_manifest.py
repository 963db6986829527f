"""Manifests as spreadsheets and people write them."""

from collections import Counter

import pytest
from studies import real_data

CLEAN = """path,label,split,source,patient
x/a.png,1,train,north,7
"x/b, é.png",0,val,north,7
x/c.png,1,test,south,7
x/d.png,0,,south,
"""


@pytest.fixture
def manifest(put_images, tmp_path):
    put_images(tmp_path, "x/a.png", "x/b, é.png", "x/c.png", "x/d.png")

    def write(text, encoding="utf-8"):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        return tmp_path / "manifest.csv"

    return write


def separated_by(separator):
    return CLEAN.replace(",", separator).replace(f"b{separator} ", "b, ")


def test_every_column_is_read(reader, manifest):
    assert reader.scan(manifest(CLEAN)).samples == [
        ("x/a.png", 1, "train", "north", "7 at north", 0),
        ("x/b, é.png", 0, "val", "north", "7 at north", 0),
        ("x/c.png", 1, "test", "south", "7 at south", 2),
        ("x/d.png", 0, None, "south", "", 3),
    ]


VARIANTS = {
    "semicolons": "sep=;\n" + separated_by(";").replace(";1;", ";1,0;"),
    "tabs": separated_by("\t"),
    "spaces": separated_by(" , "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title and empty rows": "Images, by site\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "header": CLEAN.replace("path,label", "File Name,CLASS").replace("patient", "Patient_ID"),
    "repeated header": CLEAN.replace("x/c.png", CLEAN.splitlines()[0] + "\nx/c.png"),
    "index column": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
    "pandas floats": CLEAN.replace(",7", ",7.0").replace("south,\n", "south,NaN\n"),
    "letter case": CLEAN.replace("train,north", "Train,NORTH"),
    "full stop": CLEAN.replace("val,north", "val,north."),
    "words": CLEAN.replace(",1,", ",glaucoma,").replace(",0,", ",Normal,"),
    "booleans": CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",FALSE,"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(reader, manifest, variant):
    clean = reader.scan(manifest(CLEAN))
    other = reader.scan(manifest(VARIANTS[variant]))
    assert (other.samples, other.checksum) == (clean.samples, clean.checksum)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label", "grade", "--set data.label=grade\nLine 1 has: path, grade, split"),
        ("source", "label", 'columns 2 and 4 both go by the name "label"'),
        ("c.png,1", "c.png,NA", "an empty cell (line 4)"),
        ("x/c.png", "", "line 4, column 1 (path): the path is missing"),
        ("c.png", "gone.png", "line 4, column 1 (path): there is no file"),
        ("test", "fold 2", 'line 4, column 3 (split): the split is "fold 2"'),
        ("south,7", "south,east,7", "line 4, column 6: the row has more cells than the header"),
        ("south,7", 'south,"7', "line 4: a quotation mark is never closed"),
        (CLEAN, "path,label\n", "there are no rows below the header"),
    ],
)
def test_a_fault_is_named_with_its_line(reader, manifest, old, new, message):
    refusal = reader.refusal(manifest(CLEAN.replace(old, new)))
    assert "manifest.csv: " in refusal and message in refusal


def test_a_no_break_space_makes_no_other_class_source_or_patient(reader, manifest):
    spaced = (
        CLEAN.replace(",1,", ",very ill,")
        .replace(",0,", ",normal,")
        .replace("north,7", "north east,case 7")
    )
    clean = reader.scan(manifest(spaced))
    header, first, rest = spaced.split("\n", 2)
    other = reader.scan(manifest("\n".join([header, first.replace(" ", "\u00a0"), rest])))
    assert (other.samples, other.checksum) == (clean.samples, clean.checksum)


def test_the_advice_on_rs_row_names_works(reader, manifest):
    rows = '"1"\t"x/a.png"\t1\n"2"\t"x/c.png"\t0\n'
    refusal = reader.refusal(manifest('"path"\t"label"\n' + rows))
    assert "line 1: the header has 2 cells, but every row has 3" in refusal
    assert len(reader.scan(manifest('""\t"path"\t"label"\n' + rows)).samples) == 2


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 3)])
def test_another_encoding_is_refused_until_it_is_named(reader, manifest, encoding, line):
    clean = reader.scan(manifest(CLEAN))
    path = manifest(CLEAN, encoding)
    assert f"line {line} is not utf-8 text" in reader.refusal(path)
    assert f"--set data.encoding={encoding}" in reader.refusal(path)
    assert reader.given(encoding=encoding).scan(path) == clean


def test_a_folder_is_read_through_its_manifest(reader, manifest):
    path = manifest(CLEAN)
    assert reader.scan(path.parent) == reader.scan(path)


def test_prediction_needs_no_labels(reader, manifest, tmp_path):
    path = manifest(f"path\nx/d.png\n{tmp_path}/x/a.png\n")
    names = [sample.name for sample in reader.scan(path, labelled=False).samples]
    assert names == ["x/d.png", f"{tmp_path}/x/a.png"]


def test_real_fundus_manifest(reader):
    catalogue = reader.scan(real_data("fundus/manifest.csv"))
    counts = Counter((sample.source, sample.label) for sample in catalogue.samples)
    assert [counts[key] for key in sorted(counts)] == [309, 396, 199, 548]
    assert catalogue.channels == 3
