"""The other engines, each at its best settings, through the processes of peer.py."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from program_calls import ROOT

PACKAGES = ROOT / "build/peers"
NAMES = {"ort": "ONNX Runtime", "openvino": "OpenVINO", "ncnn": "ncnn", "monai": "MONAI"}
TILES_PX = (256, 384, 512, 768, 1024)


def install() -> None:
    wanted, installed = ROOT / "requirements/peers.txt", PACKAGES / "installed.txt"
    if installed.exists() and installed.read_text() == wanted.read_text():
        return
    shutil.rmtree(PACKAGES, ignore_errors=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--target",
        str(PACKAGES),
    ]
    subprocess.run([*pip, "--requirement", wanted], check=True)
    shutil.copy(wanted, installed)


def freed(model: Path, folder: Path) -> tuple[Path, int]:
    """A copy with its declared rows and columns freed, and its input's channels."""
    network = onnx.load(model)
    del network.graph.value_info[:]
    weights = {weight.name for weight in network.graph.initializer}
    given = next(port for port in network.graph.input if port.name not in weights)
    sizes = given.type.tensor_type.shape.dim
    for axis in (2, 3):
        sizes[axis].dim_param = f"size{axis}"
    network.graph.output[0].type.tensor_type.ClearField("shape")
    for node in network.graph.node:
        # ncnn's converter needs this default spelled out.
        if node.op_type == "Resize" and all(each.name != "mode" for each in node.attribute):
            node.attribute.append(onnx.helper.make_attribute("mode", "nearest"))
    path = folder / f"freed_{model.name}"
    onnx.save(network, path)
    return path, sizes[1].dim_value


@dataclass(frozen=True)
class Setting:
    """`copies` processes share the threads, and each calls on square tiles."""

    side: int = 512
    copies: int = 1


class Peer:
    def __init__(self, engine: str, model: Path, folder: Path, threads: int) -> None:
        self.engine, self.threads, self.folder = engine, threads, folder
        self.model, self.channels = freed(model, folder)
        self.leaders, self.setting, self.peak_mb = [Setting()], Setting(), 0.0
        self.environment = dict(os.environ)
        if engine in ("ncnn", "monai"):
            install()
            self.environment["PYTHONPATH"] = str(PACKAGES)
        if engine == "ncnn":
            shape = f"[1,{self.channels},{{0}},{{0}}]"
            shapes = f"inputshape={shape.format(64)}", f"inputshape2={shape.format(96)}"
            command: list[str | Path] = [PACKAGES / "pnnx/pnnx", self.model, *shapes, "fp16=0"]
            subprocess.run(command, capture_output=True, check=True, cwd=folder)

    def command(self, mode: str, threads: int, *arguments: object) -> list[str]:
        words = (ROOT / "bench/peer.py", mode, self.engine, self.model, threads, *arguments)
        return [sys.executable, *map(str, words)]

    def call(self, mode: str, *arguments: object) -> None:
        command = self.command(mode, self.threads, *arguments)
        subprocess.run(command, check=True, env=self.environment)

    def output(self, tensor: np.ndarray) -> np.ndarray:
        given, made = self.folder / "given.npy", self.folder / "made.npy"
        np.save(given, tensor)
        self.call("tensor", given, made)
        return np.asarray(np.load(made))

    def measure(self, setting: Setting, seconds: float) -> tuple[float, float]:
        """MP/s, warm, with no overlap and no files; and the peak MB."""
        copies = setting.copies
        command = self.command("bare", self.threads // copies, self.channels, setting.side)
        with ExitStack() as stack:
            pipes = []
            for _ in range(copies):
                process = stack.enter_context(
                    subprocess.Popen(
                        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.environment
                    )
                )
                assert process.stdin
                assert process.stdout
                pipes.append((process.pid, process.stdin, process.stdout))
            for _, _, answers in pipes:
                answers.readline()
            for _, orders, _ in pipes:
                orders.write(f"{seconds}\n".encode())
                orders.flush()
            rate = sum(float(answers.readline()) for _, _, answers in pipes)
            statuses = (Path(f"/proc/{pid}/status").read_text() for pid, _, _ in pipes)
            peak_mb = sum(int(text.split("VmHWM:")[1].split()[0]) for text in statuses) / 1024
        return rate, peak_mb

    def bare_rate(self, seconds: float) -> float:
        """The best leader's, as one trial can mislead. Sets `setting` and `peak_mb`."""
        figures = {setting: self.measure(setting, seconds) for setting in self.leaders}
        self.setting = max(figures, key=figures.__getitem__)
        rate, self.peak_mb = figures[self.setting]
        return rate

    def tune(self, seconds: float) -> "Peer":
        """Tries larger tiles until two have lost, for each way to divide the threads."""
        if self.engine == "monai":
            # Nine windows: more would overlap more.
            self.leaders = [Setting(640, self.threads)]
            return self
        rates: dict[Setting, float] = {}
        for copies in {1, self.threads}:
            tried: list[Setting] = []
            for side in TILES_PX:
                tried.append(Setting(side, copies))
                rates[tried[-1]] = self.measure(tried[-1], seconds)[0]
                if max(tried, key=rates.__getitem__) not in tried[-2:]:
                    break
        self.leaders = sorted(rates, key=rates.__getitem__)[-3:]
        return self
