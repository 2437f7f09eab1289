"""`explain` on tables of batches, shared devices and threads, as people type and save them."""

import random

import pytest
from pytest import approx

from program import ROOT

SWEEP, SHARING, THREADS = (
    (ROOT / "examples" / f"{name}.csv").read_text()
    for name in ("batch_sweep", "devices_together", "threads_and_gpu")
)
CLIFFS = [1024, 1280, 1536, 2048, 4000, 4096]


def explain(flatout, text, encoding="utf-8"):
    (flatout.folder / "table").write_bytes(text.encode(encoding))
    return flatout.explain("table")


def disturbed(table, rng, noise):
    """Shuffled, in another unit of time, and noisy."""
    header, *rows = table.splitlines()
    scale = 10 ** rng.uniform(-1, 2)
    rows = [
        ",".join(
            f"{float(cell) * scale * rng.gauss(1, noise):.6f}"
            if name.endswith(("ms", "qps"))
            else cell
            for name, cell in zip(header.split(","), row.split(","), strict=True)
        )
        for row in rng.sample(rows, len(rows))
    ]
    return "\n".join([header, *rows])


def test_a_batch_sweep_gives_the_cliffs_and_their_rule(flatout):
    found = explain(flatout, SWEEP)
    assert found.ids == ["batch-cliff"]
    evidence = found.evidence("batch-cliff")
    assert (evidence["batches"], evidence["divisor"]) == (CLIFFS, 32)
    assert (evidence["fixed_ms"], evidence["item_us"]) == (
        approx(0.2, abs=0.1),
        approx(4.8, rel=0.03),
    )
    assert "1280 as 1300" in found["findings"][0]["advice"]


def test_a_table_of_sharing_prices_each_dla_query_and_says_what_it_cannot_tell(flatout):
    cnn, resnet, unknown = explain(flatout, SHARING)["findings"]
    for finding, cost, own in [(cnn, 3.42, 2.33), (resnet, 1.164, 1.399)]:
        assert finding["id"] == "devices-contend"
        assert finding["evidence"]["cost_per_query_ms"] == approx(cost, rel=1e-3)
        assert finding["evidence"]["own_query_ms"] == approx(own, rel=1e-3)
    assert "Use gpu alone" in cnn["advice"]
    assert "5%" in resnet["summary"]
    assert (unknown["id"], "--useDLACore" in unknown["advice"]) == ("cannot-tell", True)


def test_a_table_of_threads_and_a_gpu_gives_the_scaling_and_the_ceiling_of_both(flatout):
    found = explain(flatout, THREADS)
    assert found.ids == ["accelerator-slower-than-cpu", "thread-scaling", "cannot-tell"]
    slower, scaling = found.evidence(found.ids[0]), found.evidence("thread-scaling")
    assert (scaling["speedup"], scaling["serial_share"]) == (
        approx(3.67, abs=0.01),
        approx(0.03, abs=0.005),
    )
    assert slower["beats_threads"] == 1
    assert (
        round(slower["both_ceiling_per_second"]),
        round(slower["both_less_a_core_per_second"]),
    ) == (30, 25)


def test_the_answers_hold_when_shuffled_rescaled_and_noisy(flatout):
    for seed in range(20):
        rng = random.Random(seed)
        evidence = explain(flatout, disturbed(SWEEP, rng, 0.02)).evidence("batch-cliff")
        assert (evidence["batches"], evidence["divisor"]) == (CLIFFS, 32)
        cnn = explain(flatout, disturbed(SHARING, rng, 0.01))["findings"][0]
        assert (cnn["subject"], "Use gpu alone" in cnn["advice"]) == ("cnn", True)
        slower = explain(flatout, disturbed(THREADS, rng, 0.02)).evidence(
            "accelerator-slower-than-cpu"
        )
        assert slower["beats_threads"] == 1


def test_healthy_tables_get_no_blame(flatout):
    line = "batch,latency_ms\n" + "".join(
        f"{batch},{0.2 + 0.005 * batch}\n" for batch in range(16, 800, 16)
    )
    for seed in range(20):
        assert explain(flatout, disturbed(line, random.Random(seed), 0.04)).ids == []
    assert explain(flatout, "device,alone fps,together fps\ngpu,400,395\ndla,100,99").ids == []


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: (
            "\ufeffMy results,,\r\n,,\r\n" + text.replace("\n", "\r\n\r\n") + "Total,,1\r\n"
        ),
        lambda text: "".join(
            f"| {row.replace(',', ' | ')} |\n"
            for row in text.replace("\n", "\n---,---\n", 1).splitlines()
        ),
        lambda text: text.replace(",,", ",-,").replace(",", "    "),
        lambda text: (
            text.replace("batch", "Batch Size")
            .replace("latency_ms", "Inference time [ms]")
            .replace("threads", "# Threads")
            .replace("_qps", " (FPS)")
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_other_spellings_give_the_same_findings(flatout, respell, encoding):
    for table in (SWEEP, SHARING, THREADS):
        text = respell(table).removeprefix("\ufeff" if encoding == "utf-16" else "")
        clean, other = explain(flatout, table), explain(flatout, text, encoding)
        assert [each["evidence"] for each in other["findings"]] == [
            each["evidence"] for each in clean["findings"]
        ]


@pytest.mark.parametrize(
    "text",
    [
        "bs,time (µs)\n2000,4000",
        "batch,latency\n2000,4 ms",
        "batch,latency\n,s\n2000,0.004",
        'batch,images/s\n"2,000","500,000.0"',
        "batch;qps\n2.000;250,0",
        "batch,ms per image\n2000,0.002",
        "batch,min_ms,median_ms,p99_ms,std_ms\n2000,1,4,9,2",
    ],
)
def test_units_are_converted(flatout, text):
    (row,) = explain(flatout, text)["results"]
    assert (row["batch"], row["items_per_second"]) == (2000, approx(500_000))


def test_a_column_for_each_device(flatout):
    evidence = explain(flatout, "model,CPU (ms),GPU (ms)\nnet,10,25").evidence(
        "accelerator-slower-than-cpu"
    )
    assert evidence["ratio"] == approx(2.5)


def test_an_unknown_column_keeps_two_sweeps_apart(flatout):
    rows = [f"{size},{batch},{size * batch}" for size in (1, 3) for batch in range(1, 9)]
    assert (
        len(
            {
                row["model"]
                for row in explain(flatout, "\n".join(["size,batch,ms", *rows]))["results"]
            }
        )
        == 2
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("batch,latency\n1,2", "column 'latency' has no unit"),
        ("batch,throughput\n8,200", "column 'throughput' may count items or batches"),
        ("batch\tms\n1\t1,234", "line 2, column 'ms'"),
        ("batch;us\n1;860\n2;2.570", "line 3, column 'us'"),
        ("batch,iterations,total time (s)\n1,100,2", "'total time (s)'"),
        ("batch,ms\n1,0,35", "line 2 has 3 cells"),
        ("batch,ms\n1,2\n2,fast", "line 3, column 'ms'"),
        ("batch,ms\n1,-2", "line 2, column 'ms'"),
        ("batch,ms\n1.5,2", "line 2, column 'batch'"),
        ("batch,before ms,after ms\n1,2,3", "'before ms' and 'after ms'"),
        ("batch,ms\n", "no figures"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(flatout, text, words):
    (flatout.folder / "table").write_text(text)
    assert words in flatout.refusal("explain", "table")


@pytest.mark.parametrize(
    "text",
    [
        "device,alone qps,together qps\ngpu,429,272\ndla,104,53.5\ndla,104,53.5",
        "device,mode,qps\ngpu,alone,429\ndla0,alone,104\ndla1,alone,104\n"
        "gpu,together,272\ndla0,together,53.5\ndla1,together,53.5",
    ],
)
def test_other_layouts_of_shared_devices(flatout, text):
    assert explain(flatout, text).evidence("devices-contend")["together_per_second"] == 379


@pytest.mark.parametrize(
    "text",
    [
        "Config,LATENCYMS\n1 thread,180 ± 2\n4 threads,49 ± 1\nGPU,103 ± 4",
        "threads,ms\n1,180\n4,49\nGPU,103",
        "device,threads,ms\nA53,1,180\nA53,4,49\nVivante,,103",
    ],
)
def test_other_layouts_of_threads_and_a_gpu(flatout, text):
    assert explain(flatout, text).evidence("accelerator-slower-than-cpu")["beats_threads"] == 1


def test_only_like_is_compared_with_like(flatout):
    assert explain(flatout, "device,input size,ms\ncpu,224,10\ngpu,1024,30").ids == []
    assert explain(flatout, "device,precision,ms\ncpu,int8,5\ncpu,fp32,20\ngpu,fp32,10").ids == []


def test_a_sweep_of_every_batch(flatout):
    rng = random.Random(0)
    times = {
        size: (1 + size) * rng.gauss(1, 0.02) * (1 + (size % 64 == 0)) for size in range(1, 20_000)
    }
    text = "batch,ms\n" + "".join(f"{size},{ms:.4f}\n" for size, ms in times.items())
    assert explain(flatout, text).evidence("batch-cliff")["divisor"] == 64


def test_one_name_may_be_typed_in_several_ways(flatout):
    text = "model,device,alone_qps,together_qps\nCNN,gpu,429,272\ncnn,dla0,104,53\ncnn.,dla1,104,53"
    assert explain(flatout, text).evidence("devices-contend")["together_per_second"] == 378


def test_a_failed_run_still_names_the_model_of_the_rows_below(flatout):
    found = explain(flatout, "model,device,ms\nsmall,cpu,5\nlarge,cpu,OOM\n,gpu,30")
    assert ([row["model"] for row in found["results"]], found.ids) == (["small", "large"], [])


def test_many_failed_runs_before_the_first_figure(flatout):
    (result,) = explain(flatout, "model,ms\n" + "net,OOM\n" * 30_000 + "net,5")["results"]
    assert result["latency_ms"]["p50"] == approx(5)


def test_each_of_many_devices_is_compared_with_the_fastest_of_many_processors(flatout):
    rows = [f"cpu {i} a,{5 + abs(i - 99)}\ngpu {i},{10 if i == 7 else 3}" for i in range(10_000)]
    found = explain(flatout, "\n".join(["device,ms", *rows]))
    assert found.ids == ["accelerator-slower-than-cpu", "cannot-tell"]
    assert found.evidence("accelerator-slower-than-cpu")["ratio"] == approx(2)
