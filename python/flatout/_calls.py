"""Python's values and interrupts, as the C++ interface takes them."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral, Real
from os import PathLike
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flatout import _native

Path = str | PathLike[str]
Progress = Callable[[str, float], object]
Result = TypeVar("Result")

REPEATED = {"on", "input", "shape", "against"}


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | range | np.ndarray):
        return ",".join(map(text_of, value))
    return str(value)


def size_text(value: object) -> str:
    """A tuple is one size, and a list holds several."""
    if isinstance(value, tuple) and len(value) == 2 and is_whole_numbers(value):
        return "x".join(map(str, value))
    if isinstance(value, list | tuple):
        return ",".join(map(size_text, value))
    return text_of(value)


def is_whole_numbers(values: Sequence[object]) -> bool:
    return len(values) > 0 and all(isinstance(each, Integral) for each in values)


def texts_of(name: str, value: object) -> list[str]:
    """One for each time that the command line would have the option."""
    if value is None:
        return []
    if isinstance(value, Mapping):
        value = [f"{key}={text_of(each)}" for key, each in value.items()]
    if name in REPEATED and isinstance(value, list | tuple) and not is_whole_numbers(value):
        return [text_of(each) for each in value if each is not None]
    if name == "memory" and isinstance(value, Real):
        return [f"{float(value) / 1024}k"]
    return [size_text(value) if name == "tile" else text_of(value)]


def option_texts(options: Mapping[str, object]) -> list[tuple[str, str]]:
    """A list repeats an option that can be repeated, and a dict does so with NAME=VALUE."""
    return [
        (name.replace("_", "-"), text)
        for name, value in options.items()
        for text in texts_of(name, value)
    ]


def as_array(given: ArrayLike) -> NDArray[Any]:
    """Copies only what C++ can't address: another byte order, or strides within an element."""
    array = np.asarray(given)
    if array.dtype.kind in "OSU":
        raise TypeError(f"an array of numbers is needed, and this is {given!r:.60}")
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def interruptible(work: Callable[[_native.Steering], Result], progress: Progress | None) -> Result:
    """Only the main thread gets Ctrl-C, and only in Python code, so another does the work."""
    failures: list[BaseException] = []

    def show(doing: str, done: float) -> None:
        try:
            if progress and not failures:
                progress(doing, done)
        except BaseException as failure:
            failures.append(failure)
            steerings[0].stop()

    steerings = [_native.Steering(show if progress else None)]
    try:
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(work, steerings[0]).result()
            except KeyboardInterrupt:
                steerings[0].stop()
                raise
    finally:
        # The collector cannot see through C++ that it and `show` hold each other.
        steerings.clear()
        if failures:
            raise failures[0] from None
