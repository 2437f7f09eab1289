"""Writes a small file of each format that `explain` reads into a folder."""

import gzip
import json
import random
import shutil
import sys
from pathlib import Path

import trace_files
from cuda_model import random_program

TESTS = Path(__file__).resolve().parent.parent

folder = Path(sys.argv[1])
for path in [*TESTS.glob("logs/*"), *TESTS.glob("stored/bench*"), *TESTS.glob("../examples/*.csv")]:
    shutil.copy(path, folder)

process = random_program(random.Random(3), 14)
for name, layout in [("nvprof", trace_files.nvprof_tables), ("nsight", trace_files.nsight_tables)]:
    (folder / name).unlink(missing_ok=True)
    layout(process).save(folder / name)
(folder / "zipped").write_bytes(gzip.compress(trace_files.kineto(process).encode()))

shapes = {
    "input_type_shape": [{"float": [1, 3, 8, 8]}, {"float": [4, 3, 3, 3]}],
    "output_type_shape": [{"float": [1, 4, 6, 6]}],
}
node = {"cat": "Node", "name": "a_kernel_time", "ts": 1, "dur": 5}
nodes = [
    node | {"args": shapes | {"op_name": op, "provider": device}}
    for op, device in [
        ("Conv", "CUDA"),
        ("MatMul", "CPU"),
        ("Gemm", "CPU"),
        ("ConvTranspose", "CPU"),
    ]
]
counters = {"nodes": [{"name": "a", "status": "EXECUTED", "real_time": 1}]}
documents = {
    "ort": [*nodes, {"cat": "Session", "name": "model_run", "ts": 0, "dur": 30}] * 2,
    "times": [
        {"startH2dMs": 0, "endD2hMs": 2, "computeMs": 1, "latencyMs": 2, "h2dMs": 1, "endEnqMs": 1}
    ]
    * 16,
    "profile": [
        {"count": 1},
        *({"name": name, "averageMs": 1} for name in ("x to nvm", "{a}", "b")),
    ],
    "layers": {"Layers": [{"Name": "a", "LayerType": "DLA"}, {"Name": "b"}]},
    "report": {
        "cmd_options": {"d": "GPU"},
        "execution_results": {"throughput": "2"},
        "avg_performance": counters,
    },
}
texts = {name: json.dumps(document) for name, document in documents.items()} | {
    "kineto": trace_files.kineto(process),
    "nvprof.csv": trace_files.nvprof_trace(process, True),
    "nvprof.txt": trace_files.nvprof_trace(process, False),
    "sheet": "Title\nModel;Batch;Size;CPU ms;GPU (fps)\n;;;ms;\na;1.024;s;0,5;2 ms\n;2;t;n/a;3\n",
    "benchmark_app": """benchmark_app -m a.xml -d GPU -shape [2,3]
[Step 1/11]
Model batch size: 2
2 inference requests
a EXECUTED layerType: Reorder execType: j realTime (ms): 1
Count: 9 iterations
Median: 2 ms
Throughput: 5 FPS
Command line parameters
d;CPU
Execution results
throughput;3
layerName;x
a;EXECUTED;Conv;j;1;1""",
}
for name, text in texts.items():
    (folder / name).write_text(text)
