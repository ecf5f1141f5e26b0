"""Runs the real programs and reads what they leave behind."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import fork_server

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("FAIRTRAIN_BIN", ROOT / "build/bin"))
FORK_SERVER = BIN.parent / "tests/libfork_server.so"
REFERENCE = ROOT / "tests/fixtures/fairseq"
CORPUS = REFERENCE / "corpus"
MODELS = REFERENCE / "checkpoints"
SPEECH = Path(os.environ.get("FAIRTRAIN_SPEECH", ROOT.parent / "shared/speech"))
# No test is timed. This only keeps a fault from hanging the suite.
DEADLINE_SECONDS = 600

WORLD = "distributed_training.distributed_world_size"
HALF = ["common.fp16=true", "common.half_on_cpu=true"]
DROPOUTS = ["dropout", "dropout_input", "attention_dropout", "activation_dropout", "final_dropout"]
NO_DROPOUT = [f"model.{name}=0" for name in DROPOUTS]
# The logged keys that depend on the clock.
TIMED = {"wps", "ups", "train_wall", "wall", "data_wait_percent"}
TIMED |= {
    "audio_seconds_per_second",
    "tokens_per_second",
    "clip_seconds_per_second",
    "seconds_left",
}


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


def command(program, *arguments):
    return [str(BIN / f"fairtrain-{program}"), *map(str, arguments)]


def run(program, *arguments, status=0, timeout=DEADLINE_SECONDS, **options):
    """Runs fairtrain-PROGRAM to its end, and checks its exit status unless `status` is None."""
    words = command(program, *arguments)
    if FORK_SERVER.exists() and options.keys() <= {"cwd"}:
        done = fork_server.run(FORK_SERVER, words, timeout, **options)
    else:
        captured = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(words, timeout=timeout, check=False, **captured, **options)
    result = Result(done.returncode, done.stdout, done.stderr)
    assert status is None or result.status == status, result.text[-4000:]
    assert "frame #" not in result.text, "a stack trace reached the user"
    return result


def peak_megabytes(program, *arguments):
    """Through a small process, since a child's peak starts from its parent's size."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    measured = [sys.executable, "-c", script, *command(program, *arguments)]
    return int(subprocess.check_output(measured, timeout=DEADLINE_SECONDS)) / 1024


def mebibytes(text, label):
    """The size that follows `label` in a log."""
    number, unit = re.search(re.escape(label) + r" ([\d.]+) ([MG])iB", text).groups()
    return float(number) * (1024 if unit == "G" else 1)


def read_metrics(folder, split=None):
    lines = (Path(folder) / "metrics.jsonl").read_text().splitlines()
    return [row for row in map(json.loads, lines) if split in (None, row["split"])]


def load_checkpoint(file):
    import torch

    return torch.load(file, weights_only=True)


class Run:
    """A run of tiny.yaml in its own folder: a tiny model, with every random choice switched on."""

    plugin_flags = ()  # What other programs need to read its checkpoints.

    def __init__(self, folder, *overrides):
        self.folder = Path(folder)
        self.checkpoints = self.folder / "checkpoints"
        self.overrides = overrides

    def arguments(self, *overrides):
        return [
            *("--config-dir", Path(__file__).parent, "--config-name", "tiny"),
            f"task.data={CORPUS}",
            f"model.w2v_path={MODELS / 'wav2vec_ctc_base.pt'}",
            f"hydra.run.dir={self.folder}",
            *self.overrides,
            *overrides,
        ]

    def train(self, *overrides, **options):
        return run("train", *self.arguments(*overrides), **options)

    def start(self, *overrides, **options):
        """Starts it in the background, with stdout and stderr together in one pipe."""
        return subprocess.Popen(
            command("train", *self.arguments(*overrides)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def metrics(self, split=None):
        return read_metrics(self.checkpoints, split)

    def losses(self):
        return [row["loss"] for row in self.metrics("train_inner")]

    def results(self):
        """Every line of metrics.jsonl, less what depends on the clock."""
        return [{k: v for k, v in row.items() if k not in TIMED} for row in self.metrics()]

    def checkpoint(self, name="checkpoint_last.pt"):
        return load_checkpoint(self.checkpoints / name)

    def weights(self, name="checkpoint_last.pt"):
        return self.checkpoint(name)["model"]

    def files(self):
        return sorted(file.name for file in self.checkpoints.glob("checkpoint*"))


class PreTraining(Run):
    """A run of one of the recipes that made the reference checkpoints."""

    def __init__(self, folder, recipe, *overrides):
        super().__init__(folder, *overrides)
        self.recipe = recipe

    def arguments(self, *overrides):
        return [
            *("--config-dir", MODELS, "--config-name", self.recipe),
            *(f"task.data={CORPUS}", f"hydra.run.dir={self.folder}"),
            *("optimization.max_update=6", "checkpoint.no_save_optimizer_state=false"),
            *("dataset.batch_size=4", *self.overrides, *overrides),
        ]


class Seq2SeqRun(Run):
    """tiny.yaml with a decoder, narrower than the encoder, in place of CTC."""

    def arguments(self, *overrides):
        decoder = [
            "layers=1",
            "embed_dim=8",
            "ffn_embed_dim=12",
            "attention_heads=2",
            "dropout=0.1",
        ]
        own = ["model._name=wav2vec_seq2seq", "task.autoregressive=true", "~criterion"]
        own += ["criterion._name=cross_entropy", "checkpoint.best_checkpoint_metric=loss"]
        own += [f"model.decoder_{key}" for key in decoder]
        return Run(self.folder, *own, *self.overrides).arguments(*overrides)


class LoraRun(Run):
    """tiny.yaml with LoRA. Its weights() have the updates merged."""

    RANK, ALPHA = 2, 6

    def __init__(self, folder, *overrides):
        lora = (f"optimization.lora_rank={self.RANK}", f"optimization.lora_alpha={self.ALPHA}")
        super().__init__(folder, *lora, *overrides)

    def weights(self, name="checkpoint_last.pt"):
        weights = super().weights(name)
        for layer in [key.removesuffix("lora_A.weight") for key in weights if "lora_A" in key]:
            down, up = (weights.pop(f"{layer}lora_{factor}.weight") for factor in "AB")
            weights[f"{layer}weight"] = weights[f"{layer}weight"].addmm(
                up, down, alpha=self.ALPHA / self.RANK
            )
        return weights


class ClassifierRun(Run):
    """tiny.yaml as a classifier, for which each different transcript is a class."""

    def arguments(self, *overrides):
        own = ["model._name=wav2vec_classifier", "task._name=audio_classification", "~criterion"]
        own += ["task.labels=wrd", "model.classifier_proj_size=8"]
        own += ["checkpoint.best_checkpoint_metric=loss"]
        return Run(self.folder, *own, *self.overrides).arguments(*overrides)


class Toy(Run):
    """A run of the family in tests/toy, which is a plug-in."""

    plugin_flags = ("--user-dir", BIN.parent / "tests/toy")

    def arguments(self, *overrides):
        config = ("--config-dir", ROOT / "tests/toy", "--config-name", "toy", *self.plugin_flags)
        return [*config, f"hydra.run.dir={self.folder}", *self.overrides, *overrides]


def read_until(process, text):
    """What a started run prints, up to the first line with `text`."""
    seen = ""
    for line in process.stdout:
        seen += line
        if text in line:
            return seen
    raise AssertionError(f"the run ended without printing {text!r}:\n{seen[-4000:]}")
