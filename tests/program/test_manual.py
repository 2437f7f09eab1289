"""The commands, code, options and links that the manual gives."""

import re
import shlex

import pytest

from program import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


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
    described = set(re.findall(r"--[\w-]+", "".join(page.read_text() for page in PAGES)))
    commands = re.findall(r"^  (\w+) ", flatout.call("--help").stdout, re.MULTILINE)
    assert "run" in commands
    for command in commands:
        text = flatout.call(command, "--help").stdout
        assert f"Example:\n  flatout {command}" in text
        assert set(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)) <= described


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ], (page.name, anchor)
