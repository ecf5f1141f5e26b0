"""Training."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _native
from ._arguments import StrPath, words


class Job:
    """One training run, with its options composed and checked. The arguments are fairtrain-train's.

    >>> Job("configs/finetune", "demo", ["optimization.max_update=300"]).train()
    """

    def __init__(
        self, config_dir: StrPath, config_name: str, overrides: Iterable[str] = ()
    ) -> None:
        self._job = _native.Job(os.fspath(config_dir), config_name, words(overrides, "overrides"))

    @property
    def config(self) -> dict[str, Any]:
        """Every option with the value in force, by group."""
        return dict(json.loads(self._job.to_json()))

    @property
    def run_folder(self) -> Path:
        return self._job.run_folder()

    @property
    def checkpoint_folder(self) -> Path:
        return self._job.checkpoint_folder()

    def train(self, *, check: bool = True) -> int:
        """Trains, or resumes, in a process of its own. Returns fairtrain-train's exit status.

        With `check`, a run that fails or is stopped raises Error. If Python dies, the run saves
        and stops.
        """
        sys.stdout.flush()
        if not check:
            return self._job.train()
        self._job.train_or_throw()
        return 0
