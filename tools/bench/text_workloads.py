"""The benchmark's text workloads, and their corpus of random tokens."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

SPECIALS = 4
PAD, END = 1, 2
MOST_POSITIONS = 1024
LABEL_SMOOTHING = 0.1

Pair = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Workload:
    """An architecture of fairseq's with its recipe's batches, and the lengths of its usual data."""

    arch: str
    width: int
    layers: int
    heads: int
    symbols: int
    activation: str
    attention_dropout: float
    max_tokens: int
    multiple: int
    update_freq: int
    source_length: tuple[float, float]  # The median, and the deviation of the logarithm.
    target_length: tuple[float, float] | None  # None for about the source's.
    beam: int
    output_tokens: int  # Generation is forced to this length, so that all do the same work.
    decoded_together: int  # On a CPU; a GPU takes four times as many.

    def flags(self) -> list[str]:
        """For fairseq-train and fairtrain-train alike."""
        return [
            *("--arch", self.arch, "--share-all-embeddings", "-s", "source", "-t", "target"),
            *("--dropout", "0.1", "--attention-dropout", str(self.attention_dropout)),
            *("--criterion", "label_smoothed_cross_entropy"),
            *("--label-smoothing", str(LABEL_SMOOTHING), "--optimizer", "adam", "--lr", "1e-5"),
            *("--max-tokens", str(self.max_tokens), "--update-freq", str(self.update_freq)),
            *("--required-batch-size-multiple", str(self.multiple)),
        ]

    def batches(self, lengths: list[tuple[int, int]]) -> list[list[int]]:
        """fairseq's batches of pairs with these lengths."""
        order = sorted(range(len(lengths)), key=lambda i: lengths[i])
        groups = []
        while order:
            longest = np.maximum.accumulate([max(lengths[i]) for i in order[: self.max_tokens]])
            count = int(np.sum(longest * np.arange(1, len(longest) + 1) <= self.max_tokens))
            if count > self.multiple:
                count -= count % self.multiple
            groups.append(order[:count])
            order = order[count:]
        return groups


WORKLOADS = {
    "translation": Workload(
        arch="transformer_wmt_en_de",
        width=512,
        layers=6,
        heads=8,
        symbols=32768,
        activation="relu",
        attention_dropout=0.0,
        max_tokens=3500,
        multiple=8,
        update_freq=16,
        source_length=(25, 0.55),
        target_length=None,
        beam=5,
        output_tokens=30,
        decoded_together=32,
    ),
    "bart": Workload(
        arch="bart_large",
        width=1024,
        layers=12,
        heads=16,
        symbols=50264,
        activation="gelu",
        attention_dropout=0.1,
        max_tokens=2048,
        multiple=1,
        update_freq=4,
        source_length=(790, 0.5),
        target_length=(62, 0.35),
        beam=4,
        output_tokens=60,
        decoded_together=4,
    ),
}


def write_text(folder: Path, workload: Workload, batches: int, decoded: int) -> None:
    """Training gets some batches of a large corpus, which are as even in length as real ones."""
    rng = np.random.default_rng(0)
    count = 20_000

    def draw(median: float, deviation: float) -> np.ndarray:
        return rng.lognormal(np.log(median), deviation, count)

    sources = draw(*workload.source_length)
    targets = draw(*workload.target_length) if workload.target_length else sources * draw(1, 0.15)
    drawn = np.clip(np.stack([sources, targets], 1), 2, MOST_POSITIONS).astype(int)
    lengths = [(int(source), int(target)) for source, target in drawn]
    groups = workload.batches(lengths)
    evenly = (np.arange(batches) + 0.5) * len(groups) / batches
    chosen = [lengths[i] for group in evenly for i in groups[int(group)]]
    typical = (int(workload.source_length[0]), 2)
    folder.mkdir(parents=True)
    for split, rows in [("train", chosen), ("test", [typical] * decoded)]:
        for side, language in enumerate(["source", "target"]):
            ids = [rng.integers(SPECIALS, workload.symbols, row[side] - 1) for row in rows]
            text = "".join(" ".join(map(str, line)) + "\n" for line in ids)
            (folder / f"{split}.{language}").write_text(text)
    (folder / "dict.txt").write_text("".join(f"{i} 1\n" for i in range(SPECIALS, workload.symbols)))


def read_pairs(folder: Path, split: str) -> list[Pair]:
    """Each word is its own id."""
    sources, targets = (
        [
            [*map(int, line.split()), END]
            for line in (folder / f"{split}.{side}").read_text().splitlines()
        ]
        for side in ("source", "target")
    )
    return list(zip(sources, targets, strict=True))
