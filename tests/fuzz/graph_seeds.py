"""Writes small models of many kinds into a folder."""

import shutil
import sys
from pathlib import Path

import onnx

import global_networks
from random_graphs import RandomGraph

MOST_BYTES = 16384

folder = Path(sys.argv[1])
for path in Path(__file__).parent.parent.glob("exports/*.onnx"):
    if path.stat().st_size <= MOST_BYTES:
        shutil.copy(path, folder)

global_networks.WIDTH = 4
models = [global_networks.around(block) for block in global_networks.BLOCKS]
models += [RandomGraph(seed).proto for seed in range(400)]
for number, model in enumerate(models):
    if model.ByteSize() <= MOST_BYTES:
        onnx.save(model, folder / f"{number}.onnx")
