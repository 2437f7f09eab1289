"""Usage: gpu_models.py FOLDER. Writes the models that scripts/gpu-check takes along."""

import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from models import compact64, unet32
from program_calls import ROOT

folder = Path(sys.argv[1])
(folder / "small").mkdir(parents=True)
for make in (unet32, compact64):
    model = make()
    # Weights of few digits compress, and take the same time.
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT:
            short = numpy_helper.to_array(weight).view(np.uint32) & np.uint32(0xFFF00000)
            weight.raw_data = short.tobytes()
    onnx.save(model, folder / f"{make.__name__}.onnx")

random_graph = runpy.run_path(str(ROOT / "tests/program/random_graphs.py"))["RandomGraph"]
for seed in range(24):
    onnx.save(random_graph(seed).proto, folder / f"small/random{seed}.onnx")
for path in ROOT.glob("tests/exports/*_dynamo_free.onnx"):
    shutil.copy(path, folder / "small")
