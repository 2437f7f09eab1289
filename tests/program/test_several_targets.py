"""`run` on several targets. How much that gains is for the benchmarks to judge."""

import numpy as np
import pytest
from pytest import approx

from program import EXAMPLE, Program, two_cores
from reference import noise

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def on_one(tmp_path_factory):
    pixels = noise(700, 1100)
    return pixels, Program(tmp_path_factory.mktemp("one")).run(EXAMPLE[0], pixels)[0]


@two_cores
@pytest.mark.parametrize(
    ("targets", "workers"),
    [
        (["native:cpu,threads=1", "ort:cpu,threads=1"], 2),
        (["ort:cpu,threads=1", "openvino:cpu,threads=1"], 2),
        (["native:cpu,threads=1", "ort:cpu,threads=256"], 1),
        (["ort:cpu", "openvino:cpu"], 1),
        (["ort:cpu", "native:cpu"], 1),
        (["ort:cuda", "ort:cpu"], 1),
    ],
)
def test_run_on_several_targets_gives_the_result_of_one(flatout, on_one, targets, workers):
    pixels, expected = on_one
    result, report = flatout.run(EXAMPLE[0], pixels, *(f"--on={target}" for target in targets))
    assert np.abs(result - expected).max() < 1e-4
    shares = [entry["share"] for entry in report["shares"]]
    assert (sum(shares), np.count_nonzero(shares), report["exact"]) == (approx(1), workers, True)
    assert "threads=1" not in targets[0] or report["threads"] == workers
    assert ("ort:cuda failed" in " ".join(report["notes"])) == ("ort:cuda" in targets)


@pytest.mark.slow
def test_a_second_target_does_not_take_the_memory_that_the_first_needs(flatout):
    flags = ["--on", "ort:cpu", "--on", "openvino:cpu", "--memory", "110M"]
    assert flatout.run(EXAMPLE[0], np.zeros((700, 1100, 3), np.uint8), *flags)[1]["exact"]


def test_run_fails_when_all_its_targets_do(flatout):
    flags = ["--on", "ort:cuda", "--on", "openvino:npu"]
    assert "openvino:npu: " in flatout.refusal("run", *EXAMPLE, "out.png", *flags)
