"""Chunks of an array, and lists of files, on Dask."""

import os
import signal

import dask
import distributed
import numpy as np
import pytest
import zarr

from global_networks import around, instance_norm
from networks import denoiser
from program import EXAMPLE, ROOT
from random_graphs import RandomGraph
from reference import assert_exact, levels, noise, whole, whole_of

library = pytest.importorskip("flatout")
on_dask = pytest.importorskip("flatout.dask")
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(12))
def test_any_chunks_of_any_graph_give_the_whole_image_result(flatout, seed):
    net = RandomGraph(seed)
    pixels = noise(net.pick(5, 90, 151), net.pick(64, 133), net.bands, seed)
    result = on_dask.map_image(
        flatout.folder / flatout.model(net.proto), pixels, chunk_px=net.pick(16, 50)
    )
    expected = whole_of(net, pixels)
    assert result.shape == expected.shape
    assert_exact(result.compute(), expected)


def test_what_chunks_cannot_give_exactly_is_refused(flatout):
    model = flatout.folder / flatout.model(around(instance_norm))
    with pytest.raises(library.Error, match="InstanceNormalization"):
        on_dask.map_image(model, noise(64, 64))
    with pytest.raises(library.Error, match="Resize"):
        on_dask.map_image(ROOT / "tests/exports/resizing_script_free.onnx", noise(64, 64))
    with pytest.raises(library.UsageError, match="percentiles"):
        on_dask.map_image(EXAMPLE[0], noise(64, 64), percentiles=(1, 99))
    with pytest.raises(library.Error, match="unless channels_first=True"):
        on_dask.map_image(EXAMPLE[0], noise(3, 64, 64))


def test_a_cluster_stays_exact_when_a_worker_is_killed(flatout):
    pixels = levels(3, 1500, 2000)
    stored = zarr.create_array(flatout.folder / "in.zarr", data=pixels, chunks=(3, 250, 250))
    expected = library.Model(EXAMPLE[0]).run_image(pixels, channels_first=True)
    pairs = [
        (
            flatout.folder / flatout.tiff(noise(20, 30, seed=i), f"{i}.tif"),
            flatout.folder / f"out{i}.tif",
        )
        for i in range(3)
    ]
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        result = on_dask.map_image(EXAMPLE[0], stored, channels_first=True, chunk_px=250).persist()
        blocks = distributed.futures_of(result)
        next(distributed.as_completed(blocks))
        os.kill(victim, signal.SIGKILL)
        assert not all(block.done() for block in blocks)
        assert np.abs(result.compute().astype(int) - expected).max() <= 1
        reports = dask.compute(
            *on_dask.map_files(flatout.folder / flatout.model(denoiser()), pairs)
        )
    assert [report["exact"] for report in reports] == [True] * 3
    assert_exact(flatout.read_tiff("out2.tif"), whole(denoiser(), noise(20, 30, seed=2)))
