"""DICOM against pydicom, on the files that come with it."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from pydicom.pixel_data_handlers.util import apply_modality_lut, apply_voi_lut, convert_color_space

FILES = Path(pydicom.__file__).parent / "data" / "test_files"


def in_bytes(data):
    """What pydicom's own rescale and window give, from black to white."""
    if data.SamplesPerPixel == 3:
        pixels = data.pixel_array
        if data.PhotometricInterpretation.startswith("YBR_FULL") and pydicom.__version__ < "3":
            pixels = convert_color_space(pixels, "YBR_FULL", "RGB")
        return pixels * 255.0 / (2**data.BitsStored - 1)
    values = apply_modality_lut(data.pixel_array, data).astype(float)
    if "VOILUTSequence" in data:
        levels = apply_voi_lut(data.pixel_array, data) / 65535
    elif "WindowWidth" in data:
        low, high = apply_voi_lut(np.array([-1e9, 1e9]), data)
        levels = (apply_voi_lut(values, data) - low) / (high - low)
    else:
        low, high = values.min(), values.max()
        if low >= 0:
            low, high = 0, min(2**bits - 1 for bits in range(8, 17, 2) if high < 2**bits)
        levels = (values - low) / (high - low)
    return 255 * (1 - levels if data.PhotometricInterpretation == "MONOCHROME1" else levels)


def expect_equal(reader, path, data, tolerance=1):
    wanted = Image.fromarray(np.round(in_bytes(data)).astype(np.uint8))
    wanted = np.asarray(wanted.resize((data.Rows, data.Rows), Image.BILINEAR))
    assert wanted.std() > 1
    assert_allclose(reader.pixels(path, data.Rows)[0].astype(int), wanted, atol=tolerance)


@pytest.mark.parametrize(
    "name",
    [
        "CT_small",
        "MR_small",
        "MR_small_implicit",
        "MR_small_bigendian",
        "MR_small_padded",
        "MR_small_RLE",
        "MR_small_jp2klossless",
        "JPEG2000",
        "693_J2KI",
        "image_dfl",
        "ExplVR_BigEnd",
        "SC_rgb_rle",
        "SC_rgb_rle_16bit",
        "SC_rgb_small_odd",
        "SC_ybr_full_422_uncompressed",
        "SC_rgb_dcmtk_+eb+cr",
        "SC_rgb_gdcm_KY",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_real_files(reader, name):
    expect_equal(reader, FILES / f"{name}.dcm", pydicom.dcmread(FILES / f"{name}.dcm"))


@pytest.mark.parametrize(
    ("name", "plain"),
    [("MR_small_jpeg_ls_lossless", "MR_small"), ("SC_rgb_jpeg_gdcm", "SC_rgb_rle")],
)
def test_lossless_syntaxes_that_pydicom_needs_a_plugin_for(reader, name, plain):
    expect_equal(reader, FILES / f"{name}.dcm", pydicom.dcmread(FILES / f"{plain}.dcm"))


def table_of_squares():
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [4096, 0, 16])
    item.add_new("LUTData", "US", [n * n >> 8 for n in range(4096)])
    return [item]


@pytest.mark.parametrize(
    "changes",
    [
        {"PhotometricInterpretation": "MONOCHROME1"},
        {"RescaleSlope": 0.01, "RescaleIntercept": -3, "WindowCenter": 4, "WindowWidth": 9},
        {"WindowCenter": [300, 900], "WindowWidth": [500, 90], "VOILUTFunction": "SIGMOID"},
        {"WindowCenter": 300, "WindowWidth": 20, "VOILUTFunction": "LINEAR_EXACT"},
        {"VOILUTSequence": table_of_squares(), "PhotometricInterpretation": "MONOCHROME1"},
    ],
)
def test_rescale_window_and_polarity(reader, tmp_path, changes):
    data = pydicom.dcmread(FILES / "MR_small.dcm")
    data.PixelRepresentation = 0
    for key, value in changes.items():
        setattr(data, key, value)
    data.save_as(tmp_path / "IM0001")
    expect_equal(reader, tmp_path / "IM0001", pydicom.dcmread(tmp_path / "IM0001"))


def test_patient_ids_group_the_images(reader, tmp_path):
    data = pydicom.dcmread(FILES / "MR_small.dcm")
    for number, (name, patient) in enumerate([("no/a", "7"), ("no/b", "8"), ("yes/a.dicom", "7")]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        data.PatientID, data.WindowCenter = patient, 500 + 50 * number
        data.save_as(tmp_path / name)
    assert [sample.group for sample in reader.scan(tmp_path).samples] == [0, 1, 0]
    assert [sample.group for sample in reader.given(patient="none").scan(tmp_path).samples] == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("MR_truncated", "damaged DICOM"),
        ("SC_rgb_rle_2frame", "several frames"),
        ("rtplan", "no image"),
    ],
)
def test_what_is_no_whole_single_image_is_refused(reader, name, reason):
    assert reason in reader.run(FILES / f"{name}.dcm", labelled=False, status=2)


def test_pixels_that_are_too_few_are_not_made_up(reader, tmp_path):
    data = pydicom.dcmread(FILES / "MR_small.dcm")
    data.PixelData = data.PixelData[:-200]
    data.save_as(tmp_path / "a.dcm")
    assert "cut short" in reader.run(tmp_path, labelled=False, status=2)


def test_a_folders_name_does_not_hide_the_patient_id(reader, tmp_path):
    data = pydicom.dcmread(FILES / "MR_small.dcm")
    for number, folder in enumerate(["train/no/case_1", "train/yes/case_2", "test/no/case_3"]):
        (tmp_path / folder).mkdir(parents=True)
        data.PatientID, data.WindowCenter = "AB"[number % 2], 500 + 50 * number
        data.save_as(tmp_path / folder / "a.dcm")
    assert "both training and test" in reader.refusal(tmp_path)
