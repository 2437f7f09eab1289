"""--html, as headless Chromium shows it."""

import html
import re
import subprocess

import pytest

import ailments
import networks
import trace_files
from cuda_model import detector
from program import EXAMPLE, ROOT

pytestmark = pytest.mark.slow


def shown(flatout):
    """page.html after its scripts have run, without them."""
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={flatout.folder}/browser"]
    command = ["chromium", *flags, "--dump-dom", (flatout.folder / "page.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    page = re.sub(r"<script.*?</script>", "", page, flags=re.DOTALL)
    assert 'data-drawn="yes"' in page
    return page


def headings(page):
    return [html.unescape(text) for text in re.findall("<h2[^>]*>(.*?)</h2>", page)]


def verdict(page):
    return html.unescape(re.search('class="verdict">(.*?)</p>', page, re.DOTALL)[1])


@pytest.mark.parametrize(
    ("table", "chart"),
    [
        ("batch_sweep", "Latency against batch"),
        ("devices_together", "Alone against together"),
        ("threads_and_gpu", "Threads"),
    ],
)
def test_the_verdict_comes_first_and_then_its_picture(flatout, table, chart):
    found = flatout.explain(ROOT / f"examples/{table}.csv", "--html", "page.html")
    page = shown(flatout)
    assert (verdict(page), headings(page)[0]) == (found["findings"][0]["summary"], chart)


def test_a_timeline_opens_on_the_longest_call(flatout):
    trace_files.nsight_tables(detector()).save(flatout.folder / "trace")
    flatout.explain("trace", "--html", "page.html")
    start, end = map(float, re.search('data-view="(.*?)"', shown(flatout))[1].split(","))
    assert 150 < end - start < 350


@pytest.mark.alone
def test_names_stay_text(flatout):
    name = "<!--<script></script><img src=x onerror=document.body.remove()>"
    network = networks.denoiser((1, 3, 16, 16))
    network.graph.node[0].name = name
    flatout.bench(
        network, "--on", "native:cpu", "--on", "ort:cpu", "--profile", "--html", "page.html"
    )
    page = shown(flatout)
    assert "<img" not in page
    assert headings(page)[:1] + [each[:14] for each in headings(page)[1:3]] == [
        "Throughput",
        *["Slowest layers"] * 2,
    ]


@pytest.mark.alone
def test_tiles_are_a_heat_map(flatout):
    flags = ["--on", "ort:cpu", "--image", "600x400", "--tile", "128,256", "--budget", 6]
    best = flatout.json("tune", EXAMPLE[0], *flags, "--html", "page.html")["best"]
    page = shown(flatout)
    assert headings(page)[0] == "Tile and batch"
    assert ">{width}x{height} on ort:cpu</th>".format(**best["image"]["tiling"]["tile"]) in page


@pytest.mark.alone
def test_a_mix_shows_each_alone_and_together(flatout):
    targets = ["--on", "ort:cpu", "--on", "native:cpu"]
    flatout.json(
        "mix",
        flatout.model(ailments.convolutions()),
        *targets,
        "--budget",
        3,
        "--html",
        "page.html",
    )
    assert headings(shown(flatout))[0] == "Alone against together"


def test_logs_of_runs_that_overlapped_get_the_chart_of_sharing(flatout):
    flatout.explain(ROOT / "tests/logs/trtexec_together.txt", "--html", "page.html")
    assert "Alone against together" in headings(shown(flatout))


def test_a_million_events_make_a_small_page(flatout):
    event = '{{"ph":"X","cat":"{}","name":"{}","ts":{},"dur":{},'
    event += '"args":{{"device":0,"stream":7,"correlation":{}}}}}'
    events = [
        event.format(kind, name or f"kernel{i % 5000}", 10 * i + late, 2 + i % 7, i)
        for i in range(1, 500_001)
        for kind, name, late in (("cuda_runtime", "cudaLaunchKernel", 0), ("kernel", "", 5))
    ]
    (flatout.folder / "trace.json").write_text('{"traceEvents":[' + ",\n".join(events) + "]}")
    flatout.explain("trace.json", "--html", "page.html")
    assert (flatout.folder / "page.html").stat().st_size < 5e6
    assert headings(shown(flatout))[0] == "Timeline"


def test_a_page_never_replaces_an_input(flatout):
    (flatout.folder / "table.csv").write_bytes((ROOT / "examples/batch_sweep.csv").read_bytes())
    assert "input" in flatout.refusal("explain", "table.csv", "--html", "table.csv")
