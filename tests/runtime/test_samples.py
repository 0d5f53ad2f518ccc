"""Samples as people have them. A model that compares its input with a constant shows what the converter read."""

import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from harness import noise, onnx_model

PRODUCT = onnx_model("(float[1,3,8,8] x) => (float[1,5,8,8] y) { y = Conv(x, w) }", w=noise(5, 3, 1, 1))
RAW = ["--mean", 0, "--std", 1]


def distance_from(ferry, pixels, file):
    """The largest difference of what is read from the file, over the largest of `pixels`: [height, width, channels]."""
    shape = ",".join(map(str, pixels.shape))
    ends = f"(float[1,{shape}] x) => (float[1,{shape}] y)"
    expected = onnx_model(f"{ends} {{ none = Mul(x, zero)  y = Add(none, k) }}", zero=0.0, k=np.float32(pixels))
    identity = onnx_model(f"{ends} {{ y = Identity(x) }}")
    paths = map(ferry.path_of, (expected, identity))
    done = ferry.cli("verify", *paths, "--data", file, *RAW, "--max-error", 1, "--json")
    return json.loads(done.stdout)["outputs"][0]["error"]


def photo(width, height):
    patches = noise(5, 6, 3, low=30, high=220).astype(np.uint8)
    return Image.fromarray(patches).resize((width, height), Image.BICUBIC)


@pytest.mark.parametrize(("orientation", "suffix"), [*((code, "jpg") for code in range(1, 9)), (6, "png")])
def test_a_photo_is_turned_upright(ferry, tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = tmp_path / f"photo.{suffix}"
    photo(160, 121).save(file, exif=exif, quality=95)
    expected = ImageOps.exif_transpose(Image.open(file)).resize((10, 14), Image.BILINEAR)
    assert distance_from(ferry, np.array(expected), file) < 0.02


@pytest.mark.parametrize("layout", [{"subsampling": 0}, {"subsampling": 2, "restart_marker_blocks": 3}])
def test_a_progressive_jpeg_has_the_pixels_of_a_baseline_one(ferry, tmp_path, layout):
    grainy = Image.fromarray(np.array(photo(90, 61)) + noise(61, 90, 3, dtype="uint8", low=0, high=20))
    file = tmp_path / "photo.jpg"
    grainy.save(file, quality=95, **layout)
    expected = np.array(Image.open(file).resize((40, 30), Image.BILINEAR))
    baseline = distance_from(ferry, expected, file)
    grainy.save(file, quality=95, progressive=True, **layout)
    assert distance_from(ferry, expected, file) == baseline

    file.write_bytes(file.read_bytes()[:-500])
    assert "photo.jpg" in ferry.refuse(PRODUCT, "tflite", "--verify", "--data", file, *RAW, status=2)


def test_a_deep_png_keeps_its_low_bits(ferry, tmp_path):
    depths = noise(6, 7, dtype="uint16", low=0, high=200)
    Image.fromarray(depths).save(tmp_path / "depth.png")
    assert distance_from(ferry, depths[..., None] / 257, tmp_path / "depth.png") < 1e-6


def png_with_every_filter(pixels):
    """Pillow chooses its own filters, and writes no colours of 16 bits."""
    height, width, channels = pixels.shape
    rows = pixels.astype(pixels.dtype.newbyteorder(">")).view("uint8").astype(int)
    padded = np.pad(rows, [(1, 0), (1, 0), (0, 0)])
    left, above, corner = neighbours = np.stack([padded[1:, :-1], padded[:-1, 1:], padded[:-1, :-1]])
    paeth = np.choose(abs(left + above - corner - neighbours).argmin(0), neighbours)
    stored = np.uint8((rows - np.stack([0 * rows, left, above, (left + above) // 2, paeth])) % 256)
    data = zlib.compress(b"".join(bytes([row % 5]) + stored[row % 5, row].tobytes() for row in range(height)))
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, 2 if channels == 3 else 6)
    chunks = [b"IHDR" + header, b"IDAT" + data[:99], b"IDAT" + data[99:], b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("uint16", 4)])
def test_a_large_png_shrinks_as_in_pillow(ferry, tmp_path, dtype, channels):
    top = np.iinfo(dtype).max
    pixels = noise(31, 40, channels, dtype=dtype, low=0, high=top)
    file = tmp_path / "large.png"
    file.write_bytes(png_with_every_filter(pixels))
    planes = [Image.fromarray(np.float32(pixels[..., index] / top * 255)) for index in range(3)]
    expected = np.stack([plane.resize((9, 7), Image.BILINEAR) for plane in planes], -1)
    assert distance_from(ferry, expected, file) < 1e-5

    file.write_bytes(png_with_every_filter(pixels)[:-500])
    assert "large.png" in ferry.refuse(PRODUCT, "tflite", "--verify", "--data", file, *RAW, status=2)


def test_subfolders_are_read_and_other_files_are_named(ferry, tmp_path):
    for name in ["cats/1.jpg", "cats/old/2.PNG", "dogs/3.jpeg", "dogs/4.webp", ".thumbnails/1.png"]:
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        photo(9, 9).save(tmp_path / "photos" / name)
    (tmp_path / "photos/dogs/all").symlink_to(tmp_path / "photos")
    flags = ["--quantize", "int8", "--calibration", tmp_path / "photos", *RAW]
    done = ferry.cli("convert", ferry.path_of(PRODUCT), "-o", tmp_path / "result.tflite", *flags)
    assert "3 samples from 3 files; skipped dogs/4.webp\n" in done.stdout


@pytest.mark.parametrize("workers", [1, 2])
def test_a_nan_is_named(ferry, tmp_path, workers):
    samples = noise(6, 3, 8, 8)
    samples[1, 2, 3, 4] = np.nan
    np.save(tmp_path / "bad.npy", samples)
    flags = ["--quantize", "int8", "--calibration", tmp_path / "bad.npy", "--workers", workers]
    assert "bad.npy: its sample 1 has a NaN at [0,2,3,4] of input x" in ferry.refuse(
        PRODUCT, "tflite", *flags, status=2
    )


def test_a_model_that_looks_for_nans_is_calibrated_with_them(ferry, tmp_path):
    graph = "(float[1,4] x) => (float[1,4] y) { gaps = IsNaN(x)  whole = Where(gaps, zero, x)  y = MatMul(whole, w) }"
    feed = {"x": np.float32([[1, np.nan, -1, 0.5]])}
    np.savez(tmp_path / "x.npz", **feed)
    flags = ["--quantize", "int8", "--calibration", tmp_path / "x.npz"]
    ferry.check(onnx_model(graph, zero=0.0, w=noise(4, 4)), "onnx", *flags, inputs=feed, tolerance=0.03)


def test_mistakes_are_reported_before_calibration_starts(ferry, tmp_path):
    """Calibration would stop at the NaN."""
    np.save(tmp_path / "x.npy", np.full((1, 3, 8, 8), np.nan, "float32"))
    (tmp_path / "latin.txt").write_bytes("tea\ncafé\n".encode("latin-1"))
    (tmp_path / "few.txt").write_text("a\nb\n")
    flags = ["--quantize", "int8", "--calibration", tmp_path / "x.npy"]
    for mistake, words in [
        (["--labels", tmp_path / "latin.txt"], "latin.txt has another encoding in line 2"),
        (["--labels", tmp_path / "few.txt"], "has 2 lines"),
        (["--verify", "--data", tmp_path / "few.txt"], "few.txt"),
        (["--max-error=-1"], "0 or more"),
    ]:
        assert words in ferry.refuse(PRODUCT, "tflite", *flags, *mistake, status=2)
    assert "cannot write" in ferry.cli("convert", ferry.path_of(PRODUCT), "-o", tmp_path / "no/m.tflite", *flags).stderr
