"""Tests use fairseq if it is installed, or is on the PYTHONPATH in FAIRTRAIN_FAIRSEQ."""

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

SEARCH_PATH = os.environ.get("FAIRTRAIN_FAIRSEQ", "")


def fairseq_folder():
    """Skips the test if there is none."""
    spec = PathFinder.find_spec("fairseq", [*filter(None, SEARCH_PATH.split(":")), *sys.path])
    if spec is None or spec.origin is None:
        pytest.skip("no fairseq: install it, or name a PYTHONPATH that has it in FAIRTRAIN_FAIRSEQ")
    return Path(spec.origin).parent
