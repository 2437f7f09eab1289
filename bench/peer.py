"""One peer in a process of its own, so that its threads and its memory are its alone.

Usage: peer.py bare|tiles|tensor ENGINE MODEL THREADS ARGUMENT... Each engine is imported only when
it is asked for, and computes in fp32.
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# From a tensor of 1 x channels x rows x columns to another.
Network = Callable[[np.ndarray], np.ndarray]


def ort(model: Path, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda tensor: session.run(None, {name: tensor})[0]


def openvino(model: Path, threads: int) -> Network:
    import openvino

    core, requests = openvino.Core(), {}
    options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "CPU_DENORMALS_OPTIMIZATION": True,
        "ENABLE_CPU_PINNING": False,
    }

    def run(tensor: np.ndarray) -> Any:
        # It is faster on a fixed size.
        if tensor.shape not in requests:
            network = core.read_model(model)
            network.reshape(list(tensor.shape))
            compiled = core.compile_model(network, "CPU", options)
            requests[tensor.shape] = compiled.create_infer_request()
        return requests[tensor.shape].infer(tensor, share_inputs=True, share_outputs=True)[0]

    return run


def ncnn(model: Path, threads: int) -> Network:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    for kind in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{kind}", False)
    net.load_param(str(model.with_suffix(".ncnn.param")))
    net.load_model(str(model.with_suffix(".ncnn.bin")))

    def run(tensor: np.ndarray) -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(tensor[0]).clone())
            return np.array(extractor.extract("out0")[1])[None]

    return run


def monai(model: Path, threads: int) -> Network:
    """Its sliding window of 256 px with the default overlap, around ONNX Runtime."""
    import torch
    from monai.inferers import sliding_window_inference

    torch.set_num_threads(1)
    network = ort(model, threads)
    return lambda tensor: sliding_window_inference(
        torch.from_numpy(tensor), 256, 1, lambda tile: torch.from_numpy(network(tile.numpy()))
    ).numpy()


def bare(network: Network, channels: str, side: str) -> None:
    """Warms up, and prints a line. Then, for each number of seconds read, prints MP/s."""
    tile = np.random.default_rng(0).random((1, int(channels), int(side), int(side)), np.float32)
    network(tile)
    print(flush=True)
    for seconds in sys.stdin:
        calls: list[float] = []
        while sum(calls) < float(seconds):
            start = time.perf_counter()
            network(tile)
            calls.append(time.perf_counter() - start)
        print(int(side) ** 2 / 1e6 / statistics.median(calls), flush=True)


def tensor(network: Network, given: str, made: str) -> None:
    np.save(made, network(np.load(given)))


def spans(size: int, count: int, halo: int, step: int) -> tuple[int, list[tuple[int, int, int]]]:
    """The length of `count` equal tiles; and where each starts, and what it keeps from and to."""
    length = min(size, step * -(-(size + 2 * halo * (count - 1)) // (count * step)))
    starts = [min(i * (length - 2 * halo), size - length) for i in range(count)]
    seams = [0, *(start + length - halo for start in starts[:-1]), size]
    return length, list(zip(starts, seams, seams[1:], strict=False))


def tiles(network: Network, given: str, made: str, *geometry: str) -> None:
    """Exact tiling of a file, or of a folder's, with the encoders at flatout's settings."""
    from PIL import Image

    side, halo, step, scale = map(int, geometry)
    Image.MAX_IMAGE_PIXELS = None
    source, result = Path(given), Path(made)
    files = [(file, result / file.name) for file in source.glob("*")] or [(source, result)]
    for file, output in files:
        pixels = np.asarray(Image.open(file))
        height, width = pixels.shape[:2]
        pixels = np.pad(pixels, [(0, -height % step), (0, -width % step), (0, 0)], "edge")
        (tall, rows), (wide, columns) = (
            spans(size, -(-size // side), halo, step) for size in pixels.shape[:2]
        )
        canvas = np.empty((pixels.shape[0] * scale, pixels.shape[1] * scale, 3), np.uint8)
        for (y, *down), (x, *across) in itertools.product(rows, columns):
            tile = pixels[y : y + tall, x : x + wide].transpose(2, 0, 1)[None]
            values = network(tile.astype(np.float32, "C") / 255)[0].transpose(1, 2, 0)
            (top, bottom), (left, right) = np.multiply([down, across], scale)
            kept = values[
                top - y * scale : bottom - y * scale, left - x * scale : right - x * scale
            ]
            canvas[top:bottom, left:right] = np.clip(kept * 255 + 0.5, 0, 255)
        options: dict[str, Any] = {"compress_level": 1, "quality": 95, "subsampling": 0}
        if output.suffix == ".tif":
            options = {"compression": "tiff_adobe_deflate"} if "deflate" in output.name else {}
        Image.fromarray(canvas[: height * scale, : width * scale]).save(output, **options)


if __name__ == "__main__":
    mode, engine, model, threads, *rest = sys.argv[1:]
    engines = {each.__name__: each for each in (ort, openvino, ncnn, monai)}
    modes: dict[str, Callable[..., None]] = {"bare": bare, "tensor": tensor, "tiles": tiles}
    modes[mode](engines[engine](Path(model), int(threads)), *rest)
