"""Holds `flatout bench` against the engines' own timing, and counts how often its verdicts err."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx

import loops
from builder import Builder
from models import find_model
from program_calls import BINARIES, CORES, ROOT, bench
from tables import print_heading, print_row

MODELS = [
    "resnet50",
    "cls_ppocr_mobile_v2",
    "det_ultraface_rfb320",
    "espcn_x3",
    "oidn_rt_ldr",
    "oidn_rt_ldr_small",
    "ppocrv3_det_dbnet",
    "selfie_seg_landscape",
    "unet_sedgen",
    "waifu2x_upconv7_noise1_x2",
    "mobilenet_v1_0.25_128_quant",
    "mobilenet_v1_0.75_192_quant",
    "deeplabv3_mnv2_dm05_pascal_quant",
]


def peer_median_ms(target: str, model: Path, shape: list[int]) -> float:
    if target == "openvino:cpu":
        return loops.benchmark_app_median_ms(model, shape, CORES, 1)
    make_call = loops.litert_call if target == "litert:cpu" else loops.onnxruntime_call
    return loops.loop_median_ms(make_call(model, shape, CORES), 1)


def compare_medians(models: list[Path], rounds: int) -> None:
    print_heading("Model", "Plain loop, ms", "Ratio", "`benchmark_app`, ms", "Ratio")
    for model in models:
        cells = []
        for target in ("litert:cpu" if model.suffix == ".tflite" else "ort:cpu", "openvino:cpu"):
            peers, ratios = [], []
            for _ in range(rounds):
                flags = ["--on", target, "--threads", CORES, "--budget", "1s"]
                row = bench(model, *flags)["results"][0]
                peers.append(peer_median_ms(target, model, row["shapes"][0]))
                ratios.append(row["latency_ms"]["p50"] / peers[-1])
            cells += [f"{statistics.median(peers):.3g}", f"{statistics.median(ratios):.3f}"]
        print_row(f"`{model.stem}`", *cells)


def chain(folder: Path, layers: int) -> Path:
    """Equal convolutions, so that its time is in proportion to their number."""
    net = Builder()
    x = "x"
    for _ in range(layers):
        x = net.node("Relu", net.conv(x, 64, 64))
    onnx.save(net.model(x, (1, 64, 38, 38)), folder / f"chain{layers}.onnx")
    return folder / f"chain{layers}.onnx"


def count_live_verdicts(folder: Path, runs: int) -> None:
    short, long = chain(folder, 40), chain(folder, 44)
    false_wins = found = 0
    seconds, spreads, medians = [], [], []
    for _ in range(runs):
        false_wins += bench(short, "--on", "ort:cpu", "--on", "ort:cpu")["results"][1]["rank"] == 2
        last = bench(short, long, "--on", "ort:cpu")["results"][1]
        found += last["rank"] == 2 and last["model"] == str(long)
        alone = bench(short, "--on", "ort:cpu", "--budget", "4.5s")
        row = alone["results"][0]
        interval = row["items_per_second_interval"]
        spreads.append((interval["high"] - interval["low"]) / 2 / row["items_per_second"])
        seconds.append(alone["seconds"])
        medians.append(row["latency_ms"]["p50"])
    tight = sum(spread <= 0.02 and took <= 5 for spread, took in zip(spreads, seconds, strict=True))
    print(f"Live, of {runs} runs with a model of {statistics.median(medians):.1f} ms:")
    print(f"- identical targets got a winner in {false_wins};")
    print(f"- a 10% difference was found in {found};")
    print(f"- the interval was within 2% within 5 s in {tight}", end=" ")
    print(f"(median {statistics.median(spreads):.1%}, after {statistics.median(seconds):.1f} s).")


def record_noise(folder: Path, path: Path, seconds: int) -> None:
    """The time of one fixed call on all cores, in microseconds, for each 10 ms in turn."""
    call = loops.onnxruntime_call(chain(folder, 2), (1, 64, 38, 38), CORES)
    loops.latencies(call, 1)
    ends = [end for end, _ in loops.latencies(call, seconds)]
    calls_done = np.interp(np.arange(ends[0], seconds, 0.01), ends, np.arange(len(ends)))
    np.savetxt(path, 1e4 / np.diff(calls_done), "%.0f")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run measurement", description=__doc__)
    parts = ["replays", "medians", "live"]
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--model", action="append", help="for the medians; repeatable")
    parser.add_argument("--rounds", type=int, default=5, help="for the medians")
    parser.add_argument("--runs", type=int, default=20, help="for the live verdicts")
    parser.add_argument(
        "--record", type=Path, help="only record two minutes of noise, to this file"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.record:
            record_noise(folder, arguments.record, 120)
            return
        parts = arguments.only or parts
        if "replays" in parts:
            recordings = sorted((ROOT / "tests/noise").glob("*.txt"))
            subprocess.run([BINARIES / "flatout_harness", *recordings], check=True)
        if "medians" in parts:
            models = [find_model(name, folder) for name in arguments.model or MODELS]
            compare_medians(models, arguments.rounds)
        if "live" in parts:
            count_live_verdicts(folder, arguments.runs)


if __name__ == "__main__":
    main()
