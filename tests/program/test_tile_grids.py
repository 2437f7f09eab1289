"""The tiles that `inspect --image` works out."""

import numpy as np
import onnxruntime
import pytest

import models
from program import EXAMPLE
from reference import noise


def test_arithmetic_answers_small_tiles_or_big(flatout):
    flags = [
        "--image",
        "6000x4000",
        "--memory",
        "6G",
        "--tile",
        "128,256,1024,2048",
        "--batch",
        "1,4",
    ]
    tiles = flatout.json("inspect", flatout.model(models.unet32()), *flags)["tiles"]
    rows = {
        (row["tile"]["width"], row["tile"]["height"], row["batch"]): row for row in tiles["options"]
    }
    assert "keeps nothing" in rows[128, 128, 1]["ruled_out"]
    assert "does not fit" in rows[2048, 2048, 4]["ruled_out"]
    assert rows[256, 256, 1]["inner_work_factor"] == 16
    for side, count, inner, whole in [(1024, 35, 1.51, 1.53), (2048, 12, 1.22, 2.10)]:
        row = rows[side, side, 1]
        assert row["columns"] * row["rows"] == count
        assert (row["inner_work_factor"], row["work_factor"]) == pytest.approx(
            (inner, whole), abs=0.006
        )
    assert tiles["chosen"]["divides_evenly"]
    assert tiles["chosen"]["work_factor"] < 1.25


def test_the_exported_grid_tiles_exactly_in_ones_own_code(flatout):
    pixels = noise(601, 703, seed=1)
    right, _ = flatout.run(EXAMPLE[0], pixels)
    grid = flatout.json("inspect", EXAMPLE[0], "--image", "703x601", "--memory", "60M")["tiles"][
        "grid"
    ]
    assert min(len(grid["rows"]), len(grid["columns"])) > 1
    session, got = onnxruntime.InferenceSession(EXAMPLE[0]), np.zeros_like(right)
    for row in grid["rows"]:
        for column in grid["columns"]:
            tile = pixels.take(range(*row["input"]), 0, mode="clip").take(
                range(*column["input"]), 1, mode="clip"
            )
            made = session.run(None, {"noisy": tile.transpose(2, 0, 1)[None]})[0][0].transpose(
                1, 2, 0
            )
            got[slice(*row["put"]), slice(*column["put"])] = made[
                slice(*row["take"]), slice(*column["take"])
            ]
    np.testing.assert_allclose(got, right, atol=1e-4)
