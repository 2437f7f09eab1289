"""Exactness and geometry on real, trained models."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from program import EXAMPLE
from reference import assert_exact, whole

pytestmark = pytest.mark.slow

MODELS = {
    "oidn_rt_ldr": (3, 80, {"multiple": 16}),
    "oidn_rt_ldr_small": (3, 80, {"multiple": 16}),
    "unet_sedgen": (1, 24, {"multiple": 4}),
    "espcn_x3": (1, 5, {"scale": 3}),
    "waifu2x_upconv7_noise1_x2": (3, 7, {"scale": 2, "trim": 7}),
}


def picture(rows, columns, bands):
    return np.asarray(Image.open(EXAMPLE[1]), np.float32)[:rows, :columns, :bands] / 255


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("size", [(1, 1), (45, 67), (301, 413)])
def test_streamed_and_tiled_results_match_one_whole_call(flatout, corpus, name, size):
    model, (bands, _, framing) = corpus / f"models/{name}.onnx", MODELS[name]
    pixels = picture(*size, bands)
    expected = whole(model, pixels, **framing)
    for flags in ([], ["--tile", "150x130", "--threads", 3], ["--on", "ort:cpu", "--tile", 130]):
        assert_exact(flatout.run(model, pixels, *flags)[0], expected)


@pytest.mark.parametrize("name", MODELS)
def test_geometry(flatout, corpus, name):
    _, halo, framing = MODELS[name]
    found = flatout.inspect(corpus / f"models/{name}.onnx")
    assert (found["scale"], found["alignment_px"]) == (
        framing.get("scale", 1),
        framing.get("multiple", 1),
    )
    assert (found["halo_px"], found["global_operators"], found["native"]) == (halo, [], True)


def test_a_text_detector_with_global_pooling_is_streamed(flatout, corpus):
    model = corpus / "models/ppocrv3_det_dbnet.onnx"
    assert flatout.inspect(model)["global_operators"] == ["GlobalAveragePool"] * 8
    page = Image.new("RGB", (480, 320), "white")
    ImageDraw.Draw(page).text((20, 20), "Some words to find\n" * 6, "black", font_size=40)
    pixels = np.asarray(page, np.float32) / 255
    result, report = flatout.run(model, pixels, "--tile", 200)
    assert report["method"] == "streamed"
    assert_exact(result, whole(model, pixels))


def test_a_segmenter_with_sizes_baked_in_is_right_at_its_own_size_and_scales(flatout, corpus):
    model = corpus / "models/selfie_seg_landscape.onnx"
    pixels = picture(144, 256, 3)
    assert_exact(flatout.run(model, pixels)[0], whole(model, pixels, channels_last=True))
    # Freed naively, it gives 256x144 whatever the input.
    assert flatout.run(model, picture(301, 413, 3))[0].shape == (301, 413, 1)
