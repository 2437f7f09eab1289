"""The Python package, and through it the C++ interface."""

import gc
import itertools
import signal
import threading
import weakref

import numpy as np
import pytest

import networks
from global_networks import around, instance_norm
from pictures import doubled, identity
from program import EXAMPLE, ROOT
from reference import assert_exact, call, levels, noise, whole

library = pytest.importorskip("flatout")
pytestmark = pytest.mark.slow


def opened(flatout, model, **options):
    return library.Model(flatout.folder / flatout.model(model), **options)


def memory_mapped(pixels, folder):
    np.save(folder / "pixels.npy", pixels)
    return np.load(folder / "pixels.npy", mmap_mode="r")


LAYOUTS = {
    "dense": lambda pixels, _: pixels,
    "planar": lambda pixels, _: np.moveaxis(np.moveaxis(pixels, -1, 0).copy(), 0, -1),
    "reversed": lambda pixels, _: pixels[::-1, ::-1].copy()[::-1, ::-1],
    "with gaps": lambda pixels, _: doubled(pixels)[::2, ::2],
    "big-endian": lambda pixels, _: pixels.astype(pixels.dtype.newbyteorder(">")),
    "mapped and read-only": memory_mapped,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_of_any_layout_give_the_same(flatout, layout):
    model, pixels = opened(flatout, networks.denoiser()), noise(45, 67)
    given = LAYOUTS[layout](pixels, flatout.folder)
    expected = whole(networks.denoiser(), pixels)
    assert_exact(model.run_image(given), expected)
    assert_exact(model.run(given.transpose(2, 0, 1)[None])[0][0].transpose(1, 2, 0), expected)


@pytest.mark.parametrize(
    "options", [{}, {"on": "ort:cpu", "tile": 32}, {"on": ["native:cpu", "ort:cpu"]}]
)
def test_an_image_keeps_its_type_and_its_axes(flatout, options):
    model = opened(flatout, identity(3, 2), **options)
    for dtype in (np.uint8, np.uint16, np.int16):
        pixels = levels(45, 67, 3, dtype)
        result = model.run_image(pixels)
        assert (result.dtype, np.array_equal(result, doubled(pixels))) == (dtype, True)
    assert model.run_image(pixels[..., 0]).shape == (90, 134)
    assert model.run_image(pixels.transpose(2, 0, 1), channels_first=True).shape == (3, 90, 134)
    assert (model.report["exact"], model.report["output_size"]["width"]) == (True, 134)


def test_global_operators_and_conventions_work_in_memory(flatout):
    network, pixels = around(instance_norm), noise(700, 400)
    model = opened(flatout, network, mean=[0.1, 0.2, 0.3], output_range=(0, 1))
    assert_exact(model.run_image(pixels), whole(network, pixels - np.float32([0.1, 0.2, 0.3])))


def test_tensors_go_by_order_or_by_name_and_outputs_are_the_callers(flatout):
    model = opened(flatout, networks.text_encoder())
    inputs = np.arange(12).reshape(2, 6), np.ones((2, 6), np.int32), np.float32(2)
    first = model.run(*inputs)
    kept = first[1].copy()
    second = model.run(inputs[0], gain=np.float32(4), mask=inputs[1])
    assert np.array_equal(first[1], kept)
    assert np.allclose(second[1], 2 * kept)
    with pytest.raises(library.UsageError, match="ids, mask, gain"):
        model.run(inputs[0], musk=inputs[1])


def test_a_fixed_batch_takes_any_number_of_items(flatout):
    batch = np.stack([noise(3, 16, 16, seed) for seed in range(3)])
    (result,) = opened(flatout, networks.classifier(batch=1)).run(batch)
    assert_exact(result, call(networks.classifier(), batch))


@pytest.mark.parametrize("strip", [1, 37, 5000])
def test_rows_are_pushed_and_pulled(flatout, strip):
    pixels = noise(3000, 200)
    model = opened(flatout, networks.denoiser())
    strips = (pixels[top : top + strip] for top in range(0, 3000, strip))
    result = np.concatenate(list(model.stream(pixels.shape, np.float32).through(strips)))
    assert_exact(result, whole(networks.denoiser(), pixels))


def test_a_stream_gives_rows_before_the_end_and_can_be_dropped(flatout):
    model = opened(flatout, identity())
    stream = model.stream((1_000_000, 2000, 3))
    assert next(stream.through(itertools.repeat(levels(64, 2000), 200))).shape[1:] == (2000, 3)
    with pytest.raises(library.UsageError, match="not finished"):
        model.run_image(levels(4, 4))
    with pytest.raises(library.UsageError, match="width"):
        stream.push(levels(4, 4))
    del stream
    assert np.array_equal(model.run_image(levels(4, 4)), levels(4, 4))


def test_errors_are_exceptions_that_name_the_cause(flatout):
    with pytest.raises(library.Error, match=r"missing\.onnx"):
        library.Model("missing.onnx")
    with pytest.raises(library.UsageError, match="no option 'treads'"):
        library.Model(EXAMPLE[0], treads=2)
    model = library.Model(EXAMPLE[0])
    with pytest.raises(ValueError, match="this is float64"):
        model.run_image(np.zeros((4, 4, 3)))
    with pytest.raises(library.Error, match="has 5 bands"):
        model.run_image(levels(4, 4, 5))
    with pytest.raises(library.Error, match="cannot be 1x2"):
        model.run(np.zeros((1, 2), np.float32))


@pytest.mark.parametrize("target", ["native:cpu", "ort:cpu"])
def test_ctrl_c_or_a_failing_callback_stops_the_work_and_the_model_goes_on(target):
    model, seen = library.Model(EXAMPLE[0], on=target, tile=256), []
    large = np.broadcast_to(levels(1, 4000), (100_000, 4000, 3))

    def interrupt(_, done):
        if not seen:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        seen.append(done)

    with pytest.raises(KeyboardInterrupt):
        model.run_image(large, progress=interrupt)
    assert max(seen) < 0.5
    with pytest.raises(ZeroDivisionError):
        model.run_image(large, progress=lambda *_: 1 / 0)
    assert model.run_image(levels(9, 9)).shape == (9, 9, 3)


def test_the_memory_limit_is_beside_the_callers_own(flatout):
    held = np.ones(300 << 20, np.uint8)
    assert (
        opened(flatout, identity(), memory="100M").run_image(held[:3000].reshape(10, 100, 3)).all()
    )


def test_commands_return_their_documents(flatout):
    model, plan = (
        flatout.folder / flatout.model(networks.classifier()),
        flatout.folder / "plan.json",
    )
    assert library.inspect(EXAMPLE[0])["halo_px"] == 24
    assert library.run(*EXAMPLE, flatout.folder / "out.png", threads=1)["threads"] == 1
    results = library.bench(model, on=["ort:cpu"], batch=[1, 4], budget=0.3)["results"]
    assert sorted(result["batch"] for result in results) == [1, 4]
    assert library.tune(model, on="ort:cpu", budget=2, plan=plan)["best"]["target"] == "ort:cpu"
    assert library.Model(model, plan=plan).run(noise(3, 16, 16)[None])[0].shape == (1, 10)
    assert library.explain(ROOT / "examples/batch_sweep.csv")["findings"][0]["id"] == "batch-cliff"


USES = {
    "flatout": f"import flatout; flatout.run(*{list(map(str, EXAMPLE))}, 'out.png', verify=True)",
    "others": f"""import onnx, onnxruntime, pyvips
onnx.load({str(EXAMPLE[0])!r}); onnxruntime.InferenceSession({str(EXAMPLE[0])!r})
pyvips.Image.new_from_file({str(EXAMPLE[1])!r}).avg()""",
}


@pytest.mark.parametrize("first", USES)
def test_it_lives_beside_the_engines_and_libvips_own_packages(flatout, first):
    flatout.python("\n".join([USES[first], *USES.values()]))
    assert (flatout.folder / "out.png").exists()


def test_strips_that_fall_short_are_an_error_and_empty_ones_are_not():
    pixels = levels(70, 20)
    stream = library.Model(EXAMPLE[0]).stream(pixels.shape)
    assert sum(map(len, stream.through(np.array_split(pixels, 100)))) == 70
    with pytest.raises(library.UsageError, match="ended 6 rows before"):
        list(library.Model(EXAMPLE[0]).stream(pixels.shape).through([pixels[:64]]))


def test_bands_on_the_wrong_axis_are_told_of_channels_first():
    model = library.Model(EXAMPLE[0])
    for columns in (40, 5000):
        with pytest.raises(library.Error, match="last axis, unless channels_first=True"):
            model.run_image(levels(3, 20, columns))
    with pytest.raises(library.Error, match=r"has 20 bands.*with channels_first=True"):
        model.run_image(levels(20, 40), channels_first=True)


def test_memory_may_be_bytes_and_sizes_may_be_tuples():
    model = library.Model(EXAMPLE[0], on="ort:cpu", memory=2**30, tile=(64, 32))
    model.run_image(levels(100, 200))
    assert model.report["memory_limit_mb"] == 1024
    assert model.report["output_tile"] == {"width": 64, "height": 32}
    for tile, sizes in [((128, 256), {(128, 256)}), ([128, (256, 64)], {(128, 128), (256, 64)})]:
        options = library.inspect(EXAMPLE[0], image="900x900", tile=tile)["tiles"]["options"]
        asked = [each["tile"] for each in options if not each["divides_evenly"]]
        assert {(each["width"], each["height"]) for each in asked} == sizes
    found = library.bench(EXAMPLE[0], on="native:cpu", shape=(1, 3, 16, 32), budget=0.1)
    assert found["results"][0]["shapes"] == [[1, 3, 16, 32]]


def test_a_flag_is_off_for_anything_false():
    pixels = levels(9, 9)
    plain = library.Model(EXAMPLE[0]).run_image(pixels)
    for value, is_on in [(False, False), (0, False), (np.False_, False), (1, True)]:
        result = library.Model(EXAMPLE[0], bgr=value).run_image(pixels)
        assert np.array_equal(result, plain) != is_on
    with pytest.raises(library.UsageError, match="--bgr: 'no' is not true or false"):
        library.Model(EXAMPLE[0], bgr="no")


def test_a_model_lets_go_of_the_callback():
    def progress(*_):
        pass

    model, alive = library.Model(EXAMPLE[0]), weakref.ref(progress)
    model.run_image(levels(9, 9), progress=progress)
    del progress
    gc.collect()
    assert alive() is None
