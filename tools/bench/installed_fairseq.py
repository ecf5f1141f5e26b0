"""Finds the fairseq that the benchmark and the tests compare with, and makes it importable.

It is the one that tools/setup.sh installs, unless FAIRTRAIN_FAIRSEQ holds a PYTHONPATH with
another.
"""

import dataclasses
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

SEARCH_PATH = (os.environ.get("FAIRTRAIN_FAIRSEQ") or f"{sys.prefix}/fairseq").split(os.pathsep)


def package_folder() -> Path | None:
    spec = PathFinder.find_spec("fairseq", [*SEARCH_PATH, *sys.path])
    return Path(spec.origin).parent if spec and spec.origin else None


def allow_import() -> None:
    """Changes `sys.path` and `dataclasses` for the whole process, so that `import fairseq` works.

    fairseq uses config objects as field defaults, which Python 3.11 accepts only if hashable.
    """
    sys.path[:0] = SEARCH_PATH
    plain = dataclasses.dataclass

    def hashable(cls: Any = None, **options: Any) -> Any:
        if cls is None:
            return lambda inner: hashable(inner, **options)
        cls = plain(cls, **options)
        if cls.__hash__ is None:
            cls.__hash__ = object.__hash__
        return cls

    dataclasses.dataclass = hashable
