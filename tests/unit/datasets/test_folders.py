"""Class folders in the shapes that archives and people leave them."""

import itertools
import shutil
from collections import Counter

import pytest
from PIL import Image
from studies import real_data

CLEAN = "train/NORMAL/a.png train/PNEUMONIA/b.jpeg val/NORMAL/c.png test/PNEUMONIA/d.png"
PLACES = {"boston", "p7", "lyon", "x1", "x2"}


def test_splits_and_labels(reader, put_images, tmp_path):
    catalogue = reader.scan(put_images(tmp_path, *CLEAN.split()))
    assert catalogue.classes == ["NORMAL", "PNEUMONIA"]
    assert [sample.name for sample in catalogue.samples] == CLEAN.split()
    assert [sample.label for sample in catalogue.samples] == [0, 1, 0, 1]
    assert [sample.split for sample in catalogue.samples] == ["train", "train", "val", "test"]


@pytest.mark.parametrize(
    "names",
    [
        CLEAN,
        "Train/normal/a.PNG Train/Pneumonia/b.JPG Validation/NORMAL/c.png TEST/pneumonia/d.png",
        "training_set/NORMAL/a.png train/PNEUMONIA/b.jpg valid/NORMAL/c.png test/PNEUMONIA/x/d.png",
        "NORMAL/train/a.png PNEUMONIA/train/b.jpeg NORMAL/val/c.png PNEUMONIA/test/d.png",
        " ".join("archive/chest_xray/" + name for name in CLEAN.split()),
    ],
)
def test_spelling_and_place_leave_the_checksum_alone(reader, put_images, tmp_path, names):
    clean = reader.scan(put_images(tmp_path / "clean", *CLEAN.split()))
    assert reader.scan(put_images(tmp_path / "other", *names.split())).checksum == clean.checksum


def test_pixels_labels_and_splits_change_the_checksum(reader, put_images, tmp_path):
    layouts = [CLEAN, CLEAN.replace("val/NORMAL", "val/PNEUMONIA"), CLEAN.replace("val", "test")]
    layouts.append(CLEAN.replace("d.png", "d.jpg"))
    folders = [put_images(tmp_path / str(n), *names.split()) for n, names in enumerate(layouts)]
    assert len({reader.scan(folder).checksum for folder in folders}) == len(layouts)


def test_kaggles_archive_reads_as_the_clean_folder(reader, put_images, tmp_path):
    root = put_images(tmp_path / "chest_xray", *CLEAN.split())
    clean = reader.scan(root)
    put_images(root / "chest_xray", *CLEAN.split())
    put_images(root, "__MACOSX/chest_xray/train/NORMAL/a.png", ".ipynb_checkpoints/a.png")
    for stray in [".DS_Store", "train/NORMAL/._a.png", "train/NORMAL/Thumbs.db", "README.txt"]:
        (root / stray).write_text("stray")
    for other in reader.scan(root), reader.scan(tmp_path):
        assert other._replace(notes="") == clean._replace(notes="")
        assert (
            "1 .db, 1 .txt, 4 hidden" in other.notes and "nested copy of the data: 4" in other.notes
        )


@pytest.mark.parametrize(
    "classes",
    [
        ["NORMAL", "COVID"],
        ["non-COVID", "COVID"],
        ["healthy", "glaucoma"],
        ["no_tumour", "glioma", "Meningioma"],
        ["benign", "adenocarcinoma"],
        ["0", "2", "10"],
        ["notumor", "glioma"],
        ["normal", "non-covid pneumonia"],
        ["normal", "abnormal"],
        ["healthy", "normal tension glaucoma"],
        ["normal", "not normal"],
        ["normal", "benign"],
        ["GON-", "GON+"],
        ["NonDemented", "Demented"],
        ["no", "YES"],
        ["0_covid", "1_normal"],
        ["cat", "Dog", "emu"],
    ],
)
def test_the_class_without_disease_is_class_0(reader, put_images, tmp_path, classes):
    catalogue = reader.scan(put_images(tmp_path, *(f"{name}/a.png" for name in classes)))
    assert catalogue.classes == classes
    assert {sample.split for sample in catalogue.samples} == {None}
    assert all(sample.name == f"{classes[sample.label]}/a.png" for sample in catalogue.samples)


@pytest.mark.parametrize(
    "names", ["cat dog", "1 2", "healthy normal", "nodule mass", "non-melanoma nevi_atypical_large"]
)
def test_the_alphabet_never_decides_the_positive_class(reader, put_images, tmp_path, names):
    put_images(tmp_path, *(f"{name}/a.png" for name in names.split()))
    assert "--set data.positive" in reader.refusal(tmp_path).replace("'", "")
    for name in names.split():
        assert reader.given(positive=name).scan(tmp_path).classes[1] == name
    assert len(reader.advised(tmp_path).scan(tmp_path).classes) == 2


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_site_split_and_class_come_in_any_order(reader, put_images, tmp_path, order):
    levels = [["hospital_1", "Mayo Clinic"], ["train_dir", "seg_test"], ["NORMAL", "PNEUMONIA"]]
    places = list(itertools.product(*levels))
    put_images(
        tmp_path, *("/".join(place[at] for at in order) + "/images/a.png" for place in places)
    )
    catalogue = reader.scan(tmp_path)
    assert catalogue.classes == ["NORMAL", "PNEUMONIA"]
    assert len(catalogue.samples) == 8
    for name, label, split, source, *_ in catalogue.samples:
        assert catalogue.classes[label] in name and split in name and source in name.lower()
        assert source in ("hospital_1", "mayo clinic")


@pytest.mark.parametrize(
    ("pattern", "sources", "patients"),
    [("{0}/{1}/a.png", PLACES, {""}), ("all/{1}/{0}/a.png", {""}, PLACES)],
)
def test_levels_that_names_do_not_tell_are_asked_for(
    reader, put_images, tmp_path, pattern, sources, patients
):
    pairs = itertools.product(PLACES, ["NORMAL", "TB"])
    put_images(tmp_path, *(pattern.format(*pair) for pair in pairs))
    assert "--set data.levels=" in reader.refusal(tmp_path)
    catalogue = reader.advised(tmp_path).scan(tmp_path)
    assert catalogue.classes == ["NORMAL", "TB"]
    assert {sample.source for sample in catalogue.samples} == sources
    assert {sample.patient for sample in catalogue.samples} == patients


def test_one_site_whose_name_does_not_tell_is_no_class(reader, put_images, tmp_path):
    put_images(
        tmp_path, "site_a/no/1.png", "site_a/yes/1.png", "Charite/no/1.png", "Charite/yes/1.png"
    )
    assert "lies beside the sites' folders" in reader.refusal(tmp_path)
    assert reader.advised(tmp_path).scan(tmp_path).classes == ["no", "yes"]


def test_patients_are_read_from_the_names_of_folders_and_eyes(reader, put_images, tmp_path):
    names = "no/patient1/a.png no/patient1/b.png no/patient2/a.png yes/7_left.png yes/7_right.png"
    samples = reader.scan(put_images(tmp_path, *names.split())).samples
    assert [sample.group for sample in samples] == [0, 0, 2, 3, 3]


@pytest.mark.parametrize(
    "mask",
    [
        "{0}/{1}_mask.png",
        "{0}/{1}_mask_1.png",
        "{0}/{1}_GT.png",
        "masks/{0}/{1}.png",
        "{0}/lung masks/{1}.png",
        "{0}/labels/{1}.png",
    ],
)
def test_masks_are_left_out_and_counted(reader, put_images, tmp_path, mask):
    pairs = [(name, f"{name} ({n})") for name in ("benign", "malignant") for n in range(3)]
    clean = reader.scan(put_images(tmp_path, *("{}/{}.png".format(*pair) for pair in pairs)))
    masked = reader.scan(put_images(tmp_path, *(mask.format(*pair) for pair in pairs)))
    assert (masked.samples, masked.checksum) == (clean.samples, clean.checksum)
    assert "masks by their names: 6" in masked.notes


def test_no_class_or_file_vanishes(reader, put_images, tmp_path):
    put_images(tmp_path, "NORMAL/a.png", "NORMAL/b.png", "COVID/a.pgm", "TB/a.png", "FLU/a.png")
    (tmp_path / "NORMAL/b.png").rename(tmp_path / "NORMAL/IM0001")
    (tmp_path / "docs").mkdir()
    catalogue = reader.scan(tmp_path)
    assert (len(catalogue.classes), len(catalogue.samples)) == (4, 5)
    (tmp_path / "TB/a.png").unlink()
    assert "the folder TB has no image" in reader.refusal(tmp_path)
    (tmp_path / "TB/a.nii").write_bytes(bytes(400))
    assert len(reader.advised(tmp_path).scan(tmp_path).classes) == 3


def test_copies_in_other_bytes_share_a_group(reader, put_images, tmp_path):
    put_images(tmp_path, "no/1.png", "yes/1.png")
    for name, mode in [("2.bmp", "L"), ("3.png", "RGB"), ("4.tif", "L")]:
        Image.open(tmp_path / "yes/1.png").convert(mode).save(tmp_path / "yes" / name)
    assert [sample.group for sample in reader.scan(tmp_path).samples] == [0, 1, 1, 1, 1]


def test_copies_across_a_given_split_are_counted(reader, put_images, tmp_path):
    put_images(tmp_path, "train/no/1.png", "train/yes/1.png")
    put_images(tmp_path, "test/no/1.png")
    assert "also has for training: 1." in reader.scan(tmp_path).notes


def test_identical_images_share_a_group(reader, put_images, tmp_path):
    put_images(tmp_path, "no/1.png", "no/2.png", "yes/3.png")
    shutil.copy(tmp_path / "no/2.png", tmp_path / "yes/4.png")
    assert [sample.group for sample in reader.scan(tmp_path).samples] == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("", "images are in this folder"),
        ("NORMAL/a.png", 'the only class is "NORMAL"'),
        ("a.png b.png", "a.png is not in a class folder"),
        ("train/a/a.png train/b/a.png test/c.png", "test/c.png is not in a class folder"),
        ("train/a/a.png train/b/a.png extra/b/c.png", "extra/b/c.png lies beside"),
        ("train/a/a.png train/b/a.png test/bb/a.png", 'the class "bb" has only test images'),
    ],
)
def test_a_doubtful_layout_is_refused(reader, put_images, tmp_path, names, message):
    assert message in reader.refusal(put_images(tmp_path, *names.split()))


def test_missing_paths_and_bad_links_are_named(reader, put_images, tmp_path):
    assert "absent: no such file or folder" in reader.refusal(tmp_path / "absent")
    put_images(tmp_path, "a/1.png", "b/1.png")
    (tmp_path / "a/gone.png").symlink_to("nowhere.png")
    assert "lead nowhere: a/gone.png" in reader.refusal(tmp_path)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert "circular" in reader.refusal(tmp_path)


def test_unlabelled_images_are_found_at_any_depth(reader, put_images, tmp_path):
    put_images(tmp_path, "b.png", "a/c/d.jpg")
    samples = reader.scan(tmp_path, labelled=False).samples
    assert [(sample.name, sample.label) for sample in samples] == [("a/c/d.jpg", 0), ("b.png", 0)]


def test_real_x_rays_have_the_published_counts(reader):
    catalogue = reader.scan(real_data("chest_xray"))
    counts = Counter((sample.split, sample.label) for sample in catalogue.samples)
    assert list(counts.values()) == [1341, 3875, 8, 8, 234, 390]
    assert catalogue.channels == 1


def test_numbered_hospitals_are_not_the_classes(reader, put_images, tmp_path):
    put_images(
        tmp_path, *(f"{site}/{name}/a.png" for site in "123" for name in ("glioma", "normal"))
    )
    assert reader.advised(tmp_path).scan(tmp_path).classes == ["normal", "glioma"]


def test_the_advice_takes_the_level_with_most_folders_for_patients(reader, put_images, tmp_path):
    names = [
        f"{['benign/a', 'malignant/b'][n % 2]}/S{n}/{zoom}/a.png"
        for n in range(10)
        for zoom in ("40X", "100X")
    ]
    samples = reader.advised(put_images(tmp_path, *names)).scan(tmp_path).samples
    assert len({sample.group for sample in samples}) == 10


@pytest.mark.parametrize("extra", ["thumbnails", "@eaDir", "mask_images"])
def test_derived_images_are_left_out(reader, put_images, tmp_path, extra):
    put_images(tmp_path, "no/a.png", "yes/b.png", f"no/{extra}/a.png", f"yes/{extra}/b.png")
    assert [sample.name for sample in reader.scan(tmp_path).samples] == ["no/a.png", "yes/b.png"]


def test_a_files_name_may_start_with_its_patient(reader, put_images, tmp_path):
    put_images(tmp_path, "no/patient1_OD.png", "no/patient2_OD.png", "yes/patient1_OS.png")
    assert [sample.group for sample in reader.scan(tmp_path).samples] == [0, 1, 0]
