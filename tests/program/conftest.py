import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("program", "reference")

from program import Program  # noqa: E402


@pytest.fixture
def flatout(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def corpus():
    folder = os.environ.get("FLATOUT_CORPUS")
    if not folder:
        pytest.skip("FLATOUT_CORPUS is not set")
    return Path(folder)
