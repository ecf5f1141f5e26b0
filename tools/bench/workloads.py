"""The benchmark's corpus, its workloads and their arithmetic cost."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
LETTERS = "|ETAONIHSRDLUMWCFGYPBVK'XJQZ"
LETTERS_PER_SECOND = 14
# Utterances of LibriSpeech train-clean-100 that last 0-1 s, 1-2 s, and so on.
DURATIONS = [
    0,
    24,
    563,
    683,
    670,
    620,
    636,
    661,
    722,
    785,
    975,
    1379,
    2491,
    4074,
    6012,
    6428,
    1763,
    49,
]
CONV_LAYERS = [(10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2)]
CONV_DIM = 512

# As in the published recipes.
LAYERDROP = 0.1
ACTIVATION_DROPOUT = 0.1
MASK_PROB = 0.5
MASK_CHANNEL_PROB = 0.1
MASK_CHANNEL_LENGTH = 64
BATCH_SIZE_MULTIPLE = 8
PRE_TRAINING_LAYERDROP = 0.05


@dataclass(frozen=True)
class Workload:
    """Training with Adam, in 16 bits on a GPU. Without `crop` it is CTC with a frozen front end."""

    dim: int
    layers: int
    heads: int
    large_style: bool  # layer-norm front end with biases, pre-norm transformer
    max_tokens: int
    update_freq: int
    crop: int | None = None  # wav2vec 2.0 pre-training, on at most this many samples

    def groups(self, sizes: list[int]) -> list[list[int]]:
        return batches([min(size, self.crop or size) for size in sizes], self.max_tokens)

    def trained_sizes(self, sizes: list[int]) -> list[int]:
        """Pre-training crops a batch to its shortest utterance."""
        if self.crop is None:
            return sizes
        groups = self.groups(sizes)
        return [min(self.crop, *(sizes[i] for i in group)) for group in groups for _ in group]


WORKLOADS = {
    "base": Workload(768, 12, 12, False, 3_200_000, 2),
    "base-big-batch": Workload(768, 12, 12, False, 12_800_000, 1),
    "large": Workload(1024, 24, 16, True, 1_280_000, 5),
    "pretrain": Workload(768, 12, 12, False, 1_400_000, 1, crop=250_000),
}


def flops(workload: Workload, samples: int) -> float:
    """Matrix operations that training on one utterance needs; dropped layers cost nothing."""
    frames, channels, total = samples, 1, 0.0
    for kernel, stride in CONV_LAYERS:
        frames = (frames - kernel) // stride + 1
        total += 2 * frames * kernel * channels * CONV_DIM
        channels = CONV_DIM
    dim = workload.dim
    layer = 24 * dim * dim + 4 * frames * dim
    positional = 2 * 128 * dim * dim / 16
    kept = 1 - (PRE_TRAINING_LAYERDROP if workload.crop else LAYERDROP)
    per_frame = 2 * CONV_DIM * dim + positional + kept * workload.layers * layer
    return (3 if workload.crop else 1) * total + 3 * frames * per_frame


def batches(sizes: list[int], max_tokens: int) -> list[list[int]]:
    """Groups utterances by length, longest first, under a cap on padded samples."""
    order = sorted(range(len(sizes)), key=lambda i: -sizes[i])
    groups = []
    while order:
        count = min(len(order), max_tokens // sizes[order[0]])
        if count > BATCH_SIZE_MULTIPLE:
            count -= count % BATCH_SIZE_MULTIPLE
        groups.append(order[:count])
        order = order[count:]
    return groups


def write_corpus(folder: Path, utterances: int, ending: str = "wav") -> None:
    """Noise with random labels: only lengths matter for speed."""
    rng = np.random.default_rng(0)
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    rows, labels = [str(folder.resolve() / "audio")], []
    whole_seconds = rng.choice(len(DURATIONS), utterances, p=np.divide(DURATIONS, sum(DURATIONS)))
    for index, seconds in enumerate(whole_seconds + rng.random(utterances)):
        samples = int(seconds * RATE) // 80 * 80
        noise = rng.normal(0, 2000, samples).astype("<i2")
        soundfile.write(folder / "audio" / f"{index}.{ending}", noise, RATE)
        rows.append(f"{index}.{ending}\t{samples}")
        labels.append(" ".join(rng.choice(list(LETTERS), int(seconds * LETTERS_PER_SECOND))))
    (folder / "train.tsv").write_text("\n".join(rows) + "\n")
    (folder / "train.ltr").write_text("\n".join(labels) + "\n")
    (folder / "dict.ltr.txt").write_text("".join(f"{letter} 1\n" for letter in LETTERS))


def write_impulse_responses(folder: Path) -> Path:
    """Sixteen rooms that echo for half a second. Returns their manifest."""
    rng = np.random.default_rng(0)
    samples = RATE // 2
    rows = [str(folder.resolve())]
    for index in range(16):
        response = rng.normal(0, 0.1, samples) * np.geomspace(1, 1e-3, samples)
        soundfile.write(folder / f"room{index}.wav", response, RATE)
        rows.append(f"room{index}.wav\t{samples}")
    (folder / "rooms.tsv").write_text("\n".join(rows) + "\n")
    return folder / "rooms.tsv"


def read_manifest(folder: Path) -> tuple[list[Path], list[int]]:
    root, *rows = (folder / "train.tsv").read_text().splitlines()
    cells = [row.split("\t") for row in rows]
    return [Path(root, name) for name, _ in cells], [int(size) for _, size in cells]
