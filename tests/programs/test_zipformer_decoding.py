"""Transcribing with a Zipformer: files, long recordings and standard input."""

import io
import json
import os
import select
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
import torch
from running import CORPUS, DEADLINE_SECONDS, MODELS, command, peak_megabytes, run
from zipformer_runs import CAUSAL, ICEFALL, NONCAUSAL, PIECES, load_icefall, recorded

TOKENS = ICEFALL / "lang/tokens.txt"
CLIP = CORPUS / "audio/valid_03.flac"


class Confidence(float):
    """It is printed to three places, so rounding in the model can move the last one."""

    __hash__ = None

    def __eq__(self, other):
        return abs(self - other) < 0.0015


def read_json(text):
    def word(fields):
        return {k: Confidence(v) if k == "confidence" else v for k, v in fields.items()}

    return json.loads(text, object_hook=word)


def transcript(model, file, *flags):
    return read_json(run("transcribe", model, file, "--format", "json", *flags).out)


def piped(data, *flags, model=CAUSAL, status=0):
    done = subprocess.run(
        command("transcribe", model, "-", *flags),
        input=data,
        capture_output=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return (done.stdout if status == 0 else done.stderr).decode()


def as_wav(samples, rate=16000, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="WAV", **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """The training utterances end to end, as samples and as a file."""
    samples = np.concatenate(
        [soundfile.read(file, dtype="int16")[0] for file in sorted(CORPUS.glob("audio/train_*"))]
    )
    file = tmp_path_factory.mktemp("talk") / "talk.wav"
    file.write_bytes(as_wav(samples))
    return samples, file


@pytest.fixture(scope="module")
def talkative(tmp_path_factory):
    """The recorded model falls silent after one sentence. This one dislikes blanks."""
    stored, folder = load_icefall(CAUSAL), tmp_path_factory.mktemp("talkative")
    stored["model"]["joiner.output_linear.bias"][0] -= 6
    stored["bpe_model"] = str(PIECES)
    torch.save(stored, folder / "model.pt")
    return folder / "model.pt"


def test_words_lie_at_the_frames_of_their_tokens():
    """Only lilcom's rounding separates this audio from the features that icefall decoded."""
    symbols = [line.split()[0] for line in TOKENS.read_text().splitlines()]
    surest = max(
        recorded("search/noncausal")["utterances"], key=lambda one: one["greedy"]["min_logit_gap"]
    )
    expected = surest["greedy"]
    ours = transcript(NONCAUSAL, CORPUS / f"audio/{surest['cut']}.flac", "--tokens", PIECES)
    assert ours["text"].split() == expected["text"].split()
    starts = [
        frame
        for token, frame in zip(expected["tokens"], expected["frames"], strict=True)
        if symbols[token].startswith("\u2581")
    ]
    assert {round(word["start"] / 0.04) for word in ours["words"]} <= {
        expected["frames"][0],
        *starts,
    }
    assert ours["words"][-1]["end"] == pytest.approx(0.04 * (expected["frames"][-1] + 1))


@pytest.mark.parametrize(
    "flags",
    [[], ["--beam", 4], ["--decoder", "ctc"], ["--chunk-size", 8, "--left-context-frames", 20]],
)
def test_a_stream_has_the_words_and_times_of_offline_decoding(talk, talkative, flags):
    _, file = talk
    offline = transcript(talkative, file, *flags)
    assert len(offline["words"]) > 10
    assert transcript(talkative, file, *flags, "--window-seconds", 1) == offline
    assert [
        read_json(line)
        for line in piped(
            file.read_bytes(), *flags, "--format", "json", model=talkative
        ).splitlines()
    ] == offline["words"]


def test_a_stream_may_have_no_header_an_open_length_or_another_form(talk, talkative, tmp_path):
    samples, file = talk
    expected = f"stdin\t{transcript(talkative, file)['text']}\n"
    wav = file.read_bytes()
    assert (
        piped(samples.tobytes(), model=talkative)
        == piped(wav[:40] + b"\xff" * 4 + wav[44:], model=talkative)
        == expected
    )
    stereo = np.stack([soxr.resample(samples / 32768, 16000, 44100)] * 2, axis=1)
    (tmp_path / "stereo.wav").write_bytes(as_wav(stereo, 44100, subtype="FLOAT"))
    assert (
        piped((tmp_path / "stereo.wav").read_bytes(), model=talkative).split()[1:]
        == transcript(talkative, tmp_path / "stereo.wav")["text"].split()
    )


def test_words_come_while_the_input_is_still_open(talk):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command("transcribe", CAUSAL, "-"), **pipes) as process:
        process.stdin.write(talk[0][:64000].tobytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], DEADLINE_SECONDS)[0]
        assert (
            os.read(process.stdout.fileno(), 100).startswith(b"stdin\t") and process.poll() is None
        )
        process.communicate(timeout=DEADLINE_SECONDS)
    assert process.returncode == 0


def test_a_streams_memory_does_not_grow(talk, tmp_path):
    def peak(seconds):
        (tmp_path / "long.wav").write_bytes(as_wav(np.resize(talk[0], 16000 * seconds)))
        return peak_megabytes(
            "transcribe", CAUSAL, tmp_path / "long.wav", "--window-seconds", 1, "--chunk-size", 64
        )

    # The samples alone would take 18 MB more.
    assert peak(300) < peak(20) + 8


def test_a_long_recording_is_cut_for_a_model_that_cannot_stream(talk):
    words = transcript(NONCAUSAL, talk[1], "--window-seconds", 3)["words"]
    starts = [word["start"] for word in words]
    assert starts == sorted(starts) and starts[-1] > 0.8 * len(talk[0]) / 16000


def test_a_file_of_weights_alone_needs_its_tokens_and_heads(tmp_path):
    stored = load_icefall(NONCAUSAL)
    torch.save(
        {"model": {f"module.{name}": weight for name, weight in stored["model"].items()}},
        tmp_path / "pretrained.pt",
    )
    bare, heads = tmp_path / "pretrained.pt", ("--num-heads", stored["num_heads"])
    assert "--num-heads" in run("transcribe", bare, CLIP, status=2).err
    assert "--tokens" in run("transcribe", bare, CLIP, *heads, status=2).err
    (tmp_path / "tokens.txt").write_text(TOKENS.read_text() + f"#0 36\n#{'1' * 500_000} 37\n")
    assert transcript(bare, CLIP, *heads) == transcript(NONCAUSAL, CLIP)


def test_what_cannot_stream_is_explained(talk):
    wav = talk[1].read_bytes()[:4000]
    assert "--causal 1" in piped(wav, model=NONCAUSAL, status=2)
    assert "needs a whole recording" in piped(wav, model=MODELS / "wav2vec_ctc_base.pt", status=2)
    assert "only from a file" in piped(CLIP.read_bytes()[:4000], status=2)
    assert "no audio came" in piped(b"", status=2)
    assert "header is damaged" in piped(wav[:30], status=2)
    assert "not a number" in piped(as_wav(np.full(100, np.nan), subtype="FLOAT"), status=2)


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        (NONCAUSAL, ["--chunk-size", 16], "not causal"),
        (CAUSAL, ["--chunk-size", 12], "give multiples of 8"),
        (CAUSAL, ["--lm", "words.arpa"], "a transducer takes no --lm"),
        (CAUSAL, ["--tokens", CORPUS / "dict.ltr.txt"], "name icefall's tokens.txt"),
        (MODELS / "wav2vec_ctc_base.pt", ["--tokens", TOKENS], "are for a Zipformer"),
    ],
)
def test_a_flag_that_does_not_apply_is_refused(model, flags, message):
    assert message in run("transcribe", model, CLIP, *flags, status=2).err
