"""Times AV-HuBERT and its loader, and prints their table. For run.py."""

import tempfile
from pathlib import Path

import av
import numpy as np
import soundfile
from timing import ROOT, execute, time_fairtrain

NAMES = ["av-hubert", "av-hubert-loader"]
FRAME_RATE, SAMPLE_RATE, SIDE = 25, 16_000, 96
PIECES = 1000
WORDS_PER_SECOND = 3
LOADER_CLIPS = 512
WIDTH, LAYERS, DECODER_LAYERS, LAYERDROP = 768, 12, 6, 0.1


def write_clip(file: Path, frames: int, rng: np.random.Generator) -> None:
    """Blobs that drift, which H.264 compresses about as well as a real mouth."""
    y, x = np.mgrid[0:SIDE, 0:SIDE] / 7
    phases = rng.uniform(0, 6, 3)
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", rate=FRAME_RATE, options={"crf": "20"})
        stream.width = stream.height = SIDE
        stream.pix_fmt = "yuv444p"
        for time in np.arange(frames) / 5:
            waves = np.dstack(
                [
                    np.sin(x + time + phase) * np.cos(y * np.sin(time / 3 + phase))
                    for phase in phases
                ]
            )
            picture = (128 + 60 * waves + rng.normal(0, 2, waves.shape)).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    soundfile.write(
        file.with_suffix(".wav"),
        rng.normal(0, 0.05, frames * SAMPLE_RATE // FRAME_RATE),
        SAMPLE_RATE,
    )


def write_corpus(folder: Path, clips: int) -> list[int]:
    """Clips of 1 to 6 s, as in LRS3's 30 hours. Returns their frames."""
    rng = np.random.default_rng(0)
    lengths = [int(frames) for frames in rng.integers(FRAME_RATE, 6 * FRAME_RATE + 1, clips)]
    (folder / "clips").mkdir(parents=True)
    for index, frames in enumerate(lengths):
        file = folder / f"clips/{index}.mp4"
        write_clip(file, frames, rng)
        words = rng.choice(
            ["the", "of", "and", "to", "in", "that", "it", "is"],
            frames * WORDS_PER_SECOND // FRAME_RATE,
        )
        file.with_suffix(".txt").write_text(" ".join(words))
    execute(
        [
            str(ROOT / "build/bin/fairtrain-prepare"),
            str(folder / "clips"),
            "--video",
            "--subset=train",
            f"--out={folder}",
        ]
    )
    dictionary = folder / "dict.wrd.txt"
    rows = dictionary.read_text().splitlines()
    dictionary.write_text(
        "\n".join([*rows, *(f"unused{i} 0" for i in range(PIECES - 4 - len(rows)))])
    )
    return lengths


def flops(frames: int) -> float:
    """Matrix operations that training on one clip needs, less padding and dropped layers."""
    stem = 2 * 5 * 7 * 7 * 64 * 44**2
    trunk, inputs = 0, 64
    for width, side in [(64, 22), (128, 11), (256, 6), (512, 3)]:
        shortcut = inputs if inputs != width else 0
        trunk += 2 * side**2 * width * (9 * inputs + 27 * width + shortcut)
        inputs = width
    fusion = 2 * (512 + 2 * WIDTH) * WIDTH + 2 * 128 * WIDTH**2 / 16
    encoder = (1 - LAYERDROP) * LAYERS * (24 * WIDTH**2 + 4 * frames * WIDTH)
    tokens = frames * WORDS_PER_SECOND // FRAME_RATE + 1
    decoder = DECODER_LAYERS * (28 * tokens + 4 * frames) * WIDTH**2 + 2 * tokens * WIDTH * PIECES
    # The stem's input needs no gradient.
    return frames * (2 * stem + 3 * (trunk + fusion + encoder)) + 3 * decoder


def recipe(corpus: Path) -> list[str]:
    return [
        *(
            "--config-dir",
            str(ROOT / "configs/av_hubert/finetune"),
            "--config-name",
            "base_lrs3_30h",
        ),
        f"task.tokenizer_bpe_model={corpus / 'sentencepiece.model'}",
        *(
            "model.w2v_path=null",
            "model.w2v_args.model.layer_norm_first=true",
            "model.freeze_finetune_updates=0",
        ),
    ]


def next_to_no_model() -> list[str]:
    encoder = [
        "encoder_layers=1",
        "encoder_embed_dim=16",
        "encoder_ffn_embed_dim=16",
        "encoder_attention_heads=1",
        "conv_pos=2",
        "resnet_widths=[1,1,1,1]",
    ]
    return [
        *(f"model.w2v_args.model.{option}" for option in encoder),
        *("model.decoder_layers=1", "model.decoder_embed_dim=16", "model.decoder_ffn_embed_dim=16"),
        *(
            "task.image_crop_size=4",
            "task.modalities=[audio,video]",
            "dataset.num_workers=8",
            "dataset.max_tokens=4000",
        ),
    ]


def time_clips(
    names: list[str], overrides: list[str], gpu: bool, device_flops: float, epochs: int
) -> None:
    print("| Workload | Clips/s | Video s/s | Of the product rate | Peak GiB |")
    print(
        "| --- | --- | --- | --- | --- |",
        flush=True,
    )
    for name in names:
        loads = name.endswith("loader")
        with tempfile.TemporaryDirectory() as folder:
            corpus = Path(folder)
            lengths = write_corpus(corpus, LOADER_CLIPS if loads or gpu else 24)
            timing = time_fairtrain(
                [*recipe(corpus), *(next_to_no_model() if loads else overrides)], corpus, epochs
            )
        seconds = timing.steady_seconds
        share = sum(map(flops, lengths)) / seconds / device_flops
        peak = (timing.gpu_bytes if gpu else timing.resident_bytes) / 2**30
        model = "|" if loads else f"{share:.0%} | {peak:.1f}"
        clips, video = len(lengths) / seconds, sum(lengths) / FRAME_RATE / seconds
        print(
            f"| `{name}` | {clips:,.2f} | {video:,.2f} | {model} |",
            flush=True,
        )
