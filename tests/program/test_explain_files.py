"""How `explain` treats files: folders, damage, limits, and that it changes none."""

import gzip
import json
import sqlite3
import zlib
from contextlib import closing

import pytest

import trace_files
from cuda_model import detector
from program import EXAMPLE, ROOT

TRACE = trace_files.kineto(detector(100)).encode()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (TRACE[: len(TRACE) // 2], "cut short"),
        (TRACE[:-30], "cut short"),
        (gzip.compress(TRACE)[:9000], "cut short"),
        (b'[{"computeMs": 1}, {"comp', "cut short"),
        (b'{"traceEvents": []}', "ProfilerActivity.CUDA"),
        (b"NVIDIA Tegra Profiler Report 2024", "nsys export --type sqlite input"),
        (b"PK\3\4", "as CSV"),
        (b"Dear reader,\nhello.", "none of what explain reads"),
        (EXAMPLE[1].read_bytes(), "none of what explain reads"),
        (b'{"a":' * 100_000, "none of what explain reads"),
    ],
    ids=range(11),
)
def test_a_truncated_or_foreign_file_is_named_with_the_cause(flatout, content, words):
    (flatout.folder / "input").write_bytes(content)
    message = flatout.refusal("explain", "input")
    assert "input: " in message
    assert words in message


def test_a_truncated_or_foreign_database(flatout):
    path = trace_files.nsight_tables(detector()).save(flatout.folder / "trace")
    path.write_bytes(path.read_bytes()[:4096])
    assert "cut short" in flatout.refusal("explain", path)
    with closing(sqlite3.connect(flatout.folder / "other")) as database:
        database.execute("CREATE TABLE people (name)")
    assert "not one from" in flatout.refusal("explain", "other")


def test_a_database_is_left_alone_whatever_its_name(flatout):
    path = trace_files.nsight_tables(detector()).save(flatout.folder / "a?mode=rw #%41")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    before = flatout.files()
    assert flatout.explain(path.name).ids == ["copy-waits-for-kernels"]
    assert flatout.files() == before


@pytest.mark.parametrize("start", [b'{"traceEvents": [', b"a log\n" * 100])
def test_files_past_the_limit_are_refused_also_when_zipped(flatout, start):
    with (flatout.folder / "plain").open("wb") as file:
        file.write(start)
        file.truncate(9 << 30)
    result = flatout.call("explain", "plain")
    assert (result.returncode, "is over" in result.stderr) == (1, True)
    (flatout.folder / "plain").unlink()
    member = zlib.compress(b'{"ph": "i", "name": "%s"},' % (b"x" * 999) * 16_000, wbits=31)
    (flatout.folder / "zipped").write_bytes(gzip.compress(start) + member * 1000)
    assert "unzipped" in flatout.refusal("explain", "zipped")


def test_a_folder_is_read_whole_and_each_file_once(flatout):
    (flatout.folder / "deep").mkdir()
    (flatout.folder / "deep/trace").write_bytes(TRACE)
    (flatout.folder / "table").write_bytes((ROOT / "examples/batch_sweep.csv").read_bytes())
    (flatout.folder / "picture").write_bytes(EXAMPLE[1].read_bytes())
    found = flatout.explain(".", "deep/trace")
    assert sorted(found.ids) == ["batch-cliff", "copy-waits-for-kernels"]
    assert ["picture" in note for note in found["notes"]] == [True]


def test_names_from_a_trace_cannot_steer_the_terminal(flatout):
    (flatout.folder / "trace").write_bytes(TRACE.replace(b"sgemm", b"\\u001b[2Jsgemm"))
    text = flatout.call("explain", "trace").stdout
    assert "sgemm" in text
    assert "\x1b" not in text


def test_a_long_export_of_times(flatout):
    calls = [{"computeMs": 2, "latencyMs": 2.5}] * 400_000
    (flatout.folder / "times").write_text(json.dumps(calls))
    (result,) = flatout.explain("times")["results"]
    assert result["compute_ms"] == pytest.approx(2)


def test_brackets_in_a_name_are_no_nesting(flatout):
    name = '"\\' + "{[" * 100
    (flatout.folder / "profile").write_text(json.dumps([{"name": name, "averageMs": 1}]))
    (result,) = flatout.explain("profile")["results"]
    assert result["profile"]["layers"][0]["name"] == name


def test_a_stored_finding_hides_only_the_same_one_of_its_own_model(flatout):
    sweep = ROOT / "examples/batch_sweep.csv"
    document = json.loads((ROOT / "tests/stored/bench_1.json").read_text())
    document["findings"] = flatout.explain(sweep)["findings"]
    document["results"] = [
        document["results"][0] | {"batch": row["batch"], "latency_ms": row["latency_ms"]}
        for row in flatout.explain(sweep)["results"]
    ]
    (flatout.folder / "tuned").write_text(json.dumps(document))
    assert flatout.explain("tuned").ids == ["batch-cliff"]
    header, *rows = sweep.read_text().split()
    (flatout.folder / "other.csv").write_text(
        "\n".join([f"model,{header}", *(f"b,{r}" for r in rows)])
    )
    assert flatout.explain("tuned", "other.csv").ids == ["batch-cliff"] * 2
