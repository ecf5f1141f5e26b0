"""fairseq's recorded numbers for the text models. tests/fixtures/text/README.md describes them."""

import json
import os
import shlex
import struct
from pathlib import Path

import numpy as np
from running import ROOT, Run, run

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
