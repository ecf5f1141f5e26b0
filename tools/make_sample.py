#!/usr/bin/env python3
"""Synthesises the bundled sample: audio, manifests, labels and a dictionary.

Needs the programs espeak-ng and sox. The same seed and versions give the same bytes.
"""

import argparse
import random
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

WORDS = ("BLUE", "CAT", "DOG", "FISH", "FIVE", "GO", "JUMP", "MILK", "RED", "SUN", "WHY", "YES")
VOICES = ("en-us", "en-us+m3")
SAMPLE_RATE = 16000
SHORTEST_SAMPLES = SAMPLE_RATE // 2
LONGEST_SAMPLES = SAMPLE_RATE * 8 // 5
MARGIN_SAMPLES = SAMPLE_RATE // 25

# Utterances of one, two and three words in each subset.
SUBSETS = {"test": (0, 4, 4), "valid": (0, 12, 12), "train": (72, 144, 96)}

# With 8 bits, FLAC takes a third of the room, and the quantisation noise does no harm.
RAW_FORMAT = ("-t", "raw", "-r", str(SAMPLE_RATE), "-c", "1", "-e", "signed", "-b", "8")

Sentence = tuple[str, ...]


def run(*command: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def deal_words(rng: random.Random) -> Iterator[str]:
    """Yields the vocabulary over and over, reshuffled, so that all words are about as frequent."""
    while True:
        yield from rng.sample(WORDS, len(WORDS))


def choose_sentences(
    counts: tuple[int, ...], held_out: set[Sentence], rng: random.Random
) -> list[Sentence]:
    words = deal_words(rng)
    sentences: list[Sentence] = []
    for length, count in enumerate(counts, start=1):
        goal = len(sentences) + count
        while len(sentences) < goal:
            sentence = tuple(next(words) for _ in range(length))
            if sentence not in held_out and len(set(sentence)) == length:
                sentences.append(sentence)
    rng.shuffle(sentences)
    return sentences


def speak(sentence: Sentence, rng: random.Random) -> bytes:
    """Returns samples in RAW_FORMAT, with a little silence at each end."""
    wave = run(
        *("espeak-ng", "--stdout", "-z", "-g", "1", "-v", rng.choice(VOICES)),
        *("-s", str(rng.randint(135, 155)), "-p", str(rng.randint(42, 58))),
        " ".join(sentence).lower(),
    )
    convert = ("sox", "-V1", "--no-dither", "-t", "wav", "-", *RAW_FORMAT, "-")
    speech = run(*convert, "gain", "-n", "-3", stdin=wave).strip(b"\0")
    margin = bytes(MARGIN_SAMPLES)
    samples = (margin + speech + margin).center(SHORTEST_SAMPLES, b"\0")
    if len(samples) > LONGEST_SAMPLES:
        sys.exit(f"error: '{' '.join(sentence)}' takes {len(samples) / SAMPLE_RATE} s to say")
    return samples


def spell(sentence: Sentence) -> list[str]:
    return [letter for word in sentence for letter in word + "|"]


def write_lines(file: Path, lines: list[str]) -> None:
    file.write_text("".join(line + "\n" for line in lines), encoding="utf-8")


def write_subset(out: Path, name: str, sentences: list[Sentence], rng: random.Random) -> None:
    (out / "audio" / name).mkdir(parents=True, exist_ok=True)
    manifest = ["audio"]
    total_samples = 0
    for number, sentence in enumerate(sentences):
        samples = speak(sentence, rng)
        path = f"{name}/{number:03}.flac"
        flac = str(out / "audio" / path)
        run("sox", *RAW_FORMAT, "-", "-C", "8", "--comment", "", flac, stdin=samples)
        manifest.append(f"{path}\t{len(samples)}")
        total_samples += len(samples)
    write_lines(out / f"{name}.tsv", manifest)
    write_lines(out / f"{name}.wrd", [" ".join(sentence) for sentence in sentences])
    write_lines(out / f"{name}.ltr", [" ".join(spell(sentence)) for sentence in sentences])
    print(f"{name}: {len(sentences)} utterances, {total_samples / SAMPLE_RATE:.0f} s")


def write_dictionary(out: Path, sentences: list[Sentence]) -> None:
    counts = Counter(letter for sentence in sentences for letter in spell(sentence))
    write_lines(out / "dict.ltr.txt", [f"{letter} {n}" for letter, n in counts.most_common()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    bundled = Path(__file__).resolve().parents[1] / "sample"
    parser.add_argument("--out", type=Path, default=bundled, help="folder to write into")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for program in ("espeak-ng", "sox"):
        if shutil.which(program) is None:
            sys.exit(f"error: {program} is not installed\n  fix: apt-get install {program}")

    rng = random.Random(arguments.seed)
    held_out: set[Sentence] = set()
    for name, counts in SUBSETS.items():
        sentences = choose_sentences(counts, held_out, rng)
        held_out.update(sentences)
        write_subset(arguments.out, name, sentences, rng)
        if name == "train":
            write_dictionary(arguments.out, sentences)


if __name__ == "__main__":
    main()
