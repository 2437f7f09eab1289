"""flatout runs neural networks as fast as the machine allows, and says what holds them back.

Keyword options are the command line's, with `_` for `-`. Commands return their JSON as a dict.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from flatout import _native
from flatout._calls import Path, Progress, as_array, interruptible, option_texts

__version__ = _native.version
__all__ = [
    "CancelledError",
    "Error",
    "Model",
    "RowStream",
    "UsageError",
    "bench",
    "devices",
    "explain",
    "inspect",
    "mix",
    "run",
    "tune",
]

Document = dict[str, Any]

_LAST_AXIS = "the bands are the array's last axis, unless channels_first=True"
_FIRST_AXIS = "with channels_first=True the bands are the array's first axis"


class Error(RuntimeError):
    """Its message names the file or the option, and the cause."""


class UsageError(Error, ValueError):
    """The request is malformed, whatever the files hold."""


class CancelledError(Error):
    """The work was stopped."""


def _call(
    command: str, paths: Sequence[Path], progress: Progress | None, options: Mapping[str, object]
) -> Document:
    texts = option_texts(options)
    printed = interruptible(
        lambda steering: _native.call(command, paths, texts, steering), progress
    )
    return dict(json.loads(printed or "{}"))


def run(
    model: Path, source: Path, result: Path, *, progress: Progress | None = None, **options: object
) -> Document:
    """Runs an image network over a file or a folder. A folder's failures are under "failed"."""
    return _call("run", [model, source, result], progress, options)


def inspect(model: Path, **options: object) -> Document:
    """A model's geometry and arithmetic, and what will run it."""
    return _call("inspect", [model], None, options)


def devices() -> Document:
    """The engines and devices found, and how to get the missing ones."""
    return _call("devices", [], None, {})


def bench(*models: Path, progress: Progress | None = None, **options: object) -> Document:
    """Measures models on targets, side by side."""
    return _call("bench", models, progress, options)


def tune(*models: Path, progress: Progress | None = None, **options: object) -> Document:
    """Searches for the fastest settings. `plan=FILE` saves them."""
    return _call("tune", models, progress, options)


def mix(model: Path, *, progress: Progress | None = None, **options: object) -> Document:
    """Measures targets, or a file's workloads, alone and then together."""
    return _call("mix", [model], progress, options)


def explain(*files: Path, progress: Progress | None = None, **options: object) -> Document:
    """Diagnoses traces, logs and tables."""
    return _call("explain", files, progress, options)


class RowStream:
    """Takes an image's rows from the top, and gives the result's as they are done."""

    def __init__(self, native: _native.RowStream, rows: int) -> None:
        self._native = native
        self._rows_to_come = rows

    def push(self, rows: ArrayLike) -> None:
        given = as_array(rows)
        self._native.push(given)
        self._rows_to_come -= len(given)

    def pull(self) -> NDArray[Any] | None:
        """What is done. It waits only after the last push, and None then means the end."""
        return self._native.pull()

    def through(self, strips: Iterable[ArrayLike]) -> Iterator[NDArray[Any]]:
        """Pushes each strip of the remaining rows, and yields the result's."""
        for strip in strips:
            self.push(strip)
            while (rows := self.pull()) is not None:
                yield rows
        if self._rows_to_come:
            raise UsageError(f"the strips ended {self._rows_to_come} rows before the image")


class Model:
    """A model with its settings, loaded once. The options are those of `flatout run`."""

    def __init__(self, file: Path, **options: object) -> None:
        self._native = _native.Model(file, option_texts(options))
        self.input_names = self._native.input_names()
        self.output_names = self._native.output_names()

    def run(self, *inputs: ArrayLike, **named: ArrayLike) -> list[NDArray[Any]]:
        """One call of any model. Inputs are given in the file's order, or by name."""
        if named:
            rest = self.input_names[len(inputs) :]
            if set(named) != set(rest):
                raise UsageError(f"the model's inputs are {', '.join(self.input_names)}")
            inputs += tuple(named[name] for name in rest)
        return self._native.run([as_array(each) for each in inputs])

    def run_image(
        self, image: ArrayLike, *, channels_first: bool = False, progress: Progress | None = None
    ) -> NDArray[Any]:
        """An image network over rows x columns x bands of any size, exactly.

        The pixels are uint8, uint16, int16 or float32. One band may come, and go, without its axis.
        """
        given = as_array(image)
        pixels = np.moveaxis(given, 0, -1) if channels_first and given.ndim == 3 else given
        try:
            result = interruptible(partial(self._native.run_image, pixels), progress)
        except Error as error:
            if given.ndim == 3 and "band" in str(error):
                error.args = (f"{error}; {_FIRST_AXIS if channels_first else _LAST_AXIS}",)
            raise
        if given.ndim == 2 and result.shape[2] == 1:
            return result[..., 0]
        return np.moveaxis(result, -1, 0) if channels_first else result

    def run_file(self, source: Path, result: Path, *, progress: Progress | None = None) -> Document:
        """The same for a file or a folder."""
        interruptible(lambda steering: self._native.run_file(source, result, steering), progress)
        return self.report

    def stream(self, shape: Sequence[int], dtype: DTypeLike = np.uint8) -> RowStream:
        """The same for an image of that shape whose rows are yet to come."""
        native = self._native.stream(np.zeros(1, dtype), shape, _native.Steering(None))
        return RowStream(native, shape[0])

    @property
    def report(self) -> Document:
        """What `flatout run --json` says of the last image, with its notes."""
        return dict(json.loads(self._native.report() or "{}"))
