"""Loads the LibTorch that fairtrain was built with, wherever pip has put it."""

import os
from pathlib import Path

import torch

_HERE = Path(__file__).parent
_WANTED = (_HERE / "torch_version.txt").read_text().strip()
_LIBRARIES = Path(torch.__file__).parent / "lib"

if torch.__version__.split("+")[0] != _WANTED or torch.__version__.endswith("+cpu"):
    raise ImportError(
        f"fairtrain needs PyPI's torch {_WANTED}, and this is torch {torch.__version__}. "
        f"Run: pip install --force-reinstall torch=={_WANTED}"
    )

# The program that a Job starts looks for LibTorch only beside this package.
if not (_HERE.parent / "torch/lib").is_dir():
    _folders = [os.environ.get("LD_LIBRARY_PATH", ""), str(_LIBRARIES)]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, _folders))
