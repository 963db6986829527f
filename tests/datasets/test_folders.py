"""Class folders in the shapes that archives and people leave them."""

import shutil
from collections import Counter

import pytest
from studies import real_data

CLEAN = "train/NORMAL/a.png train/PNEUMONIA/b.jpeg val/NORMAL/c.png test/PNEUMONIA/d.png"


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
    assert reader.scan(root) == clean
    assert reader.scan(tmp_path) == clean


@pytest.mark.parametrize(
    "classes",
    [
        ["NORMAL", "COVID"],
        ["non-COVID", "COVID"],
        ["healthy", "glaucoma"],
        ["no_tumour", "glioma", "Meningioma"],
        ["benign", "adenocarcinoma"],
        ["0", "2", "10"],
        ["cat", "Dog"],
    ],
)
def test_the_class_without_disease_is_class_0(reader, put_images, tmp_path, classes):
    catalogue = reader.scan(put_images(tmp_path, *(f"{name}/a.png" for name in classes)))
    assert catalogue.classes == classes
    assert {sample.split for sample in catalogue.samples} == {None}
    assert all(sample.name == f"{classes[sample.label]}/a.png" for sample in catalogue.samples)


def test_identical_images_share_a_group(reader, put_images, tmp_path):
    put_images(tmp_path, "a/1.png", "a/2.png", "b/3.png")
    shutil.copy(tmp_path / "a/2.png", tmp_path / "b/4.png")
    assert [sample.group for sample in reader.scan(tmp_path).samples] == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("", "no JPEG or PNG images"),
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
    assert "a/gone.png: No such file" in reader.refusal(tmp_path)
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
