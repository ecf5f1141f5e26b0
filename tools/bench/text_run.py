"""Times training and generation on text, and prints their table. For run.py."""

import re
import sys
import tempfile
from pathlib import Path

import text_workloads as spec
from timing import ROOT, FailedError, Timing, ask_peers, execute, time_fairtrain

NAMES = [f"{name}{ending}" for name in spec.WORKLOADS for ending in ("", "-generate")]


def program(name: str) -> str:
    return str(ROOT / f"build/bin/fairtrain-{name}")


def write_corpus(corpus: Path, workload: spec.Workload, gpu: bool, together: int) -> None:
    batches = 16 * workload.update_freq if gpu else 2
    spec.write_text(corpus, workload, batches, together * (8 if gpu else 1))
    texts = [f"--{split}pref={corpus / split}" for split in ("train", "test")]
    dictionary = [f"--srcdict={corpus / 'dict.txt'}", "--joined-dictionary"]
    execute(
        [
            program("preprocess"),
            "-s",
            "source",
            "-t",
            "target",
            *texts,
            *dictionary,
            f"--destdir={corpus}",
        ]
    )


def time_generation(workload: spec.Workload, corpus: Path, together: int) -> Timing:
    """One run over the subset, with no warm-up. The time is that which the program logs."""
    once = ["--max-update=1", "--update-freq=1", "--disable-validation", "--no-epoch-checkpoints"]
    saving = ["--no-save-optimizer-state", f"--save-dir={corpus / 'run'}"]
    execute(
        [
            program("train"),
            str(corpus),
            *workload.flags(),
            *once,
            *saving,
            "--distributed-world-size=1",
        ]
    )
    text, resident = execute(
        [
            *(program("generate"), str(corpus), f"--path={corpus / 'run/checkpoint_last.pt'}"),
            *(f"--beam={workload.beam}", f"--batch-size={together}", "--quiet", "--fp16"),
            *(f"--{limit}={workload.output_tokens}" for limit in ("min-len", "max-len-b")),
        ]
    )
    tokens, rate = re.findall(r"\((\d+) tokens\).* ([\d.]+) tokens/s", text)[0]
    return Timing([int(tokens) / float(rate)] * 2, 0, resident)


def time_text(
    names: list[str], peers: list[str], overrides: list[str], gpu: bool, epochs: int
) -> int:
    """Returns 1 if a program failed."""
    print("| Workload | Program | Tokens/s | Peak GiB |\n| --- | --- | --- | --- |", flush=True)
    status = 0
    for name in names:
        model, _, generates = name.partition("-")
        workload = spec.WORKLOADS[model]
        together = workload.decoded_together * (4 if gpu else 1)
        with tempfile.TemporaryDirectory() as folder:
            corpus = Path(folder, "corpus")
            write_corpus(corpus, workload, gpu, together)
            flags = [f"--workload={model}", f"--corpus={corpus}", f"--epochs={epochs}"]
            if generates:
                flags.append(f"--decoded-together={together}")
                tokens = len(spec.read_pairs(corpus, "test")) * (workload.output_tokens + 1)
            else:
                tokens = sum(
                    len(source) + len(target) for source, target in spec.read_pairs(corpus, "train")
                )
            for runner in ["fairtrain", *peers]:
                try:
                    if runner != "fairtrain":
                        result, resident = ask_peers("text_peers.py", runner, *flags)
                        timing = Timing(result["epoch_seconds"], result["gpu_bytes"], resident)
                    elif generates:
                        timing = time_generation(workload, corpus, together)
                    else:
                        recipe = [*workload.flags(), "--fp16", "checkpoint.save_dir=checkpoints"]
                        timing = time_fairtrain([*recipe, *overrides], corpus, epochs)
                except FailedError as failure:
                    print(f"{runner} failed on {name}: {failure}", file=sys.stderr)
                    status = 1
                    continue
                peak = (timing.gpu_bytes if gpu else timing.resident_bytes) / 2**30
                memory = f"{peak:.1f}" if peak else "not measured"
                rate = tokens / timing.steady_seconds
                print(f"| `{name}` | {runner} | {rate:,.1f} | {memory} |", flush=True)
    return status
