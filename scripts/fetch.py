"""Usage: fetch.py build|test|headers|board FOLDER. Fetches from conda-forge what pip cannot."""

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


async def fetch_packages(wanted: list[str], prefix: Path, scratch: Path) -> None:
    packages = await rattler.solve(
        ["conda-forge"],
        wanted,
        gateway=rattler.Gateway(scratch),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    shutil.rmtree(prefix, ignore_errors=True)
    await rattler.install(packages, prefix, cache_dir=scratch, show_progress=False)


def main(purpose: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if purpose in ("build", "headers"):
            asyncio.run(fetch_onnxruntime_headers(folder / "onnxruntime/include", Path(scratch)))
        if purpose == "build":
            (folder / "wheels").unlink(missing_ok=True)
            (folder / "wheels").symlink_to(os.path.relpath(sysconfig.get_path("platlib"), folder))
        if purpose == "test":
            # The tests' second device. Debian 12's software Vulkan driver is too old for WebGPU.
            asyncio.run(
                fetch_packages(["mesa-lavapipe 26.2.*"], folder / "lavapipe", Path(scratch))
            )
        if purpose == "board":
            compiler = ["gxx_impl_linux-aarch64 15.*", "sysroot_linux-aarch64 2.17.*"]
            asyncio.run(fetch_packages(compiler, folder, Path(scratch)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
