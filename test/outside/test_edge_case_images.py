"""Image files with unusual sizes, formats and content, through every method."""

import io
import json
import resource
import struct
import zlib

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps
import PIL.TiffImagePlugin
import pytest
from bags import read_bag
from executables import read_image, run_sightline, run_unchecked

METHODS = ["horizon learned", "horizon gmm", "complexity elements", "complexity texture", "scene learned", "scene mfmk"]
INVALID_IMAGES = ["black", "white", "noise", "dot", "row", "column"]
EQUIVALENT_IMAGES = ["alpha", "exif"]


@pytest.fixture(scope="module")
def image_directory(sea_sequence, tmp_path_factory):
    directory = tmp_path_factory.mktemp("edge_cases")
    sea_image = PIL.Image.open(sea_sequence / "images/00000.png")
    exif = PIL.Image.Exif()
    gray = np.asarray(sea_image.convert("L"))
    exif[0x0112] = 6
    sea_image.rotate(90, expand=True).save(directory / "exif.png", exif=exif)
    sea_image.resize((7680, 4320)).save(directory / "huge.jpg")
    for name, image in {
        "plain": sea_image,
        "alpha": PIL.Image.fromarray(np.dstack([sea_image, gray])),
        "sixteen": PIL.Image.fromarray(gray * np.uint16(16)),
        "portrait": sea_image.crop((150, 0, 250, 300)),
        "upside_down": sea_image.rotate(180),
        "black": PIL.Image.new("RGB", (640, 480)),
        "white": PIL.Image.new("RGB", (640, 480), "white"),
        "noise": PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)),
        "dot": sea_image.resize((1, 1)),
        "row": sea_image.resize((5000, 1)),
        "column": sea_image.resize((1, 5000)),
    }.items():
        image.save(directory / f"{name}.png")
    return directory


def find_null_keys(tree, key=""):
    """Returns the keys whose value is null, which is how NaN is serialized."""
    if isinstance(tree, dict | list):
        items = tree.items() if isinstance(tree, dict) else ((key, item) for item in tree)
        return {null_key for key, item in items for null_key in find_null_keys(item, key)}
    return {key} if tree is None else set()


@pytest.mark.parametrize("task_and_method", METHODS)
def test_edge_case_images_give_no_nan_and_no_confident_wrong_result(image_directory, tmp_path, task_and_method):
    task, method = task_and_method.split()
    run_sightline(task, image_directory, "--method", method, "--out", tmp_path, "--fps", 0.01)
    lines = {line["name"][:-4]: line for line in map(json.loads, (tmp_path / "frames.jsonl").read_text().splitlines())}
    nullable_keys = {
        "horizon",
        "elements",
        "color",
        "roll_deg",
        "pitch_deg",
        "bearing_deg",
        "bearing_sigma_deg",
        "range_m",
        "range_sigma_m",
    }
    nullable_keys |= {"attitude_sigma_deg", "scan", "size_m", "position_m", "position_covariance"}
    nullable_keys |= {"velocity_m_s", "velocity_covariance", "cpa_m", "tcpa_s"}
    assert len(lines) == 13
    assert find_null_keys(lines) <= nullable_keys
    if task == "complexity":
        results = {name: line["complexity"] for name, line in lines.items()}
        assert [(results[name]["level"], results[name]["confidence"]) for name in INVALID_IMAGES] == [(3, 0)] * len(
            INVALID_IMAGES
        )
        assert all(results[name] == results["plain"] for name in EQUIVALENT_IMAGES)
        return
    masks = {name: read_image(tmp_path / ("masks" if task == "horizon" else "floor") / f"{name}.png") for name in lines}
    assert all((masks[name] == 255).all() for name in INVALID_IMAGES)
    assert masks["huge"].shape == (4320, 7680)
    assert all(np.array_equal(masks[name], masks["plain"]) for name in EQUIVALENT_IMAGES)
    if task_and_method == "horizon learned":
        water = masks["plain"] == 1
        for name, ground_truth in [("huge", water), ("sixteen", water), ("portrait", water[:, 150:250])]:
            actual = np.asarray(PIL.Image.fromarray(masks[name]).resize(ground_truth.shape[::-1], PIL.Image.NEAREST))
            assert ((actual == 1) == ground_truth).mean() > 0.95, name
        is_wrong = ((masks["upside_down"] == 1) != water[::-1, ::-1]).mean() > 0.05
        assert not is_wrong or (lines["upside_down"]["confidence"] < 0.3 and lines["upside_down"]["horizon"] is None)


def test_oversized_and_truncated_images_are_rejected(image_directory, tmp_path):
    def make_png_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header_chunk = make_png_chunk(b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    (tmp_path / "oversized.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header_chunk + make_png_chunk(b"IDAT"))
    jpeg_bytes = (image_directory / "huge.jpg").read_bytes()
    (tmp_path / "truncated.jpg").write_bytes(jpeg_bytes[: len(jpeg_bytes) // 2])
    (tmp_path / "no_end_marker.jpg").write_bytes(jpeg_bytes[:-2])
    (tmp_path / "padded.jpg").write_bytes(jpeg_bytes + b"\xff\xda" + bytes(99))
    process = run_unchecked("horizon", tmp_path, "--method", "gmm")
    assert "oversized.png: the image is 60000x60000, which exceeds the limit" in process.stderr
    assert "truncated.jpg: the JPEG data ends" in process.stderr
    assert process.returncode == 1
    assert process.stdout.count("\n") == 2, process.stderr


def encode_subsampled_tiff(image):
    """Returns a TIFF whose only strip is a 4:2:0 JPEG, which Pillow reads but cannot write."""
    jpeg = io.BytesIO()
    image.save(jpeg, "jpeg", subsampling="4:2:0")
    directory = PIL.TiffImagePlugin.ImageFileDirectory_v2()
    for name, value in {
        "ImageWidth": image.width,
        "ImageLength": image.height,
        "BitsPerSample": (8, 8, 8),
        "Compression": 7,
        "PhotometricInterpretation": 6,
        "StripOffsets": 0,
        "SamplesPerPixel": 3,
        "RowsPerStrip": image.height,
        "StripByteCounts": jpeg.tell(),
    }.items():
        directory[PIL.ExifTags.Base[name]] = value
    file = io.BytesIO()
    directory.save(file)
    return file.getvalue() + jpeg.getvalue()


def test_file_variants_are_decoded_as_pillow_decodes_them(sea_sequence, tmp_path):
    rgb = PIL.Image.open(sea_sequence / "images/00000.png").crop((0, 0, 397, 299))
    levels = np.asarray(PIL.ImageOps.autocontrast(rgb.convert("L")))
    gray = PIL.Image.fromarray(levels)
    rotation = PIL.Image.Exif()
    rotation[0x0112] = 6
    variants = {
        "palette.tif": (rgb.quantize(200), {}),
        "palette_lzw.tif": (rgb.quantize(16), {"compression": "tiff_lzw"}),
        "palette_rotated.tif": (rgb.quantize(200), {"exif": rotation}),
        "palette.bmp": (rgb.quantize(200), {}),
        "ycbcr.tif": (rgb.convert("YCbCr"), {"compression": "tiff_lzw"}),
        "ycbcr_jpeg.tif": (rgb.convert("YCbCr"), {"compression": "jpeg"}),
        "rgb_jpeg.tif": (rgb, {"compression": "jpeg"}),
        "float.tif": (gray.convert("F"), {}),
        "int32.tif": (gray.convert("I"), {"compression": "tiff_adobe_deflate"}),
        "gray_alpha.tif": (gray.convert("LA"), {}),
        "binary.tif": (gray.convert("1"), {}),
        "binary_fax.tif": (gray.convert("1"), {"compression": "group4"}),
        "big.tif": (rgb, {"big_tiff": True}),
        "cmyk.tif": (rgb.convert("CMYK"), {}),
        "cmyk.jpg": (rgb.convert("CMYK"), {}),
        "progressive.jpg": (rgb, {"progressive": True}),
        "rotated.jpg": (rgb, {"exif": rotation}),
    }
    for name, (image, options) in variants.items():
        image.save(tmp_path / name, **options)
    (tmp_path / "ycbcr_420.tif").write_bytes(encode_subsampled_tiff(rgb))
    for name in [*variants, "ycbcr_420.tif"]:
        with (tmp_path / name).open("rb") as file:
            expected = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(file)).convert("RGB"), int)
        # The second conversion reads the first bag, so a rotation must be in the stored pixels by then.
        run_sightline("convert", tmp_path / name, "--out", tmp_path / f"{name}_kept")
        run_sightline("convert", tmp_path / f"{name}_kept", "--pictures", "raw", "--out", tmp_path / f"{name}_raw")
        (message,) = read_bag(tmp_path / f"{name}_raw")["/image"]
        assert np.abs(message.data.reshape(message.height, message.width, 3) - expected).mean() < 1, name


@pytest.mark.parametrize("task", ["scene", "horizon"])
def test_8k_overlays_are_written_within_1_gib_of_address_space(image_directory, tmp_path, task):
    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    (tmp_path / "input").mkdir()
    for index in range(5):
        (tmp_path / f"input/{index}.jpg").write_bytes((image_directory / "huge.jpg").read_bytes())
    arguments = [task, tmp_path / "input", "--out", tmp_path / "output", "--overlays", "--threads", 4]
    process = run_unchecked(*arguments, preexec_fn=limit_address_space)
    assert process.returncode == 0, process.stderr
    assert PIL.Image.open(tmp_path / "output/overlays/4.png").size == (7680, 4320)
