"""Exactness over seeded graphs, sizes, band widths, tile sizes, threads and instruction sets."""

import itertools
import os

import numpy as np
import pytest

from program import native_targets
from random_graphs import RandomGraph
from reference import assert_exact, call, noise, whole_of

GRAPHS = int(os.environ.get("FLATOUT_RANDOM_GRAPHS", "120"))


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_any_cut_of_any_graph_gives_the_whole_image_result(flatout, seed):
    net = RandomGraph(seed)
    rows, columns = (net.pick(1, 2, 5, 16, 33, 47, 64, 90, 151) for _ in range(2))
    pixels = noise(rows, columns, net.bands, seed)
    expected = whole_of(net, pixels)

    found = flatout.inspect(net.proto)
    assert (found["scale"], found["alignment_px"]) == (net.scale, net.multiple)
    assert (found["trim_px"], found["native"]) == (net.trim, True)

    tile = f"{net.pick(7, 16, 29, 64)}x{net.pick(9, 20, 50, 1000)}"
    for flags in (
        [],
        ["--on", net.pick(*native_targets()), "--tile", tile, "--threads", net.pick(1, 2, 3, 7)],
        ["--on", "ort:cpu", "--tile", net.pick(24, 37, 64), "--threads", net.pick(1, 2)],
    ):
        result, report = flatout.run(net.proto, pixels, *flags)
        assert_exact(result, expected)
        assert report["exact"]


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_the_reported_halo_is_enough_for_a_tile_of_ones_own(flatout, seed):
    net = RandomGraph(seed)
    halo = flatout.inspect(net.proto)["halo_px"]
    kept = net.multiple * -(-net.least // net.multiple)
    margin = halo + 2 * net.multiple
    tensor = noise(kept + 2 * net.trim, kept + 2 * margin, net.bands).transpose(2, 0, 1)[None]

    def middle(overlap):
        result = call(net.proto, tensor[..., margin - overlap : margin + kept + overlap])
        start = (overlap - net.trim) * net.scale
        return result[..., start : start + kept * net.scale]

    assert_exact(middle(halo), middle(margin))


def may_take_large_tiles(seed):
    bounding = {"Tanh", "Sigmoid", "HardSigmoid", "HardSwish", "Softmax", "Clip", "Min", "Erf"}
    return not bounding & {node.op_type for node in RandomGraph(seed).proto.graph.node}


@pytest.mark.parametrize(
    "seed", list(itertools.islice(filter(may_take_large_tiles, range(999)), 12))
)
def test_images_that_are_worth_large_winograd_tiles(flatout, seed):
    net = RandomGraph(seed)
    pixels = noise(152, 204, net.bands, seed)
    expected = whole_of(net, pixels)
    assert_exact(flatout.run(net.proto, pixels, "--threads", 2)[0], expected)


@pytest.mark.parametrize("seed", range(2000, 2000 + GRAPHS // 4))
def test_images_that_are_wide_enough_for_chains_of_several_pieces(flatout, seed):
    net = RandomGraph(seed)
    pixels = noise(net.pick(3, 40, 70), net.pick(300, 530), net.bands, seed)
    expected = whole_of(net, pixels)
    flags = ["--on", net.pick(*native_targets()), "--threads", net.pick(1, 2, 3)]
    flags += net.pick([], ["--tile", "210x30"])
    assert_exact(flatout.run(net.proto, pixels, *flags)[0], expected)


def test_a_network_with_a_tanh_keeps_the_small_tiles_that_many_threads_take(flatout):
    """Large ones put this one's error at 1.8e-4 of its range."""
    net = RandomGraph(17)
    pixels = noise(152, 204, net.bands)
    few, many = (flatout.run(net.proto, pixels, "--threads", count)[0] for count in (1, 8))
    assert (few == many).all()


@pytest.mark.parametrize("seed", [1, 2])
def test_small_tiles_leave_a_margin_before_a_steep_tanh(flatout, seed):
    """Its inputs reach 95. With Winograd's usual points the error is 1e-4 of the range."""
    net = RandomGraph(17)
    pixels = noise(152, 204, net.bands, seed)
    expected = whole_of(net, pixels)
    assert np.abs(flatout.run(net.proto, pixels)[0] - expected).max() < 6e-5 * np.ptp(expected)
