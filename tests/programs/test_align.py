"""fairtrain-align, on audio that dictates what the model hears, and against torchaudio."""

import json
import random

import pytest
import soundfile
import torch
import torchaudio
import transformers
from dictating import FRAME_SECONDS, frames_of, write_audio
from preparing import lines, recordings, write
from running import CORPUS, peak_megabytes, run
from tiny_transformers import USUAL_VOCABULARY, VALID, read_audio, save_model

VOCABULARY = sorted(set((CORPUS / "train.wrd").read_text().split()))
PAUSE = ["_"] * 40


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(VOCABULARY, k=6)) for _ in range(count)]


def dictate(file, spoken):
    """Writes the sentences with pauses between. Returns each word with its first and last frame."""
    frames, words = [], []
    for sentence in spoken:
        frames += PAUSE
        for word in sentence.split():
            words.append((word, len(frames), len(frames) + 2 * len(word) - 1))
            frames += frames_of(word + " ")
    write_audio(file, frames + PAUSE)
    return words


def aligned(*arguments):
    words = json.loads(run("align", *arguments, "--format", "json").out)["words"]
    return [
        (w["word"], round(w["start"] / FRAME_SECONDS), round(w["end"] / FRAME_SECONDS))
        for w in words
    ]


def test_word_times_over_several_windows(dictated, tmp_path):
    spoken = sentences(50)
    words = dictate(tmp_path / "a.wav", spoken)
    text = write(tmp_path / "a.txt", "\ufeff" + ".\r\n\r\n".join(spoken).title())
    assert aligned(dictated, tmp_path / "a.wav", text) == words
    start, end, word, score = run("align", dictated, tmp_path / "a.wav", text).out.split()[:4]
    assert (float(start), float(end), word) == (0.8, round(words[0][2] * 0.02, 3), words[0][0])
    assert float(score) > 0.9


def test_exact_alignment_is_torchaudios(tmp_path):
    folder = save_model(tmp_path / "model", normalize=False)
    model = transformers.AutoModelForCTC.from_pretrained(folder)
    for file, line in list(zip(VALID, lines(CORPUS / "valid.wrd"), strict=True))[:4]:
        with torch.no_grad():
            emissions = model(torch.tensor(read_audio(file))[None]).logits.log_softmax(-1)
        symbols = [USUAL_VOCABULARY.index(letter) for letter in f"{line} ".replace(" ", "|")]
        path, scores = torchaudio.functional.forced_align(emissions, torch.tensor([symbols]))
        spans = torchaudio.functional.merge_tokens(path[0], scores[0])
        expected = []
        for word in line.split():
            expected.append((word, spans[0].start, spans[len(word) - 1].end))
            spans = spans[len(word) + 1 :]
        assert aligned(folder, file, write(tmp_path / "a.txt", line), "--exact") == expected


def test_only_what_aligns_well_becomes_data(dictated, tmp_path, out, new_run):
    spoken, (unspoken, wrong) = sentences(12), sentences(2, seed=1)
    dictate(tmp_path / "a.wav", spoken)
    # The text lacks the first two and the ninth, gets the fifth wrong, and goes on after the end.
    written = [*spoken[2:4], wrong, *spoken[5:8], *spoken[9:], unspoken]
    text = write(tmp_path / "a.txt", "\n".join(written))
    hint = run("align", dictated, tmp_path / "a.wav", text, "--out", out).out.split("train with:")[
        1
    ]

    kept = lines(out / "train.wrd")
    heard = run("transcribe", dictated, *recordings(out, "train")).out.splitlines()
    assert [line.split("\t")[1] for line in heard] == kept
    # Wrong text may take the sentence beside it along.
    assert {spoken[i] for i in (2, 6, 7, 9, 10)} <= set(kept)
    assert unspoken.split()[-1] in (out / "train.unaligned.txt").read_text()
    run("prepare", "--check", out)
    new_run(*hint.split()).train("optimization.max_update=1")
    again = run("align", dictated, tmp_path / "a.wav", text, "--out", out, status=2)
    assert "--overwrite" in again.err


def test_long_sentences_are_cut_to_the_greatest_length(dictated, tmp_path, out):
    spoken = " ".join(sentences(10))
    dictate(tmp_path / "a.wav", [spoken])
    text = write(tmp_path / "a.txt", spoken)
    run("align", dictated, tmp_path / "a.wav", text, "--out", out, "--max-seconds", 2)
    assert " ".join(lines(out / "train.wrd")) == spoken
    assert max(soundfile.info(file).duration for file in recordings(out, "train")) <= 2


def test_an_hour_takes_little_more_memory_than_five_minutes(dictated, tmp_path):
    def peak(count):
        spoken = sentences(count)
        dictate(tmp_path / "a.wav", spoken)
        text = write(tmp_path / "a.txt", "\n".join(spoken))
        return peak_megabytes("align", dictated, tmp_path / "a.wav", text)

    short, long = peak(150), peak(1800)
    assert soundfile.info(tmp_path / "a.wav").duration > 3600
    # The whole trellis would take 20 GB, and the samples 230 MB.
    assert long < short + 150


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("...", "the text has no words"),
        ("добрый вечер", "cannot spell most of the text"),
        ("1\n00:00:01,000 --> 00:00:02,000\nTHE", "a subtitle file"),
        ("THE " * 900, "the text needs 3600 frames"),
    ],
    ids=["empty", "script", "subtitles", "long"],
)
def test_what_is_refused(text, message, dictated, tmp_path):
    dictate(tmp_path / "a.wav", sentences(1))
    file = write(tmp_path / "a.txt", text)
    assert message in run("align", dictated, tmp_path / "a.wav", file, status=2).err
