"""fairseq's recorded numbers for the text models. tests/fixtures/text/README.md describes them."""

import json
import os
import shlex
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
from running import DEADLINE_SECONDS, ROOT, Run, run

TEXT = ROOT / "tests/fixtures/text"
REAL_TEXT = Path(os.environ.get("FAIRTRAIN_TEXT", ROOT.parent / "shared/text"))
GPT2 = [
    *("--bpe", "gpt2", "--gpt2-encoder-json", TEXT / "corpus/bpe/encoder.json"),
    *("--gpt2-vocab-bpe", TEXT / "corpus/bpe/vocab.bpe"),
]


def recorded(name):
    return json.loads((TEXT / f"{name}.json").read_text())


def names_in(folder):
    return sorted(file.stem for file in (TEXT / folder).glob("*.json"))


def run_recorded(command, *more, **options):
    """Runs one of fairseq's commands with only the program's name changed."""
    program, *arguments = shlex.split(command)
    return run(program.removeprefix("fairseq-"), *arguments, *more, **options)


def linked_copy(folder):
    """A folder in which the recorded commands find their inputs, and may write."""
    folder.mkdir(exist_ok=True)
    for name in ("corpus", "checkpoints"):
        (folder / name).symlink_to(TEXT / name)
    return folder


def read_rows(prefix):
    """The token ids of binarized data."""
    index = Path(f"{prefix}.idx").read_bytes()
    kind, count = struct.unpack_from("<BQ", index, 17)
    lengths = np.frombuffer(index, "<i4", count, 26)
    ids = np.fromfile(f"{prefix}.bin", {8: "<u2", 9: "<u4"}[kind])
    return [row.tolist() for row in np.split(ids, np.cumsum(lengths)[:-1])]


def answers(model, lines, folder, *flags):
    """What `fairtrain-generate --json` gives for lines of raw text."""
    file = folder / "input.txt"
    file.write_text("".join(f"{line}\n" for line in lines))
    printed = run("generate", "--path", model, "--input", file, "--json", *flags).out
    return [json.loads(line) for line in printed.splitlines()]


def logits_in_fairseq(jobs, folder):
    """For each (checkpoint, data folder, the model's inputs), what fairseq computes."""
    import torch

    torch.save([(str(file), str(data), inputs) for file, data, inputs in jobs], folder / "jobs.pt")
    script = Path(__file__).with_name("fairseq_text_logits.py")
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT / "tools/bench"),
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",
    }
    words = [sys.executable, script, folder / "jobs.pt", folder / "logits.pt"]
    subprocess.run(words, env=environment, check=True, timeout=DEADLINE_SECONDS)
    return torch.load(folder / "logits.pt")


class TextRun(Run):
    """A run of one of the tiny recipes in text_recipes/, with every random choice switched on."""

    def __init__(self, folder, recipe, *overrides):
        super().__init__(folder, *overrides)
        self.recipe = recipe

    def arguments(self, *overrides):
        return [
            *("--config-dir", Path(__file__).parent / "text_recipes", "--config-name", self.recipe),
            *(f"corpus={TEXT / 'corpus'}", f"hydra.run.dir={self.folder}"),
            *self.overrides,
            *overrides,
        ]
