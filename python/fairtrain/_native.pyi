"""The types of python/binding.cc."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

def version() -> str: ...

class Samples:
    def __init__(self, mono: NDArray[np.float32], rate: int, /) -> None: ...

class Word:
    text: str
    start: float
    end: float
    confidence: float | None

class Transcript:
    text: str
    words: list[Word]
    duration: float

class Features:
    array: NDArray[np.float32]

class Job:
    def __init__(self, config_dir: str, config_name: str, overrides: list[str], /) -> None: ...
    def to_json(self) -> str: ...
    def run_folder(self) -> Path: ...
    def checkpoint_folder(self) -> Path: ...
    def train(self) -> int: ...
    def train_or_throw(self) -> None: ...

class _Model:
    def __init__(self, model: str, flags: list[str], /) -> None: ...

class Transcriber(_Model):
    def transcribe(self, audio: str | Samples, /) -> Transcript: ...

class Aligner(_Model):
    def align(self, audio: str | Samples, text: str, /) -> Transcript: ...

class FeatureExtractor(_Model):
    def frames_per_second(self) -> float: ...
    def extract(self, audio: str | Samples, /) -> Features: ...

class TextGenerator(_Model):
    def generate(self, texts: list[str], /) -> list[str]: ...
