"""Label files in the shapes that public data sets have them."""

from collections import Counter

import pytest

COUNT = 48


@pytest.fixture
def labels(put_images, tmp_path):
    """Writes a header, and each image's rows. The images are below the file, in two formats."""
    put_images(tmp_path, *(f"img/p{n}.{'png' if n % 3 else 'jpg'}" for n in range(COUNT)))

    def write(header, rows_of):
        (tmp_path / "labels.csv").write_text("\n".join([header, *map(rows_of, range(COUNT))]))
        return tmp_path / "labels.csv"

    return write


def counts(catalogue):
    labelled = Counter(sample.label for sample in catalogue.samples)
    return [(name, labelled[label]) for label, name in enumerate(catalogue.classes)]


def cycling(*values):
    return lambda n: f"p{n},{values[n % len(values)]}"


@pytest.mark.parametrize(
    ("header", "rows_of", "settings", "wanted"),
    [
        ("id_code,diagnosis", cycling(0, 1, 2), {}, [("0", 16), ("1", 16), ("2", 16)]),
        ("patientId,x,y,Target", cycling(",,0", "1,1,1"), {}, [("0", 24), ("1", 24)]),
        ("image,MEL,NV,UNK", cycling("0.0,1.0,0.0", "1,0,0"), {}, [("NV", 24), ("MEL", 24)]),
        (
            "image,A,B,male",
            cycling("0,1,1", "1,0,1"),
            {"label": "A,B", "positive": "A"},
            [("B", 24), ("A", 24)],
        ),
        (
            "Scan,Finding Labels",
            cycling("No Finding", "Mass"),
            {"path_column": "scan", "label": "Finding Labels"},
            [("No Finding", 24), ("Mass", 24)],
        ),
        (
            "Path,Edema,Fracture",
            cycling(",", "1.0,"),
            {"label": "Edema", "negative": '[""]'},
            [("(empty)", 24), ("1.0", 24)],
        ),
        (
            "path,label",
            cycling("", 1, 0, -1),
            {"negative": '[""]', "drop_labels": -1},
            [("0 or (empty)", 24), ("1", 12)],
        ),
        ("path,label", cycling(0, 1, 2), {"positive": "1,2"}, [("0", 16), ("1 or 2", 32)]),
        ("path,label", cycling(0, 1), {"positive": 0}, [("1", 24), ("0", 24)]),
        ("path,label", cycling("-", "+"), {}, [("-", 24), ("+", 24)]),
        ("path,label", cycling(0, 1, -1), {"classes": "*"}, [("-1", 16), ("0", 16), ("1", 16)]),
        (
            "path,label",
            cycling("No Finding", "Mass", "Edema", "Edema|Mass"),
            {"positive": "mass"},
            [("not mass", 24), ("mass", 24)],
        ),
        (
            "path,x,Target",
            lambda n: f"p{n},0,{n % 2}" + n % 2 * f"\nimg/p{n},5,1",
            {},
            [("0", 24), ("1", 24)],
        ),
        (
            "image,xmin,class",
            lambda n: f"p{n},0,Edema" + n % 2 * f"\np{n},5,Mass",
            {"positive": "Mass"},
            [("Edema", 24), ("Mass", 24)],
        ),
        (
            "path,label,remark",
            cycling("0,", '1,"twice, in May,\nand again, in June"'),
            {},
            [("0", 24), ("1", 24)],
        ),
    ],
)
def test_it_is_read(reader, labels, header, rows_of, settings, wanted):
    catalogue = reader.given(**settings).scan(labels(header, rows_of))
    assert counts(catalogue) == wanted
    assert len({sample.name for sample in catalogue.samples}) == len(catalogue.samples)


@pytest.mark.parametrize(
    ("header", "rows_of", "settings", "message"),
    [
        (
            "Scan,Finding Labels",
            cycling("No Finding", "Mass"),
            {},
            "Line 1 has: Scan, Finding Labels",
        ),
        ("path,diagnosis,target", cycling("nevus,0", "melanoma,1"), {}, "several columns"),
        (
            "path,label",
            lambda n: f"p{n},{'unknown' if n == 5 else n % 2}",
            {},
            '"unknown" (line 7)',
        ),
        (
            "path,label",
            lambda n: f"p{n},{'pnemonia' if n == 5 else ['normal', 'pneumonia'][n % 2]}",
            {},
            "line 7",
        ),
        ("path,label", cycling(-1.0, 1.0, 0.0), {}, '"-1.0" (line 2, line 5'),
        ("path,label", cycling(9, 1, 0), {}, "data.drop_labels=9"),
        ("path,label", cycling("maybe", "yes", "no"), {}, "data.drop_labels=maybe"),
        (
            "path,label",
            cycling(-1, 1, 0),
            {"positive": 1},
            "data.negative=0 --set data.drop_labels=-1",
        ),
        ("path,label", cycling("", 1), {}, """--set 'data.negative=[""]'"""),
        ("path,label", cycling("Mass", "Edema|Mass", "none"), {}, "joins several findings"),
        ("path,label", cycling("it's $(x)", '"`y`, z"'), {}, "which label is positive"),
        ("path,label,case_id", lambda n: f"p{n},{n % 2},{n // 3}", {}, "data.patient=case_id"),
        ("path,label,Fall", lambda n: f"p{n},{n // 4 % 2},{n // 4}", {}, "data.patient=Fall"),
        (
            "path,label,patient,split",
            lambda n: f"p{n},{n % 2},{n // 5},{['test', 'train'][n > 7]}",
            {},
            "data.allow_overlap",
        ),
    ],
)
def test_a_doubt_is_refused_with_settings_that_work(
    reader, labels, header, rows_of, settings, message
):
    path = labels(header, rows_of)
    assert message in reader.given(**settings).refusal(path)
    assert len(reader.given(**settings).advised(path).scan(path).classes) == 2


def test_an_image_under_two_labels_is_refused_with_both_lines(reader, labels):
    path = labels("path,x,label", lambda n: f"p{n},0,{n % 2}" + (n == 47) * "\np1,0,0")
    for one in reader, reader.given(positive=1):
        assert 'line 50, column 3 (label): "img/p1.png" has another label on line 3' in one.refusal(
            path
        )


def test_other_names_for_site_split_and_patient(reader, labels):
    header = "image,target,center,fold,patient_no,age"
    path = labels(
        header, lambda n: f"p{n},{n % 2},{n % 3},{['train', 'test'][n >= 36]},{n // 6},50"
    )
    catalogue = reader.scan(path)
    assert Counter(sample.split for sample in catalogue.samples) == {"train": 36, "test": 12}
    assert len({sample.source for sample in catalogue.samples}) == 3
    assert len({sample.group for sample in catalogue.samples}) == 24
    assert "Columns ignored: age." in catalogue.notes


def test_an_accepted_overlap_is_counted(reader, labels):
    path = labels(
        "path,label,patient,split", lambda n: f"p{n},{n % 2},{n // 5},{['test', 'train'][n > 7]}"
    )
    assert "both training and test: 1 " in reader.given(allow_overlap="true").scan(path).notes


def test_an_id_of_two_files_needs_the_folder(reader, labels, put_images, tmp_path):
    path = labels("id,label", cycling(0, 1))
    put_images(tmp_path, "masks/p2.png", "small/p1.png")
    refusal = reader.refusal(path)
    assert "may be img/p1.png or small/p1.png" in refusal and "p2" not in refusal
    assert len(reader.given(image_folder="img").scan(path).samples) == COUNT


def test_paths_that_start_above_the_manifest_name_their_patients(reader, put_images, tmp_path):
    names = [f"train/patient0{n // 2}/study1/view{n % 2}.jpg" for n in range(4)]
    put_images(tmp_path / "CheXpert", *names)
    rows = [f"CheXpert/{name},{n % 2}" for n, name in enumerate(names)]
    (tmp_path / "CheXpert/train.csv").write_text("\n".join(["Path,label", *rows]))
    samples = reader.scan(tmp_path / "CheXpert/train.csv").samples
    assert [sample.group for sample in samples] == [0, 0, 2, 2]


def test_a_finding_is_found_whatever_joins_it(reader, labels):
    for values in [
        ("None", "Mass", "Edema;Mass", '"Edema, Mass"'),
        ("[]", "['Mass']", "\"['Edema', 'Mass']\""),
    ]:
        table = labels("path,label", cycling(*values))
        assert counts(reader.given(positive="Mass").scan(table))[0][1] == COUNT // len(values)
        assert "is in no label" in reader.given(positive="Mass,Edma").refusal(table)


def test_an_empty_cell_can_be_positive(reader, labels):
    table = labels("path,label", cycling("", 1, 1))
    assert counts(reader.given(positive='[""]', negative=1).scan(table)) == [
        ("1", 32),
        ("(empty)", 16),
    ]


@pytest.mark.parametrize(
    "pair", [("survivor", "non-survivor"), ("cured", "not cured"), ("benign", "non-tumor")]
)
def test_a_negation_does_not_always_tell(reader, labels, pair):
    assert "which label is positive" in reader.refusal(labels("path,label", cycling(*pair)))


@pytest.mark.parametrize("pair", [("nein", "ja"), ("Négatif", "Positif")])
def test_no_and_yes_in_other_languages(reader, labels, pair):
    assert reader.scan(labels("path,label", cycling(*pair))).classes == list(pair)


def test_pending_alone_is_not_the_negative_class(reader, labels):
    assert "Pending" in reader.given(positive="Detected").refusal(
        labels("path,label", cycling("Detected", "Pending"))
    )


@pytest.mark.parametrize(("sites", "first"), [(("torso", "scalp"), 0), (("north", "south"), 52000)])
def test_an_id_at_two_sites_is_asked_about(reader, labels, sites, first):
    def row(n):
        return f"p{n},{n % 2},{first + n % 24},{sites[n // 24]},{['train', 'test'][n // 24]}"

    table = labels("path,label,patient,site,split", row)
    assert "data.patient_ids=shared" in reader.refusal(table)
    assert "both training and test" in reader.advised(table).refusal(table)
    assert (
        len({each.group for each in reader.given(patient_ids="per_site").scan(table).samples})
        == COUNT
    )


def test_leading_zeros_do_not_hide_a_patient(reader, labels):
    table = labels(
        "path,label,patient,split",
        lambda n: f"p{n},{n % 2}," + (f"{n:05},train" if n else "47,test"),
    )
    assert "both training and test" in reader.refusal(table)
