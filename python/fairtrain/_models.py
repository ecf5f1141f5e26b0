"""Running models.

A `model` is a checkpoint, a run's folder, a Hugging Face folder or hf://ORG/NAME. A program's flags
are given as keywords (`lm_weight=0.5`, `cpu=True`) or as a list (`["--lm-weight", "0.5"]`).

`audio` is a file, or an array at `sample_rate`, which is 16000 by default. An array may have a
second axis for channels, first or last.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Audio, Flag, StrPath, command_flags, recording


@dataclass(frozen=True)
class Word:
    """Times are in seconds. `confidence` runs from 0 to 1, if the model gives one."""

    text: str
    start: float
    end: float
    confidence: float | None


@dataclass(frozen=True)
class Transcript:
    """`duration` is the recording's length in seconds."""

    text: str
    words: list[Word]
    duration: float


def _transcript(found: _native.Transcript) -> Transcript:
    words = [Word(one.text, one.start, one.end, one.confidence) for one in found.words]
    return Transcript(found.text, words, found.duration)


class Transcriber:
    """A fine-tuned model of speech. It takes the flags of fairtrain-transcribe's search."""

    def __init__(self, model: StrPath, flags: Iterable[StrPath] = (), **options: Flag) -> None:
        self._model = _native.Transcriber(os.fspath(model), command_flags(flags, options))

    def transcribe(self, audio: Audio, sample_rate: int | None = None) -> Transcript:
        """The words of a recording of any length. A classifier's one word is the class."""
        return _transcript(self._model.transcribe(recording(audio, sample_rate)))


class Aligner:
    """A CTC model that times a known text. It takes fairtrain-align's flags for that."""

    def __init__(self, model: StrPath, flags: Iterable[StrPath] = (), **options: Flag) -> None:
        self._model = _native.Aligner(os.fspath(model), command_flags(flags, options))

    def align(self, audio: Audio, text: str, sample_rate: int | None = None) -> Transcript:
        """When each word of `text` is spoken. Its `confidence` is the alignment's score."""
        return _transcript(self._model.align(recording(audio, sample_rate), text))


class FeatureExtractor:
    """One layer of a model, counted from 1, or its logits. It takes fairtrain-features' flags."""

    def __init__(
        self,
        model: StrPath,
        layer: int | Literal["logits"],
        flags: Iterable[StrPath] = (),
        **options: Flag,
    ) -> None:
        line = command_flags(flags, {"layer": layer, **options})
        self._model = _native.FeatureExtractor(os.fspath(model), line)

    @property
    def frames_per_second(self) -> float:
        return self._model.frames_per_second()

    def extract(self, audio: Audio, sample_rate: int | None = None) -> NDArray[np.float32]:
        """An array of [frames, width]."""
        return self._model.extract(recording(audio, sample_rate)).array


class TextGenerator:
    """A model of text. It takes the flags that go with fairtrain-generate's --input."""

    def __init__(self, model: StrPath, flags: Iterable[StrPath] = (), **options: Flag) -> None:
        if isinstance(bos := options.get("bos"), bool):  # The one switch that takes a value.
            options["bos"] = str(bos).lower()
        self._model = _native.TextGenerator(os.fspath(model), command_flags(flags, options))

    @overload
    def generate(self, text: str) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, text: Iterable[str]) -> list[str]: ...
    def generate(self, text: str | Iterable[str]) -> str | list[str]:
        """A text's translation, summary or label, or the text with each <mask> filled.

        Several texts are answered in batches, and give a list.
        """
        if isinstance(text, str):
            return self._model.generate([text])[0]
        return self._model.generate(list(text))
