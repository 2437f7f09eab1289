"""Usage: fetch.py LIST VENV. Adds to a virtual environment what requirements/LIST.txt cannot."""

import asyncio
import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import rattler


async def fetch_onnxruntime_headers(folder: Path, scratch: Path) -> None:
    """The wheel has none. Older headers drive a newer library, and are alike on all platforms."""
    cache, prefix = scratch / "cache", scratch / "prefix"
    found = await rattler.Gateway(cache).query(
        ["conda-forge"], ["linux-64"], ["onnxruntime-cpp ==1.24.2 *_cpu"], recursive=False
    )
    package = next(record for records in found for record in records)
    await rattler.install([package], prefix, cache_dir=cache, show_progress=False)
    folder.mkdir(parents=True, exist_ok=True)
    for header in (prefix / "include/onnxruntime/core/session").glob("onnxruntime_*.h"):
        shutil.copy(header, folder)


async def fetch_software_adapter(prefix: Path, scratch: Path) -> None:
    """A Vulkan driver on the CPU, the tests' second device. Debian 12's is too old for WebGPU."""
    packages = await rattler.solve(
        ["conda-forge"],
        ["mesa-lavapipe 26.2.*"],
        gateway=rattler.Gateway(scratch),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    shutil.rmtree(prefix, ignore_errors=True)
    await rattler.install(packages, prefix, cache_dir=scratch, show_progress=False)


def main(requirements: str, venv: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if requirements in ("build", "headers"):
            asyncio.run(fetch_onnxruntime_headers(venv / "onnxruntime/include", Path(scratch)))
        if requirements == "build":
            (venv / "wheels").unlink(missing_ok=True)
            (venv / "wheels").symlink_to(os.path.relpath(sysconfig.get_path("platlib"), venv))
        if requirements == "test":
            asyncio.run(fetch_software_adapter(venv / "lavapipe", Path(scratch)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
