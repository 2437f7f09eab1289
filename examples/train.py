"""Trains denoise.onnx on generated pictures and draws noisy.jpg, both beside this script.

python3 -m venv /tmp/train && /tmp/train/bin/pip install -r requirements/train.txt
/tmp/train/bin/python examples/train.py
"""

import io
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

HERE = Path(__file__).parent
STEPS, BATCH, PATCH_PX, PICTURE_PX, PICTURES = 24000, 8, 64, 192, 1200
Pixels = NDArray[np.uint8]


def draw_picture(random: np.random.Generator, width: int, height: int, shapes: int) -> Pixels:
    """Shaded discs, polygons and lines on a smooth ground, drawn large to antialias them."""
    size = (3 * width, 3 * height)

    def wash() -> Image.Image:
        corners = random.integers(20, 236, 3) + random.normal(0, 35, (3, 3, 3))
        small = Image.fromarray(corners.clip(0, 255).astype(np.uint8))
        return small.resize(size, Image.Resampling.BICUBIC)

    picture = wash()
    for _ in range(shapes):
        mask = Image.new("L", size)
        pen = ImageDraw.Draw(mask)
        centre = random.uniform(0, size)
        radius = min(size) * random.uniform(0.15, 0.55) ** 2
        points = [(x, y) for x, y in centre + random.normal(0, radius, (3, 2))]
        kind = random.integers(4)
        if kind == 0:
            pen.polygon(points, fill=255)
        elif kind == 1:
            pen.line(points, fill=255, width=int(random.integers(4, 14)))
        elif kind == 2:
            pen.circle(tuple(centre), radius, outline=255, width=int(random.integers(5, 20)))
        else:
            pen.circle(tuple(centre), radius, fill=255)
        picture.paste(wash(), mask=mask)
    return np.asarray(picture.reduce(3))


def noisy_jpeg(random: np.random.Generator, picture: Pixels, sigma: float) -> bytes:
    noisy = (picture + random.normal(0, sigma, picture.shape)).round().clip(0, 255)
    file = io.BytesIO()
    Image.fromarray(noisy.astype(np.uint8)).save(file, "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def level(before: int, after: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, after, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(after, after, 3, padding=1),
        nn.ReLU(),
    )


class Denoiser(nn.Module):
    """A U-Net of three levels that predicts the noise and subtracts it."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([level(3, 16), level(16, 32)])
        self.bottom = level(32, 64)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in (32, 16))
        self.up = nn.ModuleList([level(64, 32), level(32, 16)])
        self.noise = nn.Conv2d(16, 3, 3, padding=1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x, skips = (image - 0.5) * 4, []
        for down in self.down:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            x = up(torch.cat([enlarge(x), skips.pop()], dim=1))
        return torch.sub(image, self.noise(x))


def train(random: np.random.Generator) -> Denoiser:
    pairs = []
    for _ in range(PICTURES):
        clean = draw_picture(random, PICTURE_PX, PICTURE_PX, int(random.integers(1, 20)))
        noisy = Image.open(io.BytesIO(noisy_jpeg(random, clean, random.uniform(3, 36))))
        pairs.append(np.stack([np.asarray(noisy), clean]))

    def patch() -> Pixels:
        y, x = random.integers(PICTURE_PX - PATCH_PX, size=2)
        return pairs[random.integers(PICTURES)][:, y : y + PATCH_PX, x : x + PATCH_PX]

    network = Denoiser()
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=STEPS)
    for step in range(STEPS):
        batch = torch.from_numpy(np.stack([patch() for _ in range(BATCH)], axis=1))
        given, wanted = batch.permute(0, 1, 4, 2, 3) / 255
        loss = (network(given) - wanted).abs().mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 0.2)
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: mean error {255 * loss.item():.2f} levels", flush=True)
    network.eval()
    return network


def export(network: Denoiser, path: Path) -> None:
    size = {2: 4 * torch.export.Dim("height_4"), 3: 4 * torch.export.Dim("width_4")}
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, 64, 96),),
        path,
        input_names=["noisy"],
        output_names=["clean"],
        dynamic_shapes=(size,),
        external_data=False,
    )
    # The exporter records stack traces, which hold the paths of whoever trained the model.
    model = onnx.load(path)
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    onnx.save(model, path)


def main() -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    export(train(np.random.default_rng(0)), HERE / "denoise.onnx")
    unseen = np.random.default_rng(7)
    (HERE / "noisy.jpg").write_bytes(noisy_jpeg(unseen, draw_picture(unseen, 480, 320, 45), 28))


if __name__ == "__main__":
    main()
