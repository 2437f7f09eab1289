"""`flatout run` beyond the headline: other kinds of network, global operators, and a gigapixel."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import tifffile
from onnx import TensorProto
from PIL import Image, ImageDraw

import peer
from builder import Builder
from models import find_model
from peers import Peer, freed
from pictures_on_disk import run_flatout, write_picture
from program_calls import BINARIES, CORES, EXAMPLE, flatout, in_memory
from tables import print_heading, print_row, ratios

LOCAL_MODELS = [
    *("rrdb", str(EXAMPLE), "oidn_rt_ldr_small", "unet_sedgen", "espcn_x3"),
    *("waifu2x_upconv7_noise1_x2", "gated", "mobile", "srcnn"),
]
GLOBAL_MODELS = {"style": (3008, 2016), "ppocrv3_det_dbnet": (6016, 4000)}


def without_files(names: Sequence[str], folder: Path, rounds: int) -> None:
    """An image of 2048x1024 from memory to memory, beside ONNX Runtime's bare rate."""
    print_heading("Model", "flatout MP/s", "Bare MP/s", "Ratio")
    for name in names or LOCAL_MODELS:
        model = find_model(name, folder)
        ort = Peer("ort", model, folder, CORES).tune(0.7)
        shape = (1024, 2048, ort.channels)
        ours, bare = [], []
        for _ in range(rounds):
            ours.append(2048 * 1024 / 1e6 / in_memory(model, shape, "image", on="native:cpu"))
            bare.append(ort.bare_rate(0.7))
        medians = (f"{statistics.median(rates):.2f}" for rates in (ours, bare))
        print_row(f"`{model.stem}`", *medians, ratios(ours, bare))


def write_page(path: Path, width: int, height: int) -> Path:
    """The example picture under lines of text, without which a text detector gives only zeros."""
    page = Image.fromarray(tifffile.imread(write_picture(path, width, height)))
    for top in range(50, height - 100, 200):
        ImageDraw.Draw(page).text((top, top), " Some words to find ", "white", font_size=40)
    page.save(path)
    return path


def with_float64_sums(path: Path, folder: Path) -> Path:
    """The model with its statistics spelled out in float64, where sums of millions don't drift."""
    model, net = onnx.load(path), Builder(prefix="exact_")

    def mean(x: str) -> str:
        precise = net.node("ReduceMean", net.node("Cast", x, to=TensorProto.DOUBLE), axes=[2, 3])
        return net.node("Cast", precise, to=TensorProto.FLOAT)

    for node in model.graph.node:
        if node.op_type == "GlobalAveragePool":
            mean(node.input[0])
        elif node.op_type == "InstanceNormalization":
            centred = net.node("Sub", node.input[0], mean(node.input[0]))
            variance = net.node("Add", mean(net.node("Mul", centred, centred)), net.constant(1e-5))
            gain, bias = (net.node("Reshape", x, net.ints([-1, 1, 1])) for x in node.input[1:])
            normal = net.node("Div", centred, net.node("Sqrt", variance))
            net.node("Add", net.node("Mul", normal, gain), bias)
        else:
            net.nodes.append(node)
        net.nodes[-1].output[0] = node.output[0]
    model.graph.ClearField("node")
    model.graph.node.extend(net.nodes)
    model.graph.initializer.extend(net.weights)
    onnx.save(model, folder / "precise.onnx")
    return folder / "precise.onnx"


def with_global_operators(names: Sequence[str], folder: Path, rounds: int) -> None:
    """File to file under --memory 512M, beside one warm call of ONNX Runtime's on the tensor."""
    print_heading("Model", "Image", "flatout s", "Whole s", "Ratio", "Peak MB", "Error", "Whole's")
    for name in names or GLOBAL_MODELS:
        model, (width, height) = find_model(name, folder), GLOBAL_MODELS.get(name, (3008, 2016))
        image = write_page(folder / "in.tif", width, height)
        tensor = tifffile.imread(image).transpose(2, 0, 1)[None].astype(np.float32, "C") / 255
        precise = peer.ort(freed(with_float64_sums(model, folder), folder)[0], CORES)(tensor)[0]
        network = peer.ort(freed(model, folder)[0], CORES)
        plain = network(tensor)[0]
        flatout("run", model, image, folder / "exact.tif", "--memory", "512M", "--depth", 32)
        streamed = np.atleast_3d(tifffile.imread(folder / "exact.tif")).transpose(2, 0, 1)
        extent = max(np.ptp(precise), np.abs(precise).max())
        ours, whole, peak_mb = [], [], 0.0
        for _ in range(rounds):
            report = run_flatout(model, image, "--memory", "512M")
            ours.append(width * height / 1e6 / report["rate"])
            peak_mb = max(peak_mb, report["peak_rss_mb"])
            start = time.perf_counter()
            network(tensor)
            whole.append(time.perf_counter() - start)
        print_row(
            f"`{model.stem}`",
            f"{width}x{height}",
            *(f"{statistics.median(seconds):.2f}" for seconds in (ours, whole)),
            ratios(ours, whole),
            f"{peak_mb:.0f}",
            *(f"{np.abs(each - precise).max() / extent:.1e}" for each in (streamed, plain)),
        )


def gigapixel(names: Sequence[str], folder: Path, rounds: int) -> None:
    """The long run is stopped now and then for one of 24 MP, so that both meet the same drift."""
    print_heading("Model", "24 MP, MP/s", "40000x25000, MP/s", "Ratio", "Peak MB")
    small = write_picture(folder / "small.tif", 6000, 4000)
    large = write_picture(folder / "large.tif", 40000, 25000)
    os.sync()
    for name in names or [str(EXAMPLE)]:
        model, rates, paused = find_model(name, folder), [], 0.0
        command: list[str | Path] = [
            BINARIES / "flatout",
            "run",
            model,
            large,
            folder / "long.tif",
            "--json",
        ]
        with subprocess.Popen([*command, "--memory", "512M"], stdout=subprocess.PIPE) as process:
            while True:
                try:
                    report = json.loads(process.communicate(timeout=45 / rounds)[0])
                    break
                except subprocess.TimeoutExpired:
                    start = time.perf_counter()
                    process.send_signal(signal.SIGSTOP)
                    rates.append(run_flatout(model, small)["rate"])
                    process.send_signal(signal.SIGCONT)
                    paused += time.perf_counter() - start
        usual, long = statistics.mean(rates), 1000 / (report["seconds"] - paused)
        figures = (f"{each:.2f}" for each in (usual, long, long / usual))
        print_row(f"`{model.stem}`", *figures, f"{report['peak_rss_mb']:.0f}")


def main() -> None:
    parts = {"local": without_files, "global": with_global_operators, "gigapixel": gigapixel}
    parser = argparse.ArgumentParser(prog="bench/run breadth", description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all")
    parser.add_argument("models", nargs="*", help="names, or ONNX files")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_intermixed_args()
    for part in [arguments.part] if arguments.part else parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](arguments.models, Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
