"""Made-up clips, in which each letter has a picture and a tone of its own."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

import av
import numpy as np
import sentencepiece
import soundfile
from running import ROOT, Run

RECORDED = Path(os.environ.get("FAIRTRAIN_AV_HUBERT", ROOT.parent / "shared/reference/av-hubert"))
REAL_VIDEO = Path(os.environ.get("FAIRTRAIN_VIDEO", ROOT.parent / "shared/video"))
WORDS = ["ab", "cad", "bed", "ace", "dab", "be"]
LETTERS = " abcde"
FRAMES_PER_LETTER = 3
SAMPLES_PER_FRAME = 640


def write_video(file, grey, rate=25, codec="libx264", pixels="yuv444p", sound=None, **options):
    """`grey` is [frames, height, width], and `sound` has floats at 16 kHz."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate)
        stream.height, stream.width = grey.shape[1:]
        stream.pix_fmt = pixels
        if sound is not None:
            track = container.add_stream("aac", rate=16000, layout="mono")
            frame = av.AudioFrame.from_ndarray(
                sound[None].astype("f4"), format="fltp", layout="mono"
            )
            frame.sample_rate = 16000
            container.mux([*track.encode(frame), *track.encode()])
        for picture in grey:
            frame = av.VideoFrame.from_ndarray(np.dstack([picture] * 3), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def speak(text, side=32):
    """The letter of each frame, the pictures and the sound."""
    letters = np.repeat([LETTERS.index(letter) for letter in text], FRAMES_PER_LETTER)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    mouths = [
        (x / (0.25 + 0.25 * (i % 3))) ** 2 + (y / (0.2 + 0.4 * (i // 3))) ** 2 < 1 for i in letters
    ]
    hertz = np.repeat(300 + 450 * letters, SAMPLES_PER_FRAME)
    sound = 0.3 * np.sin(2 * np.pi * np.cumsum(hertz) / 16000)
    sound += np.random.default_rng(len(text)).normal(0, 0.01, len(sound))
    # Without a camera's grain, all pixels of one grey would cross an activation's kink together.
    grain = np.random.default_rng(list(text.encode())).integers(-20, 21, (len(letters), side, side))
    return letters, (200 - 150 * np.array(mouths) + grain).astype("u1"), sound


def write_subset(folder, subset, sentences, side=32):
    rows, units = ["."], []
    for index, text in enumerate(sentences):
        name = f"{subset}{index}"
        letters, grey, sound = speak(text, side)
        write_video(folder / f"video/{name}.mp4", grey)
        (folder / "audio").mkdir(exist_ok=True)
        soundfile.write(folder / f"audio/{name}.wav", sound, 16000)
        rows.append(f"{name}\tvideo/{name}.mp4\taudio/{name}.wav\t{len(grey)}\t{len(sound)}")
        units.append(" ".join(map(str, letters)))
    spelled = [" ".join(text.replace(" ", "|") + "|") for text in sentences]
    for ending, lines in {"tsv": rows, "wrd": sentences, "ltr": spelled, "km": units}.items():
        (folder / f"{subset}.{ending}").write_text("".join(f"{line}\n" for line in lines))


@functools.cache
def shared_corpus():
    """A data folder that no test may change."""
    folder = Path(tempfile.mkdtemp(prefix="fairtrain-clips-"))
    atexit.register(shutil.rmtree, folder)
    rng = np.random.default_rng(0)
    for subset, count in {"train": 24, "valid": 4}.items():
        write_subset(
            folder, subset, [" ".join(rng.choice(WORDS, rng.integers(2, 4))) for _ in range(count)]
        )
    with (folder / "pieces.model").open("wb") as model:
        sentencepiece.SentencePieceTrainer.train(
            input=folder / "train.wrd",
            model_writer=model,
            vocab_size=14,
            hard_vocab_limit=False,
            minloglevel=2,
        )
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "pieces.model"))
    symbols = {
        "wrd": pieces.id_to_piece(list(range(3, len(pieces)))),
        "ltr": "|abcde",
        "km": "012345",
    }
    for ending, listed in symbols.items():
        (folder / f"dict.{ending}.txt").write_text("".join(f"{symbol} 1\n" for symbol in listed))
    return folder


class ClipRun(Run):
    """A run of one of clip_recipes/, from random weights."""

    def __init__(self, folder, recipe, *overrides):
        super().__init__(folder, *overrides)
        self.recipe = recipe

    def arguments(self, *overrides):
        config = (
            "--config-dir",
            Path(__file__).with_name("clip_recipes"),
            "--config-name",
            self.recipe,
        )
        return [
            *config,
            f"corpus={shared_corpus()}",
            f"hydra.run.dir={self.folder}",
            *self.overrides,
            *overrides,
        ]

    @property
    def model(self):
        return self.checkpoints / "checkpoint_last.pt"
