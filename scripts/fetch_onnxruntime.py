"""Puts ONNX Runtime's C headers, and a link to the wheel's library, in the folder given.

The wheel has no headers, so they come from conda-forge's package. Older headers drive a newer
library. That package's own library needs a newer libstdc++ than Debian has.
"""

import asyncio
import importlib.metadata
import os
import shutil
import sys
import tempfile
from pathlib import Path

import rattler

HEADERS = "onnxruntime-cpp ==1.24.2 *_cpu"


async def fetch_headers(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cache, prefix = Path(scratch, "cache"), Path(scratch, "prefix")
        # The headers are the same on every platform.
        found = await rattler.Gateway(cache).query(
            ["conda-forge"], ["linux-64"], [HEADERS], recursive=False
        )
        package = next(record for records in found for record in records)
        await rattler.install([package], prefix, cache_dir=cache, show_progress=False)
        folder.mkdir(parents=True, exist_ok=True)
        for header in (prefix / "include/onnxruntime/core/session").glob("onnxruntime_*.h"):
            shutil.copy(header, folder)


def link_library(link: Path) -> None:
    files = importlib.metadata.files("onnxruntime") or []
    library = next(file for file in files if file.name.startswith("libonnxruntime.so."))
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(library.locate(), link.parent))


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    asyncio.run(fetch_headers(destination / "include"))
    link_library(destination / "libonnxruntime.so")
