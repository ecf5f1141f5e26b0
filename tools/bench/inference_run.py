"""Times greedy transcription with Base beside transformers, and prints the table. For run.py.

Run as a program, it is the peer: inference_run.py MODEL FILE...
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile
import torch
import workloads
from timing import ROOT

NAME = "inference"


def save_random_base(folder: Path) -> None:
    import transformers

    symbols = ["<pad>", "<s>", "</s>", "<unk>", *workloads.LETTERS]
    transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config()).save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({one: row for row, one in enumerate(symbols)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json")
    extractor = transformers.Wav2Vec2FeatureExtractor()
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(folder)


def transcribe_with_transformers(folder: str, files: list[str]) -> None:
    """One file at a time, since padding changes Base's results. Prints a line for each."""
    import transformers

    device, dtype = ("cuda", torch.half) if torch.cuda.is_available() else ("cpu", torch.float)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForCTC.from_pretrained(folder).to(device, dtype).eval()
    for file in files:
        audio, rate = soundfile.read(file, dtype="float32")
        source = processor(audio, sampling_rate=rate, return_tensors="pt").input_values
        with torch.inference_mode():
            best = model(source.to(device, dtype)).logits[0].argmax(-1)
        print(f"{file}\t{processor.decode(best)}", flush=True)


def seconds_after_warm_up(command: list[str], warm_up: int, gpu: bool) -> float:
    """From the line of the last file of the warm-up to the last line of all."""
    threads = {} if gpu else {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | threads) as process:
        times = [time.perf_counter() for _ in process.stdout or []]
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command[:2])
    return times[-1] - times[warm_up - 1]


def time_inference(peers: list[str], gpu: bool) -> None:
    print("| Workload | Program | Audio s/s |")
    print("| --- | --- | --- |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        corpus, model = Path(folder, "corpus"), Path(folder, "model")
        workloads.write_corpus(corpus, 1024 if gpu else 12)
        save_random_base(model)
        files, sizes = workloads.read_manifest(corpus)
        # The warm-up is fairtrain's first batch, whose lines come together.
        batch = (200 if gpu else 30) * workloads.RATE
        warm_up = next(count for count in range(len(sizes)) if sum(sizes[:count]) >= batch)
        ours = [str(ROOT / "build/bin/fairtrain-transcribe"), *(["--half"] if gpu else [])]
        programs = {"fairtrain": ours}
        if "transformers" in peers:
            programs["transformers"] = [sys.executable, __file__]
        for name, program in programs.items():
            seconds = seconds_after_warm_up([*program, str(model), *map(str, files)], warm_up, gpu)
            rate = sum(sizes[warm_up:]) / workloads.RATE / seconds
            print(f"| `{NAME}` | {name} | {rate:,.1f} |", flush=True)


if __name__ == "__main__":
    transcribe_with_transformers(sys.argv[1], sys.argv[2:])
