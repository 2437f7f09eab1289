"""What one ONNX Runtime call on the whole image gives, framed as the manual promises."""

import math

import numpy as np
import onnx
import onnxruntime


def noise(rows, columns, bands=3, seed=0):
    return np.random.default_rng(seed).random((rows, columns, bands), np.float32)


def levels(rows, columns, bands=3, dtype=np.uint8):
    limits = np.iinfo(dtype)
    shape = (rows, columns, bands)
    return np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def call(model, tensor):
    """Runs a model, or a model's file, with its declared sizes freed."""
    freed = onnx.ModelProto()
    freed.CopyFrom(model if isinstance(model, onnx.ModelProto) else onnx.load(model))
    del freed.graph.value_info[:]
    weights = {weight.name for weight in freed.graph.initializer}
    given = next(port for port in freed.graph.input if port.name not in weights)
    for port in (given, *freed.graph.output):
        port.type.tensor_type.ClearField("shape")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(freed.SerializeToString(), options)
    return session.run(None, {given.name: np.ascontiguousarray(tensor)})[0]


def whole(model, pixels, scale=1, multiple=1, trim=0, least=1, channels_last=False):
    """`multiple` and `least` constrain the size that is left after trimming."""
    sides = pixels.shape[:2]
    extra = [-(-max(side, least) // multiple) * multiple - side for side in sides]
    padded = np.pad(pixels, [*((trim, trim + more) for more in extra), (0, 0)], "edge")
    if channels_last:
        result = call(model, padded[None])[0]
    else:
        result = call(model, padded.transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)
    rows, columns = (math.ceil(side * scale) for side in sides)
    assert result.shape[0] >= rows
    assert result.shape[1] >= columns
    return result[:rows, :columns]


def assert_exact(result, expected):
    """Within 1e-4 of the output's range or largest magnitude."""
    assert result.shape == expected.shape
    assert np.isfinite(expected).all()
    allowed = 1e-4 * max(np.ptp(expected), np.abs(expected).max())
    assert np.abs(result - expected).max() <= allowed


def whole_of(graph, pixels):
    """For a RandomGraph."""
    return whole(graph.proto, pixels, graph.scale, graph.multiple, graph.trim, graph.least)
