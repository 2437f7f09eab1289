"""The known answers for the real traces and logs of the corpus."""

import pytest
from pytest import approx


@pytest.fixture
def explain(flatout, corpus):
    return lambda *names: flatout.explain(*(corpus / "evidence" / name for name in names))


def split_of(call):
    return [call["call_ms"], call["waiting_ms"], call["copy_ms"]]


def test_pageable_copies_really_are_slow(explain):
    found = explain("kineto/hta_alexnet_2023.json.gz")
    assert found.ids == ["slow-copy"]
    assert split_of(found.evidence("slow-copy")) == approx([56.991, 0, 55.045], rel=1e-3)
    assert found.evidence("slow-copy")["calls"] == 16


def test_a_copy_waits_for_three_earlier_operations(explain):
    found = explain("kineto/hta_sampled_rank0.json.gz")
    assert split_of(found.evidence("copy-waits-for-kernels")) == approx(
        [0.777, 0.733, 0.002], rel=1e-3
    )
    call = found["processes"][0]["longest_calls"][0]
    assert (call["correlation"], len(call["waited_for"])) == (7195619, 3)


def test_a_trace_that_cannot_tell(explain):
    found = explain("kineto/hta_negq.json.gz")
    (call,) = [
        each for each in found["processes"][0]["longest_calls"] if each["correlation"] == 874327
    ]
    assert split_of(call) == approx([145.633, 0.708, 0.002], rel=1e-3)
    assert found.ids[0] == "cannot-tell"
    assert "slow-copy" not in found.ids


def test_asynchronous_copies_are_healthy(explain):
    found = explain("nsys/async_copies.sqlite")
    (call,) = [
        each for each in found["processes"][0]["calls"] if each["name"] == "cudaEventSynchronize"
    ]
    assert split_of(call) == approx([77.011, 76.643, 0], rel=1e-3)
    assert found.ids == []


def test_two_processes_on_two_gpus(explain):
    found = explain("nsys/two_processes_h100.sqlite")
    assert [process["pid"] for process in found["processes"]] == [111, 112]
    assert "process-interference" not in found.ids


@pytest.mark.parametrize(("name", "parts", "layers"), [("five", 5, 6), ("two", 2, 2)])
def test_dla_excerpts(explain, name, parts, layers):
    evidence = explain(f"trtexec/dla_excerpt_{name}_parts.log").evidence("accelerator-fallback")
    assert evidence == {"accelerator_parts": parts, "fallback_layers": layers}


def test_an_empty_dla_heading_is_no_fallback(explain):
    found = explain("trtexec/jetson_efficientdet_lite0_fp16.log")
    (run,) = found["results"]
    assert (found.ids, run["target"], run["compute_ms"]) == ([], "trtexec:gpu", approx(40.0618))


def test_a_failed_run_has_no_timings(explain):
    found = explain("trtexec/xavier_dla_FAILED_trt852.log")
    assert (found.ids, found["results"][0]["items_per_second"]) == (["cannot-tell"], None)


def test_three_exports_are_one_healthy_run(explain):
    found = explain(
        *(f"trtexec/trex_resnet_fp16.{kind}.json" for kind in ("layerinfo", "profile", "times"))
    )
    (run,) = found["results"]
    assert (found.ids, run["target"]) == ([], "trtexec:gpu")
    assert run["profile"]["layers"][0]["ms"] == approx(0.080896)


def test_the_gpu_beats_four_threads_after_its_start_up(explain):
    found = explain("tflite")
    assert len(found["results"]) == 36
    assert "accelerator-slower-than-cpu" not in found.ids
    evidence = found.evidence("slow-start-up", "efficientdet-lite0_fp32.tflite")
    assert (evidence["accelerator_ms"], evidence["load_ms"]) == approx((436.08, 5086.595))
