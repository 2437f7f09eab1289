"""TIFF beyond one plain image: georeferencing, pages, pyramids, OME and slides."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from builder import Builder
from pictures import convert, decoded, doubled, identity, smooth
from reference import levels, noise

SCALE, TIE_POINT, KEYS, NODATA = 33550, 33922, 34735, 42113


def geo_tags(nodata, is_point=False):
    keys = (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 2 if is_point else 1, 3072, 0, 1, 32633)
    return [
        (SCALE, "d", 3, (10, 10, 0)),
        (TIE_POINT, "d", 6, (0, 0, 0, 500000, 4650000, 0)),
        (KEYS, "H", len(keys), keys),
        (NODATA, "s", 0, nodata),
    ]


def tags_of(flatout, name="out.tif"):
    with tifffile.TiffFile(flatout.folder / name) as file:
        return {tag.code: tag.value for tag in file.pages[0].tags}


def ground_of_first_pixel(tags):
    column, row, _, east, north, _ = tags[TIE_POINT]
    return east - column * tags[SCALE][0], north + row * tags[SCALE][1]


@pytest.mark.parametrize(("is_point", "shift"), [(False, 0), (True, 2.5)])
def test_a_map_stays_in_its_place(flatout, is_point, shift):
    pixels = levels(45, 67, 1, np.uint16) // 2
    pixels[8:16, 8:16] = 65535
    flatout.tiff(pixels, extratags=geo_tags("65535", is_point))
    convert(flatout, "in.tif", "out.tif", 1, 2)
    tags = tags_of(flatout)
    assert (tags[SCALE], tags[NODATA]) == ((5, 5, 0), "65535")
    assert tags[KEYS] == tags_of(flatout, "in.tif")[KEYS]
    assert ground_of_first_pixel(tags) == (500000 - shift, 4650000 + shift)
    assert np.array_equal(flatout.read_tiff(), doubled(pixels))
    convert(flatout, "in.tif", "out.tif", 1, 1, "--region", "3,5,20,10")
    assert ground_of_first_pixel(tags_of(flatout)) == (500030, 4649950)
    assert "georeferencing" in convert(flatout, "in.tif", "out.png", 1)["notes"][0]


@pytest.mark.parametrize("nodata", ["nan", "-9999"])
def test_missing_data_stays_missing_and_does_not_spread(flatout, nodata):
    pixels = np.full((45, 67, 1), 3, np.float32)
    pixels[8:16, 8:16] = float(nodata)
    net = Builder()
    blur = net.model(
        net.node("AveragePool", "x", kernel_shape=[5, 5], pads=[2] * 4), (1, 1, "h", "w")
    )
    flatout.json(
        "run", flatout.model(blur), flatout.tiff(pixels, extratags=geo_tags(nodata)), "out.tif"
    )
    assert np.allclose(flatout.read_tiff(), pixels, equal_nan=True)


def test_each_page_is_run(flatout):
    pages = levels(3, 45, 67)
    tifffile.imwrite(flatout.folder / "in.tif", pages, photometric="minisblack")
    assert convert(flatout, "in.tif", "out.tif", 1)["pages"] == 3
    with tifffile.TiffFile(flatout.folder / "out.tif") as file:
        assert np.array_equal([page.asarray() for page in file.pages], pages)
    assert "3 pages" in flatout.refusal("run", "model.onnx", "in.tif", "out.png")


@pytest.mark.parametrize("compression", ["none", "deflate", "lzw", "zstd", "jpeg"])
@pytest.mark.parametrize("layout", [[], ["--tiled"]])
def test_compressed_and_tiled_output(flatout, compression, layout):
    pixels = smooth(300, 523)
    convert(
        flatout, flatout.tiff(pixels), "middle.tif", 3, 1, "--compression", compression, *layout
    )
    with tifffile.TiffFile(flatout.folder / "middle.tif") as file:
        assert file.pages[0].is_tiled == bool(layout)
        assert compression.upper() in file.pages[0].compression.name
    convert(flatout, "middle.tif", "out.tif")
    assert np.abs(flatout.read_tiff() - pixels.astype(int)).max() <= (compression == "jpeg") * 6


@pytest.mark.parametrize("name", ["middle.tif", "middle.ome.tif"])
def test_a_pyramid_is_written_and_its_levels_are_read(flatout, name):
    pixels = noise(600, 1000)
    convert(flatout, flatout.tiff(pixels), name, 3, 1, "--pyramid")
    with tifffile.TiffFile(flatout.folder / name) as file:
        (series,) = file.series
        assert [level.shape[1] for level in series.levels] == [1000, 500, 250]
    assert convert(flatout, name, "out.tif")["pages"] == 1
    assert np.allclose(flatout.read_tiff(), pixels, atol=1e-5)
    convert(flatout, name, "out.tif", 3, 1, "--level", 1, "--region", "200x40+250+251")
    half = pixels.reshape(300, 2, 500, 2, 3).mean((1, 3))
    assert np.allclose(flatout.read_tiff(), half[251:291, 250:450], atol=1e-5)
    assert "has 3 levels" in flatout.refusal("run", "model.onnx", name, "out.tif", "--level", 3)


def test_an_ome_stack_keeps_its_axes_names_and_pixel_size(flatout):
    stack = levels(6, 40, 50, np.uint16).reshape(2, 3, 40, 50)
    described = {"axes": "ZCYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    described["Channel"] = {"Name": ["DAPI", "<GFP>", "Cy5"]}
    with tifffile.TiffWriter(flatout.folder / "in.ome.tif") as file:
        file.write(stack, photometric="minisblack", subifds=1, metadata=described)
        file.write(stack[..., ::2, ::2], photometric="minisblack", subfiletype=1)
    convert(flatout, "in.ome.tif", "out.ome.tif", 1, 2)
    with tifffile.TiffFile(flatout.folder / "out.ome.tif") as file:
        assert np.array_equal(file.asarray(), stack.repeat(2, 2).repeat(2, 3))
        found = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert found["PhysicalSizeX"] == 0.25
    assert [channel["Name"] for channel in found["Channel"]] == ["DAPI", "<GFP>", "Cy5"]


def test_an_ome_stack_with_negative_sizes_is_plain_pages(flatout):
    sizes = 'DimensionOrder="XYZCT" SizeX="5" SizeY="4" SizeC="3" SizeZ="-1" SizeT="-1"'
    text = f"<OME><Image><Pixels {sizes}/></Image></OME>"
    options = {"photometric": "minisblack", "description": text, "metadata": None}
    tifffile.imwrite(flatout.folder / "in.tif", levels(3, 4, 5), **options)
    assert convert(flatout, "in.tif", "out.tif", 3)["pages"] == 3


@pytest.mark.parametrize("name", ["slide.svs", "slide.tif"])
def test_a_slide_is_one_image_with_a_pixel_size(flatout, name):
    pixels = smooth(512, 768)
    options = {"photometric": "rgb", "metadata": None, "description": "Aperio Image\n|MPP = 0.25"}
    with tifffile.TiffWriter(flatout.folder / name) as file:
        file.write(pixels, tile=(128, 128), **options)
        file.write(pixels[::8, ::8], **options)
        file.write(pixels[::4, ::4], tile=(128, 128), **options)
    convert(flatout, name, "out.tif", 3, 1, "--region", "100,200,300,50")
    assert np.array_equal(flatout.read_tiff(), pixels[200:250, 100:400])
    convert(flatout, name, "out.png", 3, 1, "--level", 1)
    assert np.array_equal(decoded(flatout, "out.png"), pixels[::4, ::4])
    assert Image.open(flatout.folder / "out.png").info["dpi"] == pytest.approx((25400, 25400))


def test_a_region_must_lie_inside(flatout):
    command = ["run", flatout.model(identity()), flatout.tiff(levels(9, 9)), "out.tif"]
    assert "--region reaches to 10x9" in flatout.refusal(*command, "--region", "1,0,9,9")


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX"])
def test_a_microscopes_channels_are_the_bands_of_a_model_that_takes_as_many(flatout, axes):
    stack = levels(6, 20, 30).reshape(2, 3, 20, 30)
    stored = stack if axes == "ZCYX" else stack.transpose(1, 0, 2, 3)
    tifffile.imwrite(
        flatout.folder / "in.ome.tif", stored, photometric="minisblack", metadata={"axes": axes}
    )
    assert convert(flatout, "in.ome.tif", "out.tif", 3, 1, "--bands", "3,2,1")["pages"] == 2
    assert np.array_equal(
        tifffile.imread(flatout.folder / "out.tif"), stack[:, ::-1].transpose(0, 2, 3, 1)
    )


def test_of_several_series_the_first_is_run_and_a_note_says_so(flatout):
    with tifffile.TiffWriter(flatout.folder / "in.ome.tif") as file:
        for pixels in (levels(40, 50), levels(9, 9)):
            file.write(pixels, photometric="rgb")
    assert "2 series" in convert(flatout, "in.ome.tif", "out.ome.tif")["notes"][0]
    assert np.array_equal(flatout.read_tiff("out.ome.tif"), levels(40, 50))


def test_an_imagej_stack_keeps_its_axes_and_units(flatout):
    stack = levels(6, 20, 30).reshape(3, 2, 20, 30)
    described = {"axes": "ZCYX", "unit": "um", "spacing": 3.5}
    tifffile.imwrite(
        flatout.folder / "in.tif", stack, imagej=True, resolution=(4, 4), metadata=described
    )
    convert(flatout, "in.tif", "out.tif", 1, 2)
    with tifffile.TiffFile(flatout.folder / "out.tif") as file:
        assert np.array_equal(file.asarray(), stack.repeat(2, 2).repeat(2, 3))
        assert (file.imagej_metadata["spacing"], file.pages[0].resolution) == (3.5, (8, 8))


def test_a_bands_scale_is_kept_and_its_statistics_are_not(flatout):
    items = '<Item name="SCALE" sample="0">0.01</Item><Item name="STATISTICS_MEAN">7</Item>'
    flatout.tiff(
        levels(9, 9, 1), extratags=[(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    )
    convert(flatout, "in.tif", "out.tif", 1)
    assert ("SCALE" in tags_of(flatout)[42112], "STATISTICS" in tags_of(flatout)[42112]) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("u1", "255"), ("i2", "-9999"), ("f4", "-9999"), ("f4", "nan")]
)
def test_the_tiles_that_a_sparse_map_leaves_out_are_missing_data(flatout, dtype, nodata):
    tile = np.full((16, 16), 7, dtype)
    options = {"shape": (16, 32), "dtype": dtype, "tile": (16, 16), "extratags": geo_tags(nodata)}
    tifffile.imwrite(flatout.folder / "in.tif", iter([tile, None]), **options)
    convert(flatout, "in.tif", "out.tif", 1)
    expected = np.hstack([tile, np.full_like(tile, float(nodata))])
    assert np.allclose(flatout.read_tiff()[..., 0], expected, equal_nan=True)


def test_a_turned_map_keeps_its_missing_data_and_is_refused_if_sparse(flatout):
    tags = [(0x0112, "H", 1, 3), (NODATA, "s", 0, "255")]
    tile = np.full((16, 16), 7, np.uint8)
    options = {"shape": (16, 32), "dtype": "u1", "tile": (16, 16), "extratags": tags}
    tifffile.imwrite(flatout.folder / "in.tif", iter([tile, np.full_like(tile, 255)]), **options)
    convert(flatout, "in.tif", "out.tif", 1)
    assert tags_of(flatout)[NODATA] == "255"
    assert np.array_equal(flatout.read_tiff()[..., 0], np.hstack([np.full_like(tile, 255), tile]))
    tifffile.imwrite(flatout.folder / "in.tif", iter([tile, None]), **options)
    assert "left out" in flatout.refusal("run", flatout.model(identity(1)), "in.tif", "other.tif")


def test_jpeg_strips_that_are_too_wide_are_refused_before_computing(flatout):
    command = ["run", flatout.model(identity(1)), flatout.tiff(levels(2, 65501, 1)), "out.tif"]
    assert "--tiled" in flatout.refusal(*command, "--compression", "jpeg")
    flatout.json(*command, "--compression", "jpeg", "--tiled")
