"""Holds `flatout tune` against exhaustive search and hand-picked tiles, and checks its findings."""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tifffile

import ailments
from models import find_model
from pictures_on_disk import write_picture
from program_calls import CORES, ROOT, bench, flatout
from tables import print_heading, print_row

# Each with the batches of its exhaustive search.
MODELS = {
    "toy": "1,4,16,64,256,1024",
    "text_encoder": "1,2,4,8,16",
    "resnet50": "1,2,4,8",
    "det_ultraface_rfb320": "1,2,4,8,16",
    "cls_ppocr_mobile_v2": "1,2,4,8,16",
    "mobilenet_v1_0.75_192_quant": "1,2,3,4,6,8,12,16,32,64",
}
SWITCHES = {
    "ort": [["", ",spin=0"], ["", ",pin=1"], ["", ",denormals=flush"]],
    "openvino": [[",pin=0", ",pin=1"], ["", ",denormals=flush"]],
    "litert": [],
}


def every_setting(model: Path) -> Iterator[str]:
    for engine in ("litert" if model.suffix == ".tflite" else "ort", "openvino"):
        for threads, streams in itertools.product(range(1, CORES + 1), repeat=2):
            # ONNX Runtime has nothing to spin or pin with one thread a stream.
            has_pool = engine != "ort" or threads > streams
            switches = SWITCHES[engine] if has_pool else SWITCHES[engine][2:]
            for chosen in itertools.product(*switches) if streams <= threads else []:
                yield f"{engine}:cpu,threads={threads},streams={streams}{''.join(chosen)}"


def rates_side_by_side(model: Path, rows: list[Any]) -> list[float]:
    """Measured afresh, as the best of many noisy figures flatters itself."""
    flags = [f"--on={settings}" for settings in {row["settings"] for row in rows}]
    batches = ",".join({str(row["batch"]) for row in rows})
    fresh = bench(model, *flags, "--batch", batches, "--budget", "12s")["results"]
    rates = {(row["settings"], row["batch"]): row["items_per_second"] for row in fresh}
    return [rates[row["settings"], row["batch"]] for row in rows]


def compare_searches(folder: Path, names: list[str]) -> None:
    durations = "Exhaustive, s", "`tune`, s", "Its search, s"
    outcomes = "Over the exhaustive best", "Over the defaults", "Best"
    print_heading("Model", "Rows", *durations, *outcomes)
    for name in names:
        model = find_model(name, folder)
        flags = [f"--on={settings}" for settings in every_setting(model)]
        batches = MODELS.get(name, "1,2,4,8")
        rows = len(flags) * len(batches.split(","))
        everything = bench(model, *flags, "--batch", batches, "--budget", rows)
        tenth = f"{everything['seconds'] / 10:.1f}s"
        tuned = flatout("tune", model, "--goal", "throughput", "--budget", tenth)
        own, *theirs = rates_side_by_side(model, [tuned["best"], *everything["results"][:2]])
        gains = ", ".join(f"`{gain['over']}` {gain['ratio']:.2f}" for gain in tuned["gains"])
        times = everything["seconds"], tuned["seconds"], tuned["search_seconds"]
        best = "`{settings}` at {batch}".format(**tuned["best"])
        ratio = f"{own / max(theirs):.3f}"
        print_row(f"`{name}`", rows, *(f"{each:.0f}" for each in times), ratio, gains, best)


def tile_by_hand(model: Path, image: Path, side: int, halo: int) -> float:
    """The seconds of a plain exact tiling over ONNX Runtime, file to file."""
    start = time.perf_counter()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(model, options)
    pixels = tifffile.imread(image)
    result = np.empty_like(pixels)
    for y, x in itertools.product(*(range(0, size, side) for size in pixels.shape[:2])):
        top, left = max(0, y - halo), max(0, x - halo)
        tile = pixels[top : y + side + halo, left : x + side + halo].transpose(2, 0, 1)[None]
        made = session.run(None, {session.get_inputs()[0].name: tile / np.float32(255)})[0]
        kept = made[0, :, y - top :, x - left :][:, :side, :side].transpose(1, 2, 0)
        result[y : y + side, x : x + side] = np.clip(kept * 255 + 0.5, 0, 255)
    tifffile.imwrite(image.with_name("by_hand.tif"), result)
    return time.perf_counter() - start


def compare_tiles(folder: Path) -> None:
    image, plan = write_picture(folder / "in.tif", 4000, 3008), folder / "plan.json"
    print_heading("Model", "Target", "Plan", "Predicted, s", "Run, s", "Best by hand, s")
    for name, target in [
        ("oidn_rt_ldr_small", "ort:cpu"),
        ("unet32", "native:cpu"),
        ("oidn_rt_ldr", "native:cpu"),
    ]:
        model = find_model(name, folder)
        flags = ["--image", "4000x3008", "--memory", "6G", "--on", target, "--plan", plan]
        figures = flatout("tune", model, *flags)["best"]["image"]
        run = flatout("run", model, image, folder / "out.tif", "--plan", plan, "--memory", "6G")
        method, by_hand = "streamed", ""
        if figures["tiling"]:
            method = "{width}x{height}".format(**figures["tiling"]["tile"])
            halo = flatout("inspect", model)["halo_px"]
            seconds, side = min(
                (tile_by_hand(model, image, side, halo), side) for side in (512, 1024, 2048)
            )
            by_hand = f"{seconds:.1f}, at {side} px"
        times = (f"{each['seconds']:.2f}" for each in (figures, run))
        print_row(f"`{name}`", f"`{target}`", method, *times, by_hand)


def check_causes(folder: Path) -> None:
    def saved(model: onnx.ModelProto, name: str) -> Path:
        onnx.save(model, folder / f"{name}.onnx")
        return folder / f"{name}.onnx"

    plain = saved(ailments.convolutions(), "plain")
    cpu, gpu = ["--on", "ort:cpu"], ["--on", "ort:webgpu"]
    cases: list[tuple[set[str], list[object]]] = [
        (set(), [find_model("resnet50", folder)]),
        ({"batch-cliff"}, [saved(ailments.with_cliff(), "cliff"), *cpu, "--batch", "16..256"]),
        ({"thread-scaling"}, [saved(ailments.serial(), "serial"), *cpu]),
        ({"fixed-cost"}, [find_model("toy", folder), *cpu]),
        ({"denormals"}, [saved(ailments.with_denormals(), "denormals"), *cpu]),
        ({"spinning-threads", "idle-slowdown"}, [plain, *cpu, "--rate", 20]),
        ({"too-many-threads"}, [plain, "--on", "ort:cpu,threads=2"]),
        ({"variant-slower"}, [plain, saved(ailments.convolutions(True), "int8"), *cpu]),
        ({"variant-differs"}, [plain, saved(ailments.convolutions(True, 0.2), "wrong"), *cpu]),
        (
            {"accelerator-slower-than-cpu", "slow-first-call"},
            [find_model("toy", folder), *cpu, *gpu],
        ),
        ({"accelerator-fallback"}, [saved(ailments.with_fallback(), "fallback"), *gpu]),
        ({"copy-bound"}, [saved(ailments.mostly_copies(), "copies"), *gpu]),
    ]
    (driver,) = ROOT.glob(".venv/lavapipe/share/vulkan/icd.d/*.json")
    os.environ.update(VK_DRIVER_FILES=str(driver), MESA_SHADER_CACHE_DISABLE="true")
    print_heading("Cause", "Named", "All its findings")
    for wanted, arguments in cases:
        under = ["taskset", "-c", "0"] if "too-many-threads" in wanted else []
        found = [finding["id"] for finding in flatout("tune", *arguments, under=under)["findings"]]
        is_right = wanted <= set(found) if wanted else not found
        cause = ", ".join(sorted(wanted)) or "none"
        print_row(cause, "yes" if is_right else "NO", ", ".join(found))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run tuning", description=__doc__)
    parts = ["causes", "tiles", "search"]
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--model", action="append", help="for the search; repeatable")
    arguments = parser.parse_args()
    parts = arguments.only or parts
    with tempfile.TemporaryDirectory() as scratch:
        if "causes" in parts:
            check_causes(Path(scratch))
        if "tiles" in parts:
            compare_tiles(Path(scratch))
        if "search" in parts:
            compare_searches(Path(scratch), arguments.model or list(MODELS))


if __name__ == "__main__":
    main()
