"""The device that these checks run on: a GPU under `make test-gpu`, and otherwise the CPU."""

import re
from dataclasses import dataclass

from running import ROOT, WORLD, Run

# What the defaults choose on a GPU where every op passes its trial. A CPU runs it on host threads.
TUNED = ["common.kernels=fused", "optimization.merge_batches=true"]
PLAIN = ["common.kernels=reference", "optimization.merge_batches=false"]
PRECISIONS = {"fp32": [], "fp16": ["common.fp16=true"], "bf16": ["common.bf16=true"]}
STYLES = ["base", "large"]


@dataclass(frozen=True)
class Device:
    is_gpu: bool

    def choose(self, *, cpu, gpu):
        """A size, or whatever else must be smaller on a CPU."""
        return gpu if self.is_gpu else cpu

    @property
    def overrides(self):
        return self.choose(
            cpu=["common.cpu=true", "common.half_on_cpu=true"],
            gpu=["common.cpu=false", "distributed_training.share_gpus=true"],
        )

    def train(self, run, *overrides, **options):
        """Trains `run` here, and returns what it printed."""
        text = run.train(*self.overrides, *overrides, **options).text
        self.assert_ran_here(text, [*run.overrides, *overrides])
        return text

    def assert_ran_here(self, text, overrides):
        """The program falls back to the CPU, or to the reference kernels, with only a notice."""
        devices = re.findall(r"rank \d+ on \S+: (cpu|cuda:0)", text)
        assert set(devices) == {self.choose(cpu="cpu", gpu="cuda:0")}, text[-4000:]
        if len(devices) > 1:
            assert self.choose(cpu="Gloo on CPUs", gpu="NCCL on GPUs") in text
        if TUNED[0] in overrides:
            assert "no kernels for" not in text

    def encoder(self, style, layers=2, prefix="model.w2v_args.model."):
        """The overrides for a Base or Large encoder: at its real widths on a GPU, else narrow."""
        large = style == "large"
        sizes = self.choose(
            cpu={"embed_dim": 32, "ffn_embed_dim": 48, "attention_heads": 2},
            gpu={"embed_dim": 1024, "ffn_embed_dim": 4096, "attention_heads": 16} if large else {},
        )
        shape = {f"encoder_{key}": size for key, size in sizes.items()} | {"encoder_layers": layers}
        if not self.is_gpu:
            shape |= {"conv_feature_layers": "'[(16,10,10),(16,8,8),(16,3,2),(16,2,2)]'"}
            shape |= {"conv_pos": 16, "conv_pos_groups": 4}
        if large:
            shape |= {"extractor_mode": "layer_norm", "conv_bias": True, "layer_norm_first": True}
        return [f"{prefix}{key}={value}" for key, value in shape.items()]

    def fine_tuning(self, style):
        """The overrides that turn tiny.yaml into a short run of such an encoder."""
        return [
            *("model.w2v_path=null", *self.encoder(style), "common.fp16_init_scale=1"),
            *("model.freeze_finetune_updates=1", "optimization.max_update=4"),
            # A wide model is unstable at tiny.yaml's rate, which would magnify rounding.
            f"optimization.lr={self.choose(cpu=1e-3, gpu=5e-5)}",
        ]


CPU = Device(is_gpu=False)


class RecipeRun(Run):
    """A run of the config file `recipe`, a path in the checkout, as one rank."""

    def __init__(self, folder, recipe, *overrides):
        super().__init__(folder, *overrides)
        self.recipe = ROOT / recipe

    def arguments(self, *overrides):
        return [
            *("--config-dir", self.recipe.parent, "--config-name", self.recipe.stem),
            *(f"hydra.run.dir={self.folder}", f"{WORLD}=1", *self.overrides, *overrides),
        ]
