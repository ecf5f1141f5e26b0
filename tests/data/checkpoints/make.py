"""Writes the files beside this script. Needs torch, numpy, safetensors and OmegaConf 2.1+."""

import argparse
import collections
import dataclasses
import enum
import importlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

DTYPES = (
    "float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool complex64 "
    "uint16 float8_e4m3fn"
)


class Mode(enum.Enum):
    STATIC = 1
    UNIFORM = 2


@dataclasses.dataclass
class Masking:
    mode: Mode = Mode.UNIFORM
    lengths: list[int] = dataclasses.field(default_factory=lambda: [10, 64])


class Meter:
    def __init__(self) -> None:
        self.sum = torch.tensor(1.5)
        self.owner = self


class Slotted:
    __slots__ = ("size",)

    def __init__(self) -> None:
        self.size = 3


def typed_tensors() -> dict[str, torch.Tensor]:
    return {name: torch.tensor([1, 0]).to(getattr(torch, name)) for name in DTYPES.split()}


def objects() -> dict[str, object]:
    omegaconf = importlib.import_module("omegaconf").OmegaConf
    grid = torch.arange(12.0).reshape(3, 4)
    tagged = torch.ones(2)
    vars(tagged)["tag"] = "x"
    return {
        "plain": {
            "integers": (0, 255, 65535, -1, 2**40, -(2**63)),
            "huge": -(2**80),
            "others": [None, True, 0.25, "h\u00e9", b"\x00\xff"],
            "keys": {0: "a", None: "b", (1, "x"): "c"},
            "set": {7},
            "size": torch.Size([2, 3]),
            "ordered": collections.OrderedDict(z=1, a=2),
            "default": collections.defaultdict(list, k=[1]),
            "args": argparse.Namespace(arch="wav2vec2", lr=[0.5]),
            "numpy": [np.float32(0.5), np.float64(-2), np.int64(-3), np.bool_(True)],
            "slotted": Slotted(),
            "cfg": omegaconf.create({"mask": omegaconf.structured(Masking), "link": "${mask}"}),
        },
        "meter": Meter(),
        "grid": grid,
        "strided": grid.t()[1::2],
        "parameter": torch.nn.Parameter(torch.ones(2)),
        "tagged": tagged,
        "empty": torch.zeros(0, 3),
        "typed": typed_tensors(),
    }


def main() -> None:
    folder = Path(__file__).parent
    torch.save(objects(), folder / "objects_protocol2.pt", pickle_protocol=2)
    torch.save(objects(), folder / "objects_protocol5.pt", pickle_protocol=5)
    torch.save(
        objects(),
        folder / "objects_legacy.pt",
        pickle_protocol=4,
        _use_new_zipfile_serialization=False,
    )
    save_file(typed_tensors(), folder / "typed.safetensors", metadata={"format": "pt"})


if __name__ == "__main__":
    main()
