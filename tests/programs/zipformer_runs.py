"""Runs of a tiny Zipformer, and icefall's recordings."""

import json
from pathlib import Path

from running import CORPUS, ROOT, Run, read_metrics, run

ICEFALL = ROOT / "tests/fixtures/zipformer"
PIECES = ICEFALL / "lang/bpe.model"
CAUSAL, NONCAUSAL = (ICEFALL / f"checkpoints/{name}.pt" for name in ("causal", "noncausal"))


def recorded(name):
    return json.loads((ICEFALL / f"{name}.json").read_text())


def as_flags(flags):
    return [word for name, value in flags.items() for word in (f"--{name}", value)]


def load_icefall(file):
    import torch

    return torch.load(file, weights_only=False)


class ZipformerRun(Run):
    """A run of zipformer.yaml on the audio manifests, with every random choice switched on."""

    def arguments(self, *overrides):
        return [
            *("--config-dir", Path(__file__).parent, "--config-name", "zipformer"),
            *(f"task.data={CORPUS}", f"task.bpe_model={PIECES}", f"hydra.run.dir={self.folder}"),
            *self.overrides,
            *overrides,
        ]


class IcefallRun(Run):
    """A command in icefall's style, typed in the folder of its recordings."""

    def __init__(self, folder, flags, cwd=ICEFALL):
        super().__init__(folder)
        self.checkpoints, self.cwd = self.folder, cwd
        self.flags = as_flags({**flags, "exp-dir": folder})

    def train(self, *more, **options):
        return run("train", "--arch", "zipformer", *self.flags, *more, cwd=self.cwd, **options)

    def updates(self):
        return read_metrics(self.folder, "train_inner")


def tiny_flags(**more):
    """The flags of icefall's smallest recorded run."""
    changes = {name.replace("_", "-"): value for name, value in more.items()}
    return {**recorded("exp/resume")["flags"], "num-epochs": 1, "log-interval": 1, **changes}
