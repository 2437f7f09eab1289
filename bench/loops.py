"""The engines' own ways to time a model, for `flatout bench` to be held against."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.cpu_options import CpuOptions
from ai_edge_litert.options import Options

Call = Callable[[], object]


def onnxruntime_call(model: Path, shape: Sequence[int], threads: int) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    feed = {session.get_inputs()[0].name: np.random.default_rng(0).random(shape, np.float32)}
    return lambda: session.run(None, feed)


def litert_call(model: Path, shape: Sequence[int], threads: int) -> Call:
    options = Options(cpu_options=CpuOptions(num_threads=threads))
    compiled = CompiledModel.from_file(str(model), options=options)
    # LiteRT's own annotation names a variable, which is no type.
    inputs: list[Any] = compiled.create_input_buffers(0)
    outputs = compiled.create_output_buffers(0)
    inputs[0].write(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    return lambda: compiled.run_by_index(0, inputs, outputs)


def latencies(call: Call, seconds: float) -> list[tuple[float, float]]:
    """When each call ended, and how long it took."""
    calls = []
    last = start = time.perf_counter()
    while last - start < seconds:
        call()
        before, last = last, time.perf_counter()
        calls.append((last - start, last - before))
    return calls


def loop_median_ms(call: Call, seconds: float) -> float:
    latencies(call, 0.2)
    return 1e3 * float(np.median([took for _, took in latencies(call, seconds)]))


def benchmark_app_median_ms(model: Path, shape: Sequence[int], threads: int, seconds: int) -> float:
    program = Path(sys.executable).with_name("benchmark_app")
    flags = (
        f"-hint none -api sync -nstreams 1 -nthreads {threads} -infer_precision f32 -t {seconds}"
    )
    command = [str(program), "-m", str(model), "-shape", str(list(shape)), *flags.split()]
    if model.suffix == ".onnx":
        # Otherwise it gives an image input bytes, and times their conversion too.
        command += ["-ip", "f32"]
    log = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    found = re.search(r"Median:\s+([\d.]+) (ms|us)", log)
    if found is None:
        raise SystemExit(log)
    return float(found[1]) / (1000 if found[2] == "us" else 1)
