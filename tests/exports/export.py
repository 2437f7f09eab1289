"""Writes the models beside this script: small networks of well-known kinds, with seeded weights,
through both of PyTorch's exporters. It needs requirements/train.txt."""

import itertools
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional


def conv(before, after, kernel=3, **options):
    return nn.Conv2d(before, after, kernel, padding=kernel // 2, **options)


class Parts(nn.Module):
    """A network given as a function of the image and its layers."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def residual(*layers):
    return Parts(lambda x, body: x + body(x), nn.Sequential(*layers))


def scaled_by(*layers):
    return Parts(lambda x, gate: x * gate(x), nn.Sequential(*layers))


class PixelNorm(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.gain = nn.Parameter(torch.rand(channels) + 0.5)

    def forward(self, x):
        centred = x - x.mean(1, keepdim=True)
        spread = (centred.pow(2).mean(1, keepdim=True) + 1e-6).sqrt()
        return self.gain.view(1, -1, 1, 1) * (centred / spread) + 0.1


def nafnet():
    def block(width):
        gate = Parts(lambda x: torch.mul(*x.chunk(2, dim=1)))
        mixing = conv(width, 2 * width, 1), conv(2 * width, 2 * width, groups=2 * width), gate
        attention = scaled_by(nn.AdaptiveAvgPool2d(1), conv(width, width, 1))
        return nn.Sequential(
            residual(PixelNorm(width), *mixing, attention, conv(width, width, 1)),
            residual(PixelNorm(width), conv(width, 2 * width, 1), gate, conv(width, width, 1)),
        )

    def padded(x, body):
        rows, columns = x.shape[2:]
        return body(functional.pad(x, (0, columns % 2, 0, rows % 2)))[:, :, :rows, :columns]

    inner = residual(nn.Conv2d(6, 12, 2, 2), block(12), conv(12, 24, 1), nn.PixelShuffle(2))
    return Parts(padded, residual(conv(3, 6), block(6), inner, conv(6, 3)))


def rrdb():
    def dense(x, *layers):
        features = [x]
        for layer in layers[:-1]:
            features.append(functional.leaky_relu(layer(torch.cat(features, 1)), 0.2))
        return layers[-1](torch.cat(features, 1)) * 0.2 + x

    def block():
        return Parts(dense, conv(6, 3), conv(9, 3), conv(12, 3), conv(15, 6))

    trunk = Parts(lambda x, body: body(x) * 0.2 + x, nn.Sequential(block(), block()))
    doubling = [nn.Upsample(scale_factor=2), conv(6, 6), nn.LeakyReLU(0.2)]
    return nn.Sequential(
        nn.PixelUnshuffle(2), conv(12, 6), residual(trunk), *doubling, *doubling, conv(6, 3)
    )


def style():
    def layer(before, after, kernel=3, stride=1):
        return nn.Sequential(
            nn.ReflectionPad2d(kernel // 2),
            nn.Conv2d(before, after, kernel, stride),
            nn.InstanceNorm2d(after, affine=True),
            nn.ReLU(),
        )

    middle = layer(4, 8, stride=2), residual(layer(8, 8), layer(8, 8)), nn.Upsample(scale_factor=2)
    return nn.Sequential(layer(3, 4, 9), *middle, layer(8, 4), conv(4, 3, 9))


def mobile_encoder():
    """Depthwise and strided, with squeeze-and-excite in both of its usual spellings."""

    def excite(x, dense):
        batch, channels = x.shape[:2]
        pooled = functional.adaptive_avg_pool2d(x, 1).view(batch, channels)
        return x * dense(pooled).view(batch, channels, 1, 1).expand_as(x)

    def decode(x, encoder):
        return functional.interpolate(encoder(x), x.shape[2:], mode="bilinear")

    means = Parts(lambda x: x.mean((2, 3), keepdim=True))
    encoder = nn.Sequential(
        *(conv(3, 8, stride=2), nn.BatchNorm2d(8), nn.Hardswish()),
        *(conv(8, 16, 1), nn.ReLU6(), conv(16, 16, 5, stride=2, groups=16), nn.SiLU()),
        scaled_by(means, conv(16, 4, 1), nn.ReLU(), conv(4, 16, 1), nn.Hardsigmoid()),
        conv(16, 8, 1),
        Parts(excite, nn.Sequential(nn.Linear(8, 2), nn.ReLU(), nn.Linear(2, 8), nn.Sigmoid())),
        conv(8, 5, 1),
    )
    return Parts(decode, encoder)


def group_norm():
    def spelled_out(x):
        centred = x - x.mean((2, 3), keepdim=True)
        return centred / (x.var((2, 3), keepdim=True, unbiased=False) + 1e-5).sqrt()

    return nn.Sequential(
        *(conv(3, 8), nn.GroupNorm(4, 8), nn.SiLU(), conv(8, 6), nn.GroupNorm(1, 6), nn.GELU()),
        *(conv(6, 6), Parts(spelled_out), conv(6, 3)),
    )


def attention_block():
    """Channel attention from the mean and the maximum, then attention over the pixels."""

    def channels(x, dense):
        return dense(functional.adaptive_avg_pool2d(x, 1)) + dense(x.amax((2, 3), keepdim=True))

    summary = Parts(lambda x: torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True)[0]], 1))
    dense = nn.Sequential(conv(8, 2, 1), nn.ReLU(), conv(2, 8, 1))
    return nn.Sequential(
        conv(3, 8),
        scaled_by(Parts(channels, dense), nn.Sigmoid()),
        scaled_by(summary, conv(2, 1, 7), nn.Sigmoid()),
        conv(8, 3),
    )


def convnext():
    def last(x, body):
        return body(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    dense = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))
    return nn.Sequential(
        conv(3, 8), residual(conv(8, 8, 7, groups=8), Parts(last, dense)), conv(8, 3)
    )


def resizing():
    corners = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)
    cubic = nn.Upsample(scale_factor=2, mode="bicubic")
    return nn.Sequential(
        conv(3, 8), residual(nn.MaxPool2d(2), conv(8, 8), corners), cubic, conv(8, 3)
    )


def export(make, dynamo, is_free):
    torch.manual_seed(0)
    sizes = {2: "height", 3: "width"}
    free = {"dynamic_axes": {"x": sizes}}
    if dynamo:
        free = {"dynamic_shapes": [dict.fromkeys(sizes, torch.export.Dim.AUTO)]}
    name = f"{make.__name__}_{'dynamo' if dynamo else 'script'}_{'free' if is_free else 'fixed'}"
    path = Path(__file__).with_name(f"{name}.onnx")
    example = (torch.rand(1, 3, 48, 64),)
    options = {"dynamo": dynamo, "input_names": ["x"], "external_data": False, "verbose": False}
    torch.onnx.export(make().eval(), example, path, **options, **(free if is_free else {}))
    # They hold stack traces, with the paths of whoever exported.
    model = onnx.load(path)
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.initializer, *graph.input):
        part.ClearField("metadata_props")
    onnx.save(model, path)


if __name__ == "__main__":
    kinds = (nafnet, rrdb, style, mobile_encoder, group_norm, attention_block, convnext, resizing)
    for case in itertools.product(kinds, (False, True), (False, True)):
        export(*case)
