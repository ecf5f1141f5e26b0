"""Times the default Zipformer, and prints its table. For run.py."""

import math
import tempfile
from pathlib import Path

import lhotse
import numpy as np
import sentencepiece
import workloads
from timing import time_fairtrain

NAME = "zipformer"
PIECES, TOKENS_PER_SECOND, BAND, HEAD_WIDTH = 500, 4.5, 5, 512
# For each stack: layers, downsampling, width, feed-forward width and heads.
STACKS = [
    (2, 1, 192, 512, 4),
    (2, 2, 256, 768, 4),
    (3, 4, 384, 1024, 4),
    (4, 8, 512, 1536, 8),
    (3, 4, 384, 1024, 4),
    (2, 2, 256, 768, 4),
]


def write_corpus(folder: Path, utterances: int) -> list[float]:
    """LibriSpeech's durations as lilcom features, which are also the noises. Returns them."""
    workloads.write_corpus(folder / "wav", utterances)
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), 6)) for _ in range(PIECES)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words),
        model_prefix=folder / "bpe",
        model_type="word",
        vocab_size=PIECES,
        user_defined_symbols=["<blk>", "<sos/eos>"],
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "bpe.model"))
    cuts = []
    for file in workloads.read_manifest(folder / "wav")[0]:
        cut = lhotse.Recording.from_file(file).to_cut()
        text = pieces.decode(
            rng.integers(3, PIECES, int(cut.duration * TOKENS_PER_SECOND)).tolist()
        )
        cut.supervisions = [lhotse.SupervisionSegment(cut.id, cut.id, 0, cut.duration, text=text)]
        cuts.append(cut)
    lhotse.CutSet.from_cuts(cuts).compute_and_store_features(
        lhotse.Fbank(),
        folder / "features",
        storage_type=lhotse.LilcomChunkyWriter,
        progress_bar=False,
    ).to_file(folder / "train.jsonl.gz")
    return [cut.duration for cut in cuts if cut.duration >= 1]


def flops(seconds: float) -> float:
    """Matrix operations that training on one utterance needs, less padding and regularisers."""
    frames = (100 * seconds - 7) // 2
    front_end = 2 * 80 * 9 * 8 + 39 * 9 * 8 * 32 + 19 * 128 * (9 * 32 + 6 * 128 + STACKS[0][2])
    total = frames * front_end
    for layers, downsampling, width, hidden, heads in STACKS:
        own = math.ceil(frames / downsampling)
        linear = width * (6 * hidden + 9 * width + heads * (68 + 48))
        total += layers * own * (linear + own * (heads * (36 + 24) + 3 * width / 4))
    nodes = seconds * TOKENS_PER_SECOND + 1
    total += frames / 2 * (HEAD_WIDTH * (HEAD_WIDTH + (BAND + 1) * PIECES) + nodes * PIECES)
    return 6 * (total + nodes * HEAD_WIDTH * (HEAD_WIDTH + PIECES))


def recipe(corpus: Path, gpu: bool) -> list[str]:
    return [
        *("model._name=zipformer", f"task.bpe_model={corpus / 'bpe.model'}", "common.fp16=true"),
        *("task.noise_subset=train", "task.drop_last=false"),
        f"dataset.max_duration={1000 if gpu else 100}",
    ]


def time_zipformer(overrides: list[str], gpu: bool, device_flops: float, epochs: int) -> None:
    print("| Workload | Audio s/s | Of the product rate | Peak GiB |")
    print("| --- | --- | --- | --- |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder)
        lengths = write_corpus(corpus, 4096 if gpu else 48)
        timing = time_fairtrain([*recipe(corpus, gpu), *overrides], corpus, epochs)
    seconds = timing.steady_seconds
    share = sum(map(flops, lengths)) / seconds / device_flops
    peak = (timing.gpu_bytes if gpu else timing.resident_bytes) / 2**30
    print(f"| `{NAME}` | {sum(lengths) / seconds:,.1f} | {share:.0%} | {peak:.1f} |", flush=True)
