"""Formats, depths, bands and metadata, through models that change nothing or only enlarge."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from builder import Builder
from pictures import convert, decoded, doubled, identity, smooth
from reference import levels, noise


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
@pytest.mark.parametrize("bands", [1, 3, 4, 6])
def test_tiff_samples_pass_unchanged(flatout, dtype, bands):
    pixels = (
        noise(45, 67, bands) * 2000 - 3 if dtype == np.float32 else levels(45, 67, bands, dtype)
    )
    result, _ = flatout.run(identity(bands), pixels)
    assert result.dtype == dtype
    assert np.array_equal(result, pixels)
    with tifffile.TiffFile(flatout.folder / "out.tif") as file:
        assert not any(file.pages[0].extrasamples)


@pytest.mark.parametrize(
    "options",
    [
        {"bigtiff": True},
        {"byteorder": ">"},
        {"compression": "zlib", "rowsperstrip": 7},
        {"compression": "zlib", "tile": (16, 32)},
        {"planarconfig": "separate", "rowsperstrip": 7},
        {"planarconfig": "separate", "compression": "zlib", "rowsperstrip": 45},
        {"planarconfig": "separate", "tile": (32, 16)},
    ],
    ids=str,
)
@pytest.mark.parametrize("bands", [3, 6])
def test_every_tiff_layout_gives_the_same_pixels(flatout, options, bands):
    pixels = levels(45, 67, bands, np.uint16)
    stored = pixels.transpose(2, 0, 1) if "planarconfig" in options else pixels
    meaning = {"photometric": "rgb" if bands == 3 else "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(flatout.folder / "in.tif", stored, **{**meaning, **options})
    convert(flatout, "in.tif", "out.tif", bands)
    assert np.array_equal(flatout.read_tiff(), pixels)


@pytest.mark.parametrize("size", [(1, 1), (200, 1), (1, 200), (700, 900)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_keeps_every_level(flatout, size, dtype):
    pixels = levels(*size, 3, dtype)
    convert(flatout, flatout.tiff(pixels), "middle.png")
    if dtype == np.uint8:
        assert np.array_equal(decoded(flatout, "middle.png"), pixels)
    convert(flatout, "middle.png", "out.tif")
    assert np.array_equal(flatout.read_tiff(), pixels)


@pytest.mark.parametrize("options", [{}, {"progressive": True}])
def test_jpeg_is_read_as_decoded_and_written_at_high_quality(flatout, options):
    Image.fromarray(smooth(180, 270)).save(flatout.folder / "Größe 写真 [1].JPG", "JPEG", **options)
    source = decoded(flatout, "Größe 写真 [1].JPG").astype(int)
    convert(flatout, "Größe 写真 [1].JPG", "out.png")
    assert np.abs(decoded(flatout, "out.png") - source).max() <= 1
    convert(flatout, "out.png", "Größe [2].JPG")
    assert np.abs(decoded(flatout, "Größe [2].JPG") - source).mean() < 1


def test_the_content_decides_the_format_not_the_name(flatout):
    Image.fromarray(levels(9, 9)).save(flatout.folder / "really_png.jpg", "PNG")
    convert(flatout, "really_png.jpg", "out.tif")
    assert np.array_equal(flatout.read_tiff(), levels(9, 9))


def test_a_grey_image_stays_grey_through_a_colour_model(flatout):
    pixels = levels(45, 67, 1)
    assert np.array_equal(flatout.run(identity(3), pixels)[0], pixels)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bands", [2, 4])
@pytest.mark.parametrize("target", ["native:cpu", "ort:cpu"])
def test_alpha_goes_round_the_model(flatout, suffix, bands, target):
    pixels = levels(900, 400, bands) | 1
    Image.fromarray(pixels).save(flatout.folder / f"in.{suffix}")
    convert(flatout, f"in.{suffix}", f"out.{suffix}", 3, 2, "--on", target, "--tile", 170)
    assert Image.open(flatout.folder / f"out.{suffix}").mode == {2: "LA", 4: "RGBA"}[bands]
    assert np.array_equal(decoded(flatout, f"out.{suffix}"), doubled(pixels))


@pytest.mark.parametrize("source", ["png", "jpg", "tif"])
@pytest.mark.parametrize("destination", ["png", "jpg", "tif"])
def test_the_colour_profile_and_the_printed_size_survive(flatout, source, destination):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(levels(20, 30)).save(
        flatout.folder / f"in.{source}", icc_profile=profile, dpi=(300, 300)
    )
    convert(flatout, f"in.{source}", f"out.{destination}", 3, 2)
    info = Image.open(flatout.folder / f"out.{destination}").info
    assert info["icc_profile"] == profile
    assert info["dpi"] == pytest.approx((600, 600), abs=0.1)


def test_png_drops_only_the_tags_that_the_run_has_outdated(flatout):
    orientation_tag, artist_tag, across_tag, down_tag, unit_tag = 274, 315, 282, 283, 296
    exif, xmp = Image.Exif(), b'<rdf:Description tiff:Orientation="6"/>'
    exif.update({orientation_tag: 6, artist_tag: "An artist"})
    exif.update({across_tag: 300, down_tag: 300, unit_tag: 2})
    Image.fromarray(levels(45, 67)).save(flatout.folder / "in.jpg", exif=exif, xmp=xmp)
    convert(flatout, "in.jpg", "out.png", 3, 2)
    Image.open(flatout.folder / "out.png").verify()
    made = Image.open(flatout.folder / "out.png")
    assert (made.size, made.info["xmp"]) == ((90, 134), xmp.replace(b"6", b"1"))
    assert made.getexif()[artist_tag] == "An artist"
    assert made.getexif().get(orientation_tag, 1) == 1
    convert(flatout, "out.png", "again.tif")
    assert Image.open(flatout.folder / "again.tif").info["dpi"] == pytest.approx(
        (600, 600), abs=0.1
    )


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_a_turned_photo_comes_out_upright_with_its_other_tags(flatout, orientation):
    orientation_tag, artist_tag = 0x0112, 0x013B
    exif = Image.Exif()
    exif.update({orientation_tag: orientation, artist_tag: "An artist"})
    Image.fromarray(levels(45, 67)).save(flatout.folder / "in.jpg", exif=exif, subsampling=0)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(flatout.folder / "in.jpg")), int)
    convert(flatout, "in.jpg", "out.png")
    assert np.abs(decoded(flatout, "out.png") - upright).max() <= 1
    convert(flatout, "in.jpg", "out.jpg")
    kept = Image.open(flatout.folder / "out.jpg").getexif()
    assert (kept.get(orientation_tag, 1), kept[artist_tag]) == (1, "An artist")


@pytest.mark.parametrize("suffix", ["tif", "png", "webp"])
def test_exif_survives_a_round_through_another_format(flatout, suffix):
    model_tag, camera_tags, exposure_tag, place_tags, latitude_tag = 272, 34665, 33434, 34853, 2
    exif = Image.Exif()
    exif.update({model_tag: "A camera", camera_tags: {exposure_tag: 0.004}})
    exif[place_tags] = {latitude_tag: (48.0, 8.0, 15.5)}
    Image.fromarray(levels(45, 67)).save(flatout.folder / "in.jpg", exif=exif)
    convert(flatout, "in.jpg", f"middle.{suffix}")
    convert(flatout, f"middle.{suffix}", "out.jpg")
    kept = Image.open(flatout.folder / "out.jpg").getexif()
    assert kept[model_tag] == "A camera"
    assert float(kept.get_ifd(camera_tags)[exposure_tag]) == pytest.approx(0.004)
    assert kept.get_ifd(place_tags)[latitude_tag] == (48, 8, 15.5)


def test_float_to_png_is_scaled_and_the_clipping_is_reported(flatout):
    pixels = np.array([[[-0.5], [0], [0.25], [1], [4]]], np.float32)
    report = convert(flatout, flatout.tiff(pixels), "out.png", 1)
    assert decoded(flatout, "out.png").ravel().tolist() == [0, 0, 16384, 65535, 65535]
    assert report["clipped_fraction"] == pytest.approx(0.4)
    assert any("40%" in note for note in report["notes"])
    assert any("16 bits" in note for note in report["notes"])


def test_a_result_that_is_not_finite_is_reported(flatout):
    net = Builder()
    _, report = flatout.run(net.model(net.node("Log", net.node("Neg", "x"))), levels(4, 5) | 1)
    assert "the model gave NaN or infinity for 60 samples" in report["notes"]


@pytest.mark.parametrize(
    ("pixels", "name", "cause"),
    [
        (levels(4, 5, 1, np.int16), "out.png", "PNG cannot hold negative values"),
        (levels(4, 5, 6), "out.png", "PNG cannot hold 6 bands"),
        (levels(1, 70000), "out.jpg", "JPEG cannot hold 70000x1 pixels"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(flatout, pixels, name, cause):
    model = flatout.model(identity(pixels.shape[2]))
    assert f"{name}: {cause}" in flatout.refusal("run", model, flatout.tiff(pixels), name)


def test_colour_under_full_transparency_leaves_no_fringe(flatout):
    rows, columns = np.indices((45, 67))
    alpha = np.clip(900 - 50 * np.hypot(rows - 22, columns - 33), 0, 255).astype(np.uint8)
    pixels = np.where(alpha[..., None] > 0, [255, 0, 0], [0, 255, 0]).astype(np.uint8)
    Image.fromarray(np.dstack([pixels, alpha])).save(flatout.folder / "in.png")
    net = Builder()
    blur = net.node("AveragePool", net.resize("x", 2), kernel_shape=[7, 7], pads=[3] * 4)
    flatout.json("run", flatout.model(net.model(blur)), "in.png", "out.png")
    result = decoded(flatout, "out.png")
    assert np.array_equal(result[..., 3], doubled(alpha))
    assert (result[result[..., 3] > 0, :3] == [255, 0, 0]).all()


def test_a_palette_with_transparency_and_a_bilevel_image_are_expanded(flatout):
    palette = Image.fromarray(levels(45, 67, 1)[..., 0] % 4, "P")
    palette.putpalette(levels(1, 4).tobytes())
    palette.save(flatout.folder / "in.png", bits=2, transparency=bytes([0, 128, 255, 255]))
    convert(flatout, "in.png", "out.png")
    expected = np.asarray(Image.open(flatout.folder / "in.png").convert("RGBA"))
    result, shows = decoded(flatout, "out.png"), expected[..., 3] > 0
    assert np.array_equal(result[..., 3], expected[..., 3])
    assert np.array_equal(result[shows], expected[shows])
    Image.fromarray(shows).save(flatout.folder / "in.png")
    convert(flatout, "in.png", "out.png", 1)
    assert np.array_equal(decoded(flatout, "out.png")[..., 0], 255 * shows)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_a_region_of_any_kind_of_png_is_read_and_gains_no_resolution(flatout, mode):
    picture = Image.fromarray(levels(29, 37)).convert(mode)
    picture.save(flatout.folder / "in.png")
    bands = 1 if mode in ("1", "L", "LA") else 3
    convert(flatout, "in.png", "out.png", bands, 1, "--region", "3,5,20,11")
    made = Image.open(flatout.folder / "out.png")
    assert made.tobytes() == picture.crop((3, 5, 23, 16)).convert(made.mode).tobytes()
    assert "dpi" not in made.info


def test_an_interlaced_png(flatout):
    pixels = levels(45, 67)
    passes = zip((0, 0, 4, 0, 2, 0, 1), (0, 4, 0, 2, 0, 1, 0), (8, 8, 8, 4, 4, 2, 2), strict=True)
    rows = [row[x :: step // 2 if y else step] for y, x, step in passes for row in pixels[y::step]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 67, 45, 8, 2, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    framed = [(len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks]
    (flatout.folder / "in.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    convert(flatout, "in.png", "out.tif")
    assert np.array_equal(flatout.read_tiff(), pixels)


def test_a_dark_deep_image_is_not_stretched_and_white_may_be_zero(flatout):
    pixels = levels(45, 67, 1)
    assert np.array_equal(flatout.run(identity(1), pixels.astype(np.uint16))[0], pixels)
    convert(flatout, flatout.tiff(255 - pixels, photometric="miniswhite"), "out.tif", 1)
    assert np.array_equal(flatout.read_tiff(), pixels)


def test_a_fourth_band_is_not_alpha_unless_it_is_marked(flatout):
    command = ["run", flatout.model(identity()), flatout.tiff(levels(9, 9, 4)), "out.tif"]
    assert "in.tif: has 4 bands, but model.onnx takes 3 channels" in flatout.refusal(*command)


def test_inks_become_rgb(flatout):
    inks = np.zeros((16, 48, 4), np.uint8)
    inks[:, 16:32, 1:3] = inks[:, 32:, 3] = 255
    Image.frombytes("CMYK", (48, 16), inks.tobytes()).save(flatout.folder / "in.jpg", quality=100)
    assert "CMYK" in convert(flatout, "in.jpg", "out.png")["notes"][0]
    expected = [[255, 255, 255], [255, 0, 0], [0, 0, 0]]
    assert np.abs(decoded(flatout, "out.png")[8, 8::16].astype(int) - expected).max() < 64


@pytest.mark.parametrize(("suffix", "loss"), [("webp", 0), ("avif", 1.5), ("heic", 1.5)])
def test_the_newer_formats_are_written_and_read(flatout, suffix, loss):
    pixels = smooth(90, 134)
    convert(flatout, flatout.tiff(pixels), f"middle.{suffix}")
    convert(flatout, f"middle.{suffix}", "out.tif")
    assert np.abs(flatout.read_tiff() - pixels.astype(int)).mean() <= loss


def test_quality_sets_the_size(flatout):
    flatout.tiff(levels(45, 67))
    for quality in (30, 90):
        convert(flatout, "in.tif", f"{quality}.jpg", 3, 1, "--quality", quality)
    assert (
        2 * (flatout.folder / "30.jpg").stat().st_size < (flatout.folder / "90.jpg").stat().st_size
    )


def test_camera_raw_is_refused_by_name(flatout):
    model = flatout.model(identity())
    flatout.tiff(levels(9, 9), "photo.NEF")
    flatout.tiff(levels(9, 9), "photo.tif", extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    for name in ("photo.NEF", "photo.tif"):
        assert f"{name}: is a camera RAW file" in flatout.refusal("run", model, name, "out.tif")


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (levels(5, 16, 16), {"imagej": True, "truncate": True}, "has 5 pages"),
        (levels(5, 16, 16), {"volumetric": True, "tile": (16, 16)}, "has 5 pages"),
        (levels(16, 16), {"subfiletype": 1}, "starts with a thumbnail"),
        (levels(16, 16), {"photometric": "ycbcr", "subsampling": (1, 1)}, "photometric 6"),
        (noise(16, 16)[..., 0], {"photometric": "miniswhite"}, "photometric 0"),
        (noise(16, 16, 4), {"photometric": "rgb", "extrasamples": [1]}, "premultiplied alpha"),
        (np.zeros((16, 16)), {}, "64-bit float"),
    ],
)
def test_tiffs_that_would_be_misread_are_refused_by_kind(flatout, pixels, options, cause):
    tifffile.imwrite(flatout.folder / "in.tif", pixels, **options)
    message = flatout.refusal("run", flatout.model(identity()), "in.tif", "out.tif")
    assert message.startswith("flatout: in.tif: ")
    assert cause in message


def test_a_sparse_tiff_has_zeros_where_it_has_no_tile(flatout):
    tile = levels(16, 16)
    tifffile.imwrite(
        flatout.folder / "in.tif", iter([tile, None]), shape=(16, 32, 3), dtype="u1", tile=(16, 16)
    )
    convert(flatout, "in.tif", "out.tif")
    assert np.array_equal(flatout.read_tiff(), np.hstack([tile, 0 * tile]))


@pytest.mark.parametrize(
    ("mode", "compression"), [("YCbCr", "jpeg"), ("P", "tiff_lzw"), ("1", "group4")]
)
def test_coded_colour_in_a_tiff_is_decoded(flatout, mode, compression):
    Image.fromarray(levels(45, 67)).convert(mode).save(
        flatout.folder / "in.tif", compression=compression
    )
    expected = Image.open(flatout.folder / "in.tif").convert("L" if mode == "1" else "RGB")
    convert(flatout, "in.tif", "out.tif")
    assert np.abs(flatout.read_tiff() - np.atleast_3d(expected).astype(int)).max() <= 1


@pytest.mark.parametrize("orientation", range(2, 9))
def test_every_orientation_is_turned_upright_in_any_region(flatout, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    flatout.tiff(levels(150, 170), extratags=[(0x0112, "H", 1, orientation)])
    Image.fromarray(levels(150, 170)).save(flatout.folder / "in.png", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(flatout.folder / "in.png")))
    convert(flatout, "in.tif", "out.tif", 3, 1, "--region", "30,50,101,90")
    assert np.array_equal(flatout.read_tiff(), upright[50:140, 30:131])


def test_alpha_keeps_an_image_from_jpeg_only_if_something_shows_through(flatout):
    pixels = np.dstack([smooth(45, 67), np.full((45, 67), 255, np.uint8)])
    Image.fromarray(pixels).save(flatout.folder / "in.png")
    convert(flatout, "in.png", "out.jpg")
    assert np.abs(decoded(flatout, "out.jpg") - pixels[..., :3].astype(int)).mean() < 1.5
    pixels[44, 66, 3] = 254
    Image.fromarray(pixels).save(flatout.folder / "in.png")
    assert "transparency" in flatout.refusal("run", "model.onnx", "in.png", "out.jpg")
