"""Runs a program of the benchmark, and reads its time and its memory."""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


class FailedError(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    epoch_seconds: list[float]
    gpu_bytes: float
    resident_bytes: int

    @property
    def steady_seconds(self) -> float:
        return statistics.median(self.epoch_seconds[1:])


def execute(command: list[str]) -> tuple[str, int]:
    """A program's output, and its peak resident memory."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode != 0:
        raise FailedError(f"exit status {process.returncode}\n{text[-2000:]}")
    return text, usage.ru_maxrss * 1024


def ask_peers(script: str, *arguments: str) -> tuple[dict[str, Any], int]:
    text, resident = execute([sys.executable, str(ROOT / "tools/bench" / script), *arguments])
    return json.loads(re.findall(r"^\{.*\}$", text, re.MULTILINE)[-1]), resident


def time_fairtrain(recipe: list[str], corpus: Path, epochs: int) -> Timing:
    """The whole program, reading the files. An epoch ends with its line in the log."""
    with tempfile.TemporaryDirectory() as folder:
        text, resident = execute(
            [
                str(ROOT / "build/bin/fairtrain-train"),
                *recipe,
                f"task.data={corpus}",
                f"hydra.run.dir={folder}",
                f"optimization.max_epoch={epochs}",
                "distributed_training.distributed_world_size=1",
                "dataset.disable_validation=true",
                "checkpoint.no_save=true",
            ]
        )
        lines = Path(folder, "checkpoints/metrics.jsonl").read_text().splitlines()
    ends = [row["wall"] for row in map(json.loads, lines) if row["split"] == "train"]
    number, unit = re.findall(r"peak memory of tensors on this rank: ([\d.]+) (\w+)", text)[0]
    seconds = [end - start for start, end in itertools.pairwise([0, *ends])]
    return Timing(seconds, float(number) * UNITS[unit], resident)
