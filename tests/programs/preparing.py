"""Stand-in recordings for fairtrain-prepare, and readers of the folders that it writes."""

import numpy as np
import soundfile
from running import run

RATE = 16000


def noise(seconds=0.5, seed=0, channels=1):
    """Samples that 16 bits hold exactly."""
    shape = (round(seconds * RATE), channels)
    return np.random.default_rng(seed).integers(-9000, 9000, shape).squeeze() / 32768


def record(file, samples=None, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, noise() if samples is None else samples, RATE, **options)
    return file


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def lines(file):
    return file.read_text().splitlines()


def recordings(folder, subset):
    """A manifest's files. The sample counts must be the files'."""
    root, *entries = lines(folder / f"{subset}.tsv")
    files = [folder / root / entry.split("\t")[0] for entry in entries]
    counts = [int(entry.split("\t")[1]) for entry in entries]
    assert [soundfile.info(file).frames for file in files] == counts
    return files


def rows(folder, subset="train"):
    """Each utterance's file and words."""
    return list(zip(recordings(folder, subset), lines(folder / f"{subset}.wrd"), strict=True))


def prepare_whole(source, out, *flags, **options):
    return run("prepare", source, "--out", out, "--valid-percent", 0, *flags, **options)


def assert_holds(folder, expected, subset="train"):
    """`expected` has each utterance's words and its very samples."""
    found = rows(folder, subset)
    assert [words for _, words in found] == [words for words, _ in expected]
    for (file, _), (_, samples) in zip(found, expected, strict=True):
        np.testing.assert_array_equal(soundfile.read(file)[0], samples)
