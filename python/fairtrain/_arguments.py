"""Turns Python's values into what the C++ interface takes."""

import operator
import os
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._error import Error

StrPath = str | os.PathLike[str]
Audio = StrPath | ArrayLike
Flag = StrPath | float | bool | None

MOST_CHANNELS = 8


def words(given: Iterable[StrPath], name: str) -> list[str]:
    if isinstance(given, str | Mapping):
        raise TypeError(f"{name} is a list of strings, each as on a command line")
    return [os.fspath(word) for word in given]


def command_flags(flags: Iterable[StrPath], options: Mapping[str, Flag]) -> list[str]:
    """`flags`, and then `lm_weight=2` as --lm-weight=2 and `cpu=True` as --cpu."""
    line = words(flags, "flags")
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is not None and value is not False:
            line.append(flag if value is True else f"{flag}={value}")
    return line


def recording(audio: Audio, sample_rate: int | None) -> str | _native.Samples:
    """A path, or the mean of an array's channels with full scale at 1."""
    if isinstance(audio, str | os.PathLike):
        if sample_rate is not None:
            raise TypeError("sample_rate is for an array; a file states its own")
        return os.fsdecode(audio)
    samples = np.asarray(audio)
    if samples.dtype in (np.int16, np.int32):
        samples = samples / -np.iinfo(samples.dtype).min
    elif samples.dtype.kind != "f":
        raise Error(f"error: audio is a path, or floats, int16 or int32, not {samples.dtype}", 2)
    if samples.ndim == 2 and 0 < min(samples.shape) <= MOST_CHANNELS:
        samples = samples.mean(axis=int(np.argmin(samples.shape)))
    if samples.ndim != 1:
        raise Error(
            f"error: the audio has the shape {samples.shape}\n"
            f"  fix: give one recording, with at most {MOST_CHANNELS} channels",
            2,
        )
    rate = 16000 if sample_rate is None else operator.index(sample_rate)
    return _native.Samples(np.ascontiguousarray(samples, dtype=np.float32), rate)
