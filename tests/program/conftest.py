import os
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("program", "reference")

from program import ROOT, Program  # noqa: E402

# A shell's background job ignores Ctrl-C, and so would every program that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def software_adapter(monkeypatch, request):
    """The only Vulkan adapter, under the loader's new and old names for the setting."""
    (driver,) = ROOT.glob(".venv/lavapipe/share/vulkan/icd.d/*.json")
    for variable in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(variable, str(driver))
    # Unloaded, Mesa would leave a table of the processor's caches behind, as a leak with no owner.
    if "webgpu" in request.node.name and (options := os.environ.get("ASAN_OPTIONS")):
        monkeypatch.setenv("LD_PRELOAD", str(ROOT / ".venv/lavapipe/lib/libvulkan_lvp.so"))
        monkeypatch.setenv("ASAN_OPTIONS", f"{options}:verify_asan_link_order=0")


@pytest.fixture
def flatout(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def corpus():
    folder = os.environ.get("FLATOUT_CORPUS")
    if not folder:
        pytest.skip("FLATOUT_CORPUS is not set")
    return Path(folder)
