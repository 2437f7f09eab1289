"""The peer of native:cuda: exact tiling in PyTorch, host to host, at its best settings."""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from peer import spans

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TILES = ((1024, 1), (1024, 4), (1536, 1), (2048, 1), (3072, 1))
ROUNDS = 5


class Setting(NamedTuple):
    layout: str
    side: int
    batch: int


def conv(before: int, after: int) -> nn.Module:
    return nn.Conv2d(before, after, 3, padding=1)


class Unet32(nn.Module):
    """These two are twins of the networks in models.py, but for their weights."""

    def __init__(self) -> None:
        super().__init__()

        def level(before: int, after: int) -> nn.Module:
            return nn.Sequential(
                conv(before, after), nn.ReLU(True), conv(after, after), nn.ReLU(True)
            )

        self.downs = nn.ModuleList(map(level, (3, 32, 64, 128, 256), (32, 64, 128, 256, 512)))
        widths = (256, 128, 64, 32)
        self.doublings = nn.ModuleList(nn.ConvTranspose2d(2 * each, each, 2, 2) for each in widths)
        self.ups = nn.ModuleList(level(2 * each, each) for each in widths)
        self.last = nn.Conv2d(32, 3, 1)

    def forward(self, x: Any) -> Any:
        skips = []
        for down in self.downs[:-1]:
            skips.append(down(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.downs[-1](x)
        for doubling, up in zip(self.doublings, self.ups, strict=True):
            x = up(torch.cat([doubling(x), skips.pop()], 1))
        return self.last(x)


class Compact64(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = [part for before in [3] + [64] * 16 for part in (conv(before, 64), nn.PReLU(64))]
        self.body = nn.Sequential(*layers, conv(64, 12), nn.PixelShuffle(2))

    def forward(self, x: Any) -> Any:
        return self.body(x) + functional.interpolate(x, scale_factor=2)


def tiler(
    network: nn.Module,
    image: Any,
    result: Any,
    geometry: dict[str, Any],
    setting: Setting,
) -> Callable[[int | None], float]:
    """A function that runs the first so many batches, or all, and gives the whole image's time."""
    layout, side, batch = getattr(torch, setting.layout), setting.side, setting.batch
    scale, dtype = int(geometry["scale"]), next(network.parameters()).dtype
    cuts = [
        spans(size, math.ceil(size / side), geometry["halo_px"], geometry["alignment_px"])
        for size in image.shape[:2]
    ]
    (height, rows), (width, columns) = cuts
    tiles = list(itertools.product(rows, columns))
    groups = [tiles[first : first + batch] for first in range(0, len(tiles), batch)]

    def run(most: int | None) -> float:
        start = time.perf_counter()
        pixels = image if most else image.to(DEVICE, non_blocking=True)
        made = torch.empty_like(result, device=DEVICE)
        for group in groups[:most]:
            given = torch.stack(
                [pixels[y : y + height, x : x + width].to(DEVICE) for (y, *_), (x, *_) in group]
            )
            outputs = network(
                (given.permute(0, 3, 1, 2).to(dtype) / 255).contiguous(memory_format=layout)
            )
            for output, ((y, top, bottom), (x, left, right)) in zip(outputs, group, strict=True):
                kept = output[
                    :,
                    (top - y) * scale : (bottom - y) * scale,
                    (left - x) * scale : (right - x) * scale,
                ]
                made[top * scale : bottom * scale, left * scale : right * scale] = (
                    (kept * 255).round_().clamp_(0, 255).permute(1, 2, 0)
                )
        result[: 1 if most else None].copy_(made[: 1 if most else None])
        return (time.perf_counter() - start) * len(groups) / len(groups[:most])

    return run


@torch.inference_mode()  # type: ignore[untyped-decorator]
def best_seconds(
    name: str,
    shape: tuple[int, int, int],
    geometry: dict[str, Any],
    precision: str,
    memory_bytes: int,
    finalists: list[Setting],
) -> dict[str, Any]:
    """Tries only the `finalists`. If there are none, it first searches, and adds the best two."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    scale = int(geometry["scale"])
    image = torch.randint(256, shape, dtype=torch.uint8)
    result = torch.empty((shape[0] * scale, shape[1] * scale, 3), dtype=torch.uint8)
    if DEVICE == "cuda":
        image, result = image.pin_memory(), result.pin_memory()
        torch.cuda.set_per_process_memory_fraction(
            min(1.0, memory_bytes / torch.cuda.mem_get_info()[1])
        )

    @cache
    def trial(setting: Setting) -> tuple[float, Callable[[int | None], float]]:
        network: Any = Unet32() if name == "unet32" else Compact64()
        dtype = torch.half if precision == "fp16" else torch.float
        network.to(DEVICE, dtype, memory_format=getattr(torch, setting.layout))
        run = tiler(network, image, result, geometry, setting)
        try:
            run(1)
            return run(3), run
        except torch.OutOfMemoryError:
            return math.inf, run

    def fastest(settings: Iterable[Setting]) -> list[Setting]:
        return sorted(settings, key=lambda setting: trial(setting)[0])

    if not finalists:
        # cuDNN's search takes seconds for each shape, so only the faster layout tries them all.
        layouts = ("channels_last", "contiguous_format")
        layout = fastest(Setting(each, *TILES[0]) for each in layouts)[0].layout
        finalists += fastest(Setting(layout, *tile) for tile in TILES)[:2]
    seconds, best = min(
        (trial(setting)[1](None), setting)
        for setting in finalists * ROUNDS
        if trial(setting)[0] < math.inf
    )
    trial.cache_clear()
    torch.cuda.empty_cache()
    return {"seconds": seconds, **best._asdict()}
