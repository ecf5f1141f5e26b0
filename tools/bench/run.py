"""Times fairtrain and whichever peers are installed, and prints the table of docs/performance.md.

Arguments that are not listed here go to fairtrain-train, as in common.kernels=reference.
"""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path
from typing import Any

import clip_run
import inference_run
import installed_fairseq
import text_run
import workloads as spec
import zipformer_run
from timing import ROOT, FailedError, Timing, ask_peers, time_fairtrain

PEERS = ["fairseq", "transformers", "transformers-compiled"]
LOADER_UTTERANCES = 1024
LOADERS = ["loader", "loader-augmented"]


def time_peer(peer: str, workload: str, corpus: Path, epochs: int) -> Timing:
    result, resident = ask_peers(
        "peers.py", peer, f"--workload={workload}", f"--corpus={corpus}", f"--epochs={epochs}"
    )
    return Timing(result["epoch_seconds"], result["gpu_bytes"], resident)


def recipe_of(workload: spec.Workload) -> list[str]:
    batches = [
        f"dataset.max_tokens={workload.max_tokens}",
        f"optimization.update_freq={workload.update_freq}",
    ]
    if workload.crop:
        return [
            *("--config-dir", str(ROOT / "configs/pretrain"), "--config-name", "wav2vec2_base"),
            *batches,
            f"task.max_sample_size={workload.crop}",
            "task.min_sample_size=null",
            f"model.encoder_layerdrop={spec.PRE_TRAINING_LAYERDROP}",
        ]
    large = workload.large_style
    encoder = {
        "encoder_embed_dim": workload.dim,
        "encoder_ffn_embed_dim": 4 * workload.dim,
        "encoder_layers": workload.layers,
        "encoder_attention_heads": workload.heads,
        "extractor_mode": "layer_norm" if large else "default",
        "conv_bias": large,
        "layer_norm_first": large,
    }
    return [
        *("--config-dir", str(ROOT / "configs/finetune"), "--config-name", "base"),
        *batches,
        *(f"model.w2v_args.model.{key}={value}" for key, value in encoder.items()),
        f"task.normalize={large}",
        "optimization.lr=1e-5",
        "model.freeze_finetune_updates=0",
        f"model.layerdrop={spec.LAYERDROP}",
        f"model.activation_dropout={spec.ACTIVATION_DROPOUT}",
        f"model.mask_prob={spec.MASK_PROB}",
        f"model.mask_channel_prob={spec.MASK_CHANNEL_PROB}",
        f"model.mask_channel_length={spec.MASK_CHANNEL_LENGTH}",
    ]


def augmentation(corpus: Path) -> list[str]:
    """Every kind, for every utterance. The corpus is its own noise."""
    return [
        "task.augment.speeds=[0.9,1.0,1.1]",
        "task.augment.gain_db=[-6,6]",
        f"task.augment.noise_manifest={corpus / 'train.tsv'}",
        "task.augment.noise_prob=1",
        f"task.augment.rir_manifest={spec.write_impulse_responses(corpus)}",
        "task.augment.rir_prob=1",
    ]


def loader_rate(corpus: Path, epochs: int, augmented: bool) -> float:
    """Audio seconds per second from FLAC files, into a model so small that it costs little."""
    spec.write_corpus(corpus, LOADER_UTTERANCES, "flac")
    (corpus / "train.ltr").write_text("E\n" * LOADER_UTTERANCES)
    recipe = [
        *recipe_of(spec.Workload(16, 1, 1, True, 3_200_000, 2)),
        "model.w2v_args.model.conv_feature_layers='[(8,8,8000)]'",
        "model.apply_mask=false",
        "dataset.num_workers=8",
        *(augmentation(corpus) if augmented else []),
    ]
    seconds = time_fairtrain(recipe, corpus, epochs).steady_seconds
    return sum(spec.read_manifest(corpus)[1]) / spec.RATE / seconds


def can_run(peer: str, gpu: bool) -> bool:
    if peer == "none":
        return False
    if peer == "fairseq":
        return installed_fairseq.package_folder() is not None
    installed = importlib.util.find_spec(peer.removesuffix("-compiled")) is not None
    return installed and (gpu or peer == "transformers")


def print_row(
    name: str, program: str, timing: Timing, corpus: Path, device: dict[str, Any]
) -> None:
    workload = spec.WORKLOADS[name]
    sizes = workload.trained_sizes(spec.read_manifest(corpus)[1])
    seconds = timing.steady_seconds
    share = sum(spec.flops(workload, size) for size in sizes) / seconds / device["flops"]
    peak = timing.gpu_bytes if device["gpu"] else timing.resident_bytes
    print(
        f"| `{name}` | {program} | {sum(sizes) / spec.RATE / seconds:,.2f} | {share:.0%} "
        f"| {timing.epoch_seconds[0] / seconds:.2f} | {peak / 2**30:.1f} |",
        flush=True,
    )


def time_speech(
    names: list[str],
    args: argparse.Namespace,
    overrides: list[str],
    device: dict[str, Any],
    epochs: int,
) -> int:
    """Prints the table of these workloads, and returns 1 if a program failed."""
    gpu = device["gpu"]
    print("| Workload | Program | Audio s/s | Of the product rate | First epoch | Peak GiB |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "wav")
        spec.write_corpus(corpus, args.utterances or (1024 if gpu else 8))
        for name in (name for name in names if name not in LOADERS):
            workload = spec.WORKLOADS[name]
            peers = [peer for peer in args.peer or PEERS if can_run(peer, gpu)]
            peers = [peer for peer in peers if peer == "fairseq" or not workload.crop]
            for program in ["fairtrain", *peers]:
                try:
                    if program == "fairtrain":
                        timing = time_fairtrain([*recipe_of(workload), *overrides], corpus, epochs)
                    else:
                        timing = time_peer(program, name, corpus, epochs)
                    print_row(name, program, timing, corpus, device)
                except FailedError as failure:
                    print(f"{program} failed on {name}: {failure}", file=sys.stderr)
                    status = 1
        for name in (name for name in names if name in LOADERS):
            rate = loader_rate(Path(folder, name), epochs, augmented=name != "loader")
            print(f"| `{name}` | fairtrain | {rate:,.0f} | | | |")
    return status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workload",
        action="append",
        choices=[
            *spec.WORKLOADS,
            *LOADERS,
            *text_run.NAMES,
            *clip_run.NAMES,
            zipformer_run.NAME,
            inference_run.NAME,
        ],
    )
    parser.add_argument("--peer", action="append", choices=[*PEERS, "none"])
    parser.add_argument("--utterances", type=int, help="default 1024 on a GPU, 8 on a CPU")
    parser.add_argument(
        "--epochs", type=int, help="timed after the first; default 3, or on a CPU 1"
    )
    args, overrides = parser.parse_known_args()

    device, _ = ask_peers("peers.py", "none")
    gpu = device["gpu"]
    names = args.workload or [
        *(spec.WORKLOADS if gpu else ["base", "pretrain"]),
        *LOADERS,
        *text_run.NAMES,
        *clip_run.NAMES,
        zipformer_run.NAME,
        inference_run.NAME,
    ]
    epochs = 1 + (args.epochs or (3 if gpu else 1))
    print(f"{device['name']}: a large product reaches {device['flops'] / 1e12:.3f} TFLOP/s.\n")
    speech = [name for name in names if name in [*spec.WORKLOADS, *LOADERS]]
    text = [name for name in names if name in text_run.NAMES]
    status = time_speech(speech, args, overrides, device, epochs) if speech else 0
    if text:
        print("\n" * bool(speech), end="")
        peers = [peer for peer in args.peer or PEERS if can_run(peer, gpu)]
        status |= text_run.time_text(text, peers, overrides, gpu, epochs)
    if clips := [name for name in names if name in clip_run.NAMES]:
        print("\n" * bool(speech or text), end="")
        clip_run.time_clips(clips, overrides, gpu, device["flops"], epochs)
    if zipformer_run.NAME in names:
        print("\n" * bool(speech or text or clips), end="")
        zipformer_run.time_zipformer(overrides, gpu, device["flops"], epochs)
    if inference_run.NAME in names:
        print("\n" * (len(names) > 1), end="")
        inference_run.time_inference([one for one in args.peer or PEERS if can_run(one, gpu)], gpu)
    return status


if __name__ == "__main__":
    sys.exit(main())
