"""`explain` on traces of simulated CUDA processes, whose true waits are known."""

import gzip
import json
import random

import pytest
from pytest import approx

import trace_files
from cuda_model import (
    DEFAULT,
    DOWNLOAD,
    MS,
    NON_BLOCKING,
    UPLOAD,
    US,
    Process,
    detector,
    localiser,
    random_program,
)

WRITERS = {
    "nvprof": lambda process, path: trace_files.nvprof_tables(process).save(path, random.Random(1)),
    "nsight": lambda process, path: trace_files.nsight_tables(process).save(path, random.Random(1)),
    "kineto": lambda process, path: path.write_text(trace_files.kineto(process, indent=2)),
    "kineto_2021": lambda process, path: path.write_bytes(
        gzip.compress(trace_files.kineto(process, year=2021, has_waits=False).encode())
    ),
    "nvprof_csv": lambda process, path: path.write_text(trace_files.nvprof_trace(process, True)),
    "nvprof_text": lambda process, path: path.write_text(trace_files.nvprof_trace(process, False)),
}


def explain(flatout, process, form="nsight", name="trace"):
    WRITERS[form](process, flatout.folder / name)
    return flatout.explain(name)


def total_ms(calls, part):
    return (
        sum(call.end - call.start if part == "call" else getattr(call, part) for call in calls) / MS
    )


@pytest.mark.parametrize("slowness", [1, 0.1])
@pytest.mark.parametrize("form", WRITERS)
def test_a_copy_behind_kernels_is_split_and_the_kernels_are_named(flatout, form, slowness):
    process = detector(slowness=slowness)
    found = explain(flatout, process, form)
    assert found.ids == ["copy-waits-for-kernels"]
    calls = [call for call in process.calls if call.waiting]
    evidence = found.evidence("copy-waits-for-kernels")
    for name, part in [("call_ms", "call"), ("waiting_ms", "waiting"), ("copy_ms", "copying")]:
        assert evidence[name] == approx(total_ms(calls, part), rel=1e-3)
    summary = found["findings"][0]["summary"]
    assert summary.index("sgemm") < summary.index("im2col")


@pytest.mark.parametrize("form", ["nvprof", "nsight"])
def test_every_wait_follows_the_rules_of_streams_and_events(flatout, form):
    for seed in range(40):
        process = random_program(random.Random(seed))
        calls = explain(flatout, process, form, str(seed))["processes"][0]["longest_calls"]
        assert calls
        for call in calls:
            truth = process.calls[call["correlation"] - 1]
            assert call["waiting_ms"] == approx(truth.waiting / MS, abs=1e-6), (seed, truth)
            assert call["copy_ms"] == approx(truth.copying / MS, abs=1e-6)


@pytest.mark.parametrize("form", WRITERS)
def test_a_slow_copy_is_not_blamed_on_kernels_in_a_non_blocking_stream(flatout, form):
    process = Process(streams={7: DEFAULT, 20: NON_BLOCKING})
    for _ in range(4):
        process.launch("unrelated", 30 * MS, 20)
        process.copy(UPLOAD, 100 << 20, 30 * MS)
    found = explain(flatout, process, form)
    assert found.ids == ["slow-copy"]
    assert found.evidence("slow-copy")["waiting_ms"] == 0
    assert found.evidence("slow-copy")["copy_ms"] == approx(120)
    assert "pageable" in found["findings"][0]["summary"]


def test_a_wait_through_an_event_is_followed_only_where_the_trace_names_it(flatout):
    process = Process(streams={7: DEFAULT, 20: NON_BLOCKING})
    process.launch("all_reduce", 50 * MS, 20)
    process.launch("beside", MS)
    process.wait(7, process.record(20))
    call = process.copy(DOWNLOAD, 4, 2 * US, 7)
    found = explain(flatout, process, "kineto")
    assert found.evidence("copy-waits-for-kernels")["waiting_ms"] == approx(call.waiting / MS)
    (finding,) = explain(flatout, process, "kineto_2021")["findings"]
    assert (finding["id"], "events" in finding["summary"]) == ("cannot-tell", True)


@pytest.mark.parametrize("form", WRITERS)
def test_a_healthy_pipeline_gets_no_blame(flatout, form):
    process = Process(streams={7: DEFAULT, 20: NON_BLOCKING})
    for _ in range(100):
        process.copy(UPLOAD, 1 << 20, 100 * US, 20, is_pageable=False)
        process.launch("network", 2 * MS, 20)
    process.synchronise(20)
    assert explain(flatout, process, form).ids == []


@pytest.mark.parametrize(("pause", "cause"), [(20 * US, "launch-bound"), (5 * MS, "device-idle")])
def test_gaps_are_put_down_to_launches_or_to_the_host(flatout, pause, cause):
    process = Process()
    for _ in range(200):
        process.launch("small", 5 * US)
        process.now += pause
    found = explain(flatout, process)
    assert found.ids == [cause]
    assert found.evidence(cause)["idle_ms"] == approx(199 * pause / MS, rel=0.01)


def test_one_long_pause_is_no_pattern(flatout):
    process = Process()
    for step in range(50):
        process.launch("network", MS)
        process.synchronise()
        process.now += 900 * MS if step == 1 else 0
    assert explain(flatout, process).ids == []


@pytest.mark.parametrize("slowness", [1, 0.2])
@pytest.mark.parametrize("layout", ["nvprof files", "nvprof", "nsight", "mixed"])
def test_who_delayed_whom(flatout, layout, slowness):
    yolo = detector(slowness=slowness)
    ndt = localiser(yolo, slowness)
    files = {
        "nvprof files": [trace_files.nvprof_tables(yolo), trace_files.nvprof_tables(ndt)],
        "nvprof": [trace_files.nvprof_tables(yolo, ndt)],
        "nsight": [trace_files.nsight_tables(yolo, ndt)],
        "mixed": [trace_files.nsight_tables(yolo), trace_files.nsight_tables(ndt)],
    }[layout]
    found = flatout.explain(
        *(tables.save(flatout.folder / str(i)) for i, tables in enumerate(files))
    )
    assert sorted(found.ids) == ["copy-waits-for-kernels", "process-interference"]
    evidence = found.evidence("process-interference")
    assert (evidence["cause_pid"], evidence["delayed_pid"]) == (100, 200)
    assert evidence["delay_ms"] == approx(ndt.queued / MS, rel=1e-3)
    for listed, process in zip(found["processes"], [yolo, ndt], strict=True):
        assert listed["device_ms"] == approx(
            sum(work.end - work.start for work in process.work) / MS
        )
    assert "invisible" in found["notes"][-1]


def test_alone_the_delayed_trace_cannot_tell(flatout):
    found = explain(flatout, localiser(detector()), "nvprof")
    assert found.ids[0] == "cannot-tell"
    assert "untraced" in found["findings"][0]["advice"]


def test_processes_on_other_gpus_do_not_interfere(flatout):
    yolo = detector()
    trace_files.nvprof_tables(yolo).save(flatout.folder / "a")
    trace_files.nvprof_tables(localiser(yolo), gpu="GTX 1080").save(flatout.folder / "b")
    assert "process-interference" not in flatout.explain("a", "b").ids


def test_two_machines_are_compared_on_device_time_for_the_same_work(flatout):
    trace_files.nvprof_tables(detector(5)).save(flatout.folder / "xavier")
    trace_files.nvprof_tables(detector(12, 0.25), gpu="GTX 1080").save(flatout.folder / "desktop")
    found = flatout.explain("xavier", "--against", "desktop")
    assert found.ids[0] == "device-time"
    assert found.evidence("device-time")["ratio"] == approx(4)


def test_a_long_trace_gives_the_same_in_any_order_and_layout(flatout):
    events = list(trace_files.kineto_events(detector(200)))
    lures = {
        "ph": "X",
        "name": '}, {"ph": ' * 50,
        "args": {"list": [{"name": 1}, {"name": 2}] * 30},
    }
    mixed = random.Random(0).sample(events + [lures] * 500, len(events) + 500)
    results = []
    for text in [
        json.dumps({"traceEvents": events}),
        json.dumps(mixed),
        json.dumps({"traceEvents": mixed, "x": mixed[:3000]}, indent=1, sort_keys=True),
    ]:
        (flatout.folder / "trace").write_text(text)
        results.append(flatout.explain("trace"))
    assert results[0].evidence("copy-waits-for-kernels")["calls"] == 200
    assert results[0] == results[1] == results[2]


def test_rocm_calls_are_split_too(flatout):
    text = trace_files.kineto(detector(), has_waits=False).replace(
        '"cudaMemcpy"', '"hipMemcpyWithStream"'
    )
    text = text.replace('"name": "cuda', '"name": "hip').replace('"stream": 7', '"stream": "0x0"')
    (flatout.folder / "trace").write_text(
        text.replace("Memcpy DtoH (Device -> Pageable)", "CopyDeviceToHost")
    )
    assert flatout.explain("trace").evidence("copy-waits-for-kernels")["waiting_ms"] == approx(
        499, rel=0.01
    )


@pytest.mark.parametrize("layout", [trace_files.nvprof_tables, trace_files.nsight_tables])
def test_no_value_in_a_database_crashes_it(flatout, layout):
    extremes = [
        0,
        -1,
        1,
        2**31,
        2**32 - 1,
        2**62,
        2**63 - 1,
        -(2**63),
        None,
        "text",
        b"\xff",
        1e300,
    ]
    for seed in range(40):
        rng = random.Random(seed)
        tables = layout(random_program(rng, 30), detector(1, pid=200))
        for _ in range(60):
            row = rng.choice(rng.choice(list(tables.values())))
            row[rng.choice(list(row))] = rng.choice(extremes)
        result = flatout.call("explain", tables.save(flatout.folder / str(seed)), "--json")
        assert result.returncode == 0, result.stderr
        for call in (
            call for process in json.loads(result.stdout)["processes"] for call in process["calls"]
        ):
            assert call["waiting_ms"] + call["copy_ms"] <= call["call_ms"] * 1.000001


def test_a_long_process_beside_many_short_ones(flatout):
    tables = trace_files.Tables("StringIds", "id")

    def kernel(pid, start, length):
        row = {"globalPid": pid << 24, "start": start, "end": start + length, "streamId": 7}
        tables.add(trace_files.PREFIX + "KERNEL", **row, demangledName=tables.string("kernel"))

    for index in range(200_000):
        kernel(1, index * MS, 900 * US)
    for pid in range(2, 1001):
        kernel(pid, pid * 200 * MS - 500 * US, 300 * US)
    found = flatout.explain(tables.save(flatout.folder / "trace"))
    delays = [
        each["evidence"] for each in found["findings"] if each["id"] == "process-interference"
    ]
    assert sorted(each["delayed_pid"] for each in delays) == list(range(2, 1001))
    assert [each["overlap_ms"] for each in delays] == approx([0.3] * 999)
