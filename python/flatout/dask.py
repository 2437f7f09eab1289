"""flatout on a Dask cluster. Each worker needs flatout, and the model's file at the same path."""

import functools
import math
import os
import threading
from collections.abc import Callable, Iterable
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

import flatout
from flatout._calls import Path, option_texts

Texts = tuple[tuple[str, str], ...]

# They need all of the image, or trade exactness away.
WHOLE_IMAGE_OPTIONS = ("percentiles", "approximate", "halo", "region", "level")
# Large beside most halos, and small enough to share out.
USUAL_CHUNK_PX = 2048
# Colour beside a luma model is enlarged by a cubic filter.
LEAST_HALO_PX = 3


@functools.lru_cache(maxsize=64)
def _opened(file: str, version: int, texts: Texts, thread: int) -> flatout.Model:
    """One for each of a worker's threads, and each version of the file."""
    options: dict[str, Any] = {}
    for name, text in texts:
        options.setdefault(name, []).append(text)
    return flatout.Model(file, **options)


def _model(file: str, version: int, texts: Texts) -> flatout.Model:
    return _opened(file, version, texts, threading.get_ident())


def _recipe(model: Path, options: dict[str, object]) -> tuple[str, int, Texts]:
    """Dask runs a task for each core, so by default each has one thread."""
    file = os.path.abspath(model)  # noqa: PTH100
    return file, os.stat(file).st_mtime_ns, tuple(option_texts({"threads": 1, **options}))  # noqa: PTH116


def _cuts(size: int, length: int, least: int) -> tuple[int, ...]:
    """The last chunk takes the remainder in, if that is under `least`."""
    count = max(1, (size + length - least) // length)
    return (length,) * (count - 1) + (size - length * (count - 1),)


def _one_pixel(model: flatout.Model, bands: NDArray[Any], channels_first: bool) -> NDArray[Any]:
    """Its result, bands last. It goes in with the caller's axes, which errors then speak of."""
    if channels_first:
        return np.moveaxis(model.run_image(bands[:, None, None], channels_first=True), 0, -1)
    return model.run_image(bands[None, None])


def _near(at: int, count: int) -> range:
    return range(max(at - 1, 0), min(at + 2, count))


def _run_block(
    chunks: list[list[NDArray[Any]]],
    place: tuple[int, int],
    *,
    recipe: tuple[str, int, Texts],
    halo: int,
    margins: tuple[int, ...],
    sizes: list[tuple[int, ...]],
) -> NDArray[Any]:
    """The result of the chunk at `place`, from it and those around it."""
    parts = (slice(-halo, None), slice(None), slice(halo))
    downs, acrosses = (parts[at == 0 :] for at in place)
    block = np.concatenate(
        [
            np.concatenate([each[down, part] for each, part in zip(row, acrosses, strict=False)], 1)
            for row, down in zip(chunks, downs, strict=False)
        ]
    )
    top, left = (margin if at > 0 else 0 for margin, at in zip(margins, place, strict=True))
    result = _model(*recipe).run_image(block)
    return result[top : top + sizes[0][place[0]], left : left + sizes[1][place[1]]]


def _blocks(pixels: Any, run: Callable[..., NDArray[Any]]) -> tuple[str, Any]:
    """One task for each chunk. dask.array.overlap has ten, which keep the scheduler busy."""
    rows, columns, _ = pixels.numblocks
    name = f"flatout-{tokenize(pixels, run)}"
    tasks: dict[Any, Any] = {}
    for y, x in np.ndindex(rows, columns):
        around = [[(pixels.name, i, j, 0) for j in _near(x, columns)] for i in _near(y, rows)]
        tasks[name, y, x, 0] = (functools.partial(run, place=(y, x)), around)
    return name, HighLevelGraph.from_collections(name, tasks, dependencies=[pixels])


def map_image(
    model: Path,
    image: Any,
    *,
    chunk_px: int | None = None,
    channels_first: bool = False,
    **options: object,
) -> dask.array.Array:
    """What `Model.run_image` gives on the whole of a Dask, Zarr or NumPy array, lazily.

    Chunks are about `chunk_px` a side, or else the array's own up to 2048.
    Raises flatout.Error if the model cannot be cut exactly, as one with global operators cannot.
    """
    given = image if isinstance(image, dask.array.Array) else dask.array.from_array(image)
    if given.ndim not in (2, 3):
        raise flatout.UsageError(f"an image has 2 or 3 dimensions, and this has {given.ndim}")
    for name in WHOLE_IMAGE_OPTIONS:
        if options.get(name) is not None:
            raise flatout.UsageError(f"'{name}' does not work on chunks")
    pixels = given[..., None] if given.ndim == 2 else given
    pixels = pixels.transpose(1, 2, 0) if channels_first and given.ndim == 3 else pixels
    rows, columns, bands = pixels.shape

    wiring = {name: options.get(name) for name in ("input", "output")}
    found = flatout.inspect(model, image=f"{columns}x{rows}", **wiring)
    if found["cutting_obstacle"] or found["halo_px"] is None:
        why = found["cutting_obstacle"] or found["reason"]
        raise flatout.Error(f"{model}: cannot be cut into exact chunks: {why}")
    step, scales = found["alignment_px"], (found["scale_y"], found["scale"])
    halo = step * math.ceil(max(found["halo_px"], LEAST_HALO_PX) / step)
    lengths = [
        step * math.ceil(max(chunk_px or min(own, USUAL_CHUNK_PX), halo) / step)
        for own in pixels.chunksize[:2]
    ]
    cuts = [
        _cuts(size, length, halo) for size, length in zip((rows, columns), lengths, strict=True)
    ]
    sizes = [
        tuple(math.ceil(round(cut * scale, 6)) for cut in own)
        for own, scale in zip(cuts, scales, strict=True)
    ]

    recipe = _recipe(model, options)
    sample = _one_pixel(_model(*recipe), np.arange(bands, dtype=pixels.dtype), channels_first)
    margins = tuple(round(halo * scale) for scale in scales)
    name, graph = _blocks(
        pixels.rechunk((*cuts, bands)),
        functools.partial(_run_block, recipe=recipe, halo=halo, margins=margins, sizes=sizes),
    )
    result = dask.array.Array(graph, name, (*sizes, sample.shape[2:]), meta=sample[:0, :0])
    if given.ndim == 2 and sample.shape[2] == 1:
        result = result[..., 0]
    elif channels_first:
        result = result.transpose(2, 0, 1)
    return result


def _run_file(recipe: tuple[str, int, Texts], source: str, result: str) -> dict[str, Any]:
    return _model(*recipe).run_file(source, result)


def map_files(model: Path, pairs: Iterable[tuple[Path, Path]], **options: object) -> list[Delayed]:
    """A task for each (source, result), which gives its report. It takes any model."""
    recipe = _recipe(model, options)
    task = delayed(functools.partial(_run_file, recipe))
    return [task(*map(os.path.abspath, pair)) for pair in pairs]
