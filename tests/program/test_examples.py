"""The example programs, the demo, and the commands and code that the manual gives."""

import json
import re
import shlex
import subprocess

import pytest

from program import BINARY, EXAMPLE, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def example(flatout, name, *arguments):
    command = [BINARY.with_name(f"example_{name}"), EXAMPLE[0], *arguments]
    done = subprocess.run(command, cwd=flatout.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_images_from_a_file_from_memory_and_by_rows(flatout):
    assert json.loads(example(flatout, "file", EXAMPLE[1], "out.png"))["exact"]
    assert int(example(flatout, "memory")) == pytest.approx(100, abs=4)
    assert example(flatout, "rows") == "1000 rows\n"


def test_a_plan_is_tuned_and_runs_tensors(flatout):
    assert json.loads(example(flatout, "tuning", "plan.json", "results.json"))["results"]
    assert example(flatout, "tensors", "plan.json").split() == ["1", "3", "64", "64"]


@pytest.mark.slow
def test_the_demo_cleans_the_picture_and_writes_a_report(flatout):
    assert "flatout-demo/report.html" in flatout.call("demo").stdout
    assert sorted(path.name for path in flatout.files()) == [
        "clean.png",
        "noisy.jpg",
        "report.html",
    ]


def blocks(page, languages):
    return re.findall(f"^```(?:{languages})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands_in(page):
    """Those that need no file of the reader's own."""
    lines = [
        line.removeprefix("$ ") for block in blocks(page, "sh|text") for line in block.splitlines()
    ]
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.startswith("./flatout ") and "examples/" in line
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.name
)
def test_the_manuals_commands_run(flatout, page):
    (flatout.folder / "examples").symlink_to(ROOT / "examples")
    for command in commands_in(page):
        hurry = (
            ["--budget", "4"]
            if command[0] in ("bench", "tune", "mix") and "--budget" not in command
            else []
        )
        done = flatout.call(*command, *hurry)
        assert done.returncode == 0, (command, done.stderr)


@pytest.mark.slow
def test_the_manuals_python_runs(flatout):
    (flatout.folder / "examples").symlink_to(ROOT / "examples")
    flatout.python("\n".join(blocks(ROOT / "docs/api.md", "python")))
    assert (flatout.folder / "clean.zarr").exists()


def test_every_option_is_in_the_manual_and_every_command_has_an_example(flatout):
    manual = "".join(page.read_text() for page in PAGES)
    for command in re.findall(r"^  (\w+) ", flatout.call("--help").stdout, re.MULTILINE):
        text = flatout.call(command, "--help").stdout
        assert f"Example:\n  flatout {command}" in text
        assert [
            flag for flag in re.findall(r"^  (--[\w-]+)", text, re.MULTILINE) if flag not in manual
        ] == []


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ], (page.name, anchor)
