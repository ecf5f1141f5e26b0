"""Trains and runs speech and text models. docs/python.md is the guide.

    >>> import fairtrain
    >>> fairtrain.Transcriber("hf://facebook/wav2vec2-base-960h").transcribe("talk.flac").text

Other threads run while a call works. What fairtrain's programs would print as an error is raised
as Error.
"""

from pathlib import Path

from . import _libtorch  # noqa: F401  It must be loaded before the native module.

# isort: split
from . import _native
from ._error import Error
from ._job import Job
from ._models import Aligner, FeatureExtractor, TextGenerator, Transcriber, Transcript, Word

__all__ = [
    "SHARE",
    "Aligner",
    "Error",
    "FeatureExtractor",
    "Job",
    "TextGenerator",
    "Transcriber",
    "Transcript",
    "Word",
]
__version__: str = _native.version()

SHARE: Path = Path(__file__).parent / "share/fairtrain"
"""The folder with the bundled `configs`, `sample` and `examples`."""
