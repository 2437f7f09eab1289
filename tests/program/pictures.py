"""Image files through models that change nothing, or only enlarge."""

import numpy as np
from PIL import Image

from builder import Builder


def identity(channels=3, scale=1):
    net = Builder()
    weights = np.zeros((channels, channels, 3, 3))
    weights[..., 1, 1] = np.eye(channels)
    x = net.node("Conv", "x", net.constant(weights), pads=[1] * 4)
    return net.model(net.resize(x, scale), (1, channels, "h", "w"))


def convert(flatout, source, destination, channels=3, scale=1, *flags):
    return flatout.json(
        "run", flatout.model(identity(channels, scale)), source, destination, *flags
    )


def decoded(flatout, name):
    return np.atleast_3d(Image.open(flatout.folder / name))


def doubled(pixels):
    return pixels.repeat(2, 0).repeat(2, 1)


def smooth(rows, columns):
    """A picture that lossy formats keep well."""
    corners = np.random.default_rng(0).integers(30, 226, (3, 4, 3), np.uint8)
    return np.asarray(Image.fromarray(corners).resize((columns, rows), Image.Resampling.BICUBIC))
