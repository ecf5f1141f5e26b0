"""fairtrain-transcribe: folders, long recordings and word times."""

import json
import os
import random
import re

import pytest
import torch
from dictating import FRAME_SECONDS, frames_of, write_audio, write_subset
from running import MODELS, load_checkpoint, peak_megabytes, run


def speech_of(words, seed=0):
    """Frames with pauses of all lengths, and the words as the JSON should give them."""
    choose = random.Random(seed)
    frames, expected = [], []
    for word in choose.choices(["A", "GEESE", "FALL", "YELLOW", "VANISH"], k=words):
        first = len(frames)
        frames += [symbol for symbol in frames_of(word)[:-1] for _ in range(choose.randint(1, 3))]
        times = [round(frame * FRAME_SECONDS, 3) for frame in (first, len(frames))]
        expected.append({"word": word, "start": times[0], "end": times[1]})
        frames += ["_"] * choose.randrange(3) + ["|"] + ["_"] * choose.choice([0, 0, 1, 30])
    return frames, expected


@pytest.mark.parametrize(
    ("flags", "audio"),
    [
        (("--window-seconds", 1000), {}),
        ((), {}),
        (("--window-seconds", 2.01), {}),
        (("--window-seconds", 3, "--beam", 5), {}),
        (("--window-seconds", 3), {"rate": 48000, "channels": 2}),
    ],
)
def test_windows_lose_no_word_and_shift_no_time(flags, audio, dictated, tmp_path):
    frames, expected = speech_of(200)
    file = write_audio(tmp_path / "talk.flac", frames, **audio)
    heard = json.loads(run("transcribe", dictated, file, "--format", "json", *flags).out)
    assert all(word.pop("confidence") > 0.99 for word in heard["words"])
    assert heard["words"] == expected
    assert heard["text"] == " ".join(word["word"] for word in expected)
    assert heard["path"] == str(file)
    assert heard["duration"] == pytest.approx(len(frames) * FRAME_SECONDS + 0.005)
    assert heard["duration"] > 80


def test_an_utterance_of_35_seconds_goes_through_whole(tmp_path):
    file = write_audio(tmp_path / "talk.wav", speech_of(100)[0][:1750])

    def text(*flags):
        return run("transcribe", MODELS / "wav2vec_ctc_base.pt", file, *flags).out

    assert text() == text("--window-seconds", 1000) != text("--window-seconds", 30)


def test_memory_does_not_grow_with_the_recording(dictated, tmp_path):
    minute = speech_of(200)[0][:3000]
    short, long = (
        peak_megabytes(
            "transcribe",
            dictated,
            write_audio(tmp_path / "a.wav", minute * n),
            "--window-seconds",
            5,
        )
        for n in (1, 20)
    )
    # The long one's samples alone are 73 MB.
    assert long < short + 25


def test_folders_are_searched_and_a_bad_file_costs_only_itself(dictated, tmp_path):
    for name, text in {"b.WAV": "BEE", "a/deep one.flac": "DEEP", ".cache/c.wav": "NO"}.items():
        write_audio(tmp_path / "in" / name, frames_of(text))
    write_audio(tmp_path / "in/c.wav", frames_of("LONG " * 20))
    write_audio(tmp_path / "in/d.wav", [])
    (tmp_path / "in/notes.txt").write_text("no audio")
    (tmp_path / "in/bad.wav").write_text("no audio")
    (tmp_path / "in/e.pcm").write_bytes(bytes(100))
    result = run("transcribe", dictated, "in", "--window-seconds", 2, cwd=tmp_path, status=2)
    assert result.out.splitlines() == [
        "in/a/deep one.flac\tDEEP",
        "in/b.WAV\tBEE",
        "in/c.wav\t" + " ".join(["LONG"] * 20),
        "in/d.wav\t",
        "in/e.pcm\t",
    ]
    assert re.findall(r"at: (.*)", result.err) == ["in/bad.wav"]


def test_damage_in_the_middle_of_a_long_file_is_reported(dictated, tmp_path):
    file = write_audio(tmp_path / "talk.flac", speech_of(100)[0])
    content = bytearray(file.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 20000] = bytes(20000)
    file.write_bytes(content)
    assert "damaged" in run("transcribe", dictated, file, "--window-seconds", 2, status=2).err


def test_subtitles(dictated, tmp_path):
    frames = frames_of("HELLO THERE ") + ["_"] * 3076 + frames_of("GEESE " * 8)
    file = write_audio(tmp_path / "in/day 1/talk.wav", frames)
    cues = [
        ("00:00:00.000 --> 00:00:00.420", "HELLO THERE"),
        ("00:01:02.000 --> 00:01:03.620", " ".join(["GEESE"] * 7)),
        ("00:01:03.680 --> 00:01:03.860", "GEESE"),
    ]
    vtt = "WEBVTT\n\n" + "".join(f"{times}\n{text}\n\n" for times, text in cues)
    assert run("transcribe", dictated, file, "--format", "vtt").out == vtt

    run("transcribe", dictated, tmp_path / "in", "--format", "srt", "--out", tmp_path / "out")
    assert (tmp_path / "out/day 1/talk.srt").read_text() == "".join(
        f"{number}\n{times.replace('.', ',')}\n{text}\n\n"
        for number, (times, text) in enumerate(cues, 1)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a/x.wav", "--format", "ass"), "use one of: text, json, srt, vtt"),
        (("a", "b", "--format", "srt"), "add --out DIR"),
        (("a", "b", "--out", "out"), "both be written to out/x.txt"),
        (("empty",), "holds no audio files"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, dictated, tmp_path):
    for folder in "ab":
        write_audio(tmp_path / folder / "x.wav", frames_of("A"))
    (tmp_path / "empty").mkdir()
    assert message in run("transcribe", dictated, *arguments, cwd=tmp_path, status=2).err


def test_a_transcript_beside_the_audio_is_replaced_only_when_asked(dictated, tmp_path):
    write_audio(tmp_path / "a.wav", frames_of("BEE"))
    (tmp_path / "a.txt").write_text("mine")
    assert "--overwrite" in run("transcribe", dictated, tmp_path, "--out", tmp_path, status=2).err
    assert (tmp_path / "a.txt").read_text() == "mine"
    run("transcribe", dictated, tmp_path, "--out", tmp_path, "--overwrite")
    assert (tmp_path / "a.txt").read_text() == "BEE\n"


def test_a_result_that_cannot_be_written_is_a_failure(dictated, tmp_path):
    def to_a_full_disk():
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

    audio = write_audio(tmp_path / "a.wav", frames_of("BEE"))
    error = run("transcribe", dictated, audio, status=1, preexec_fn=to_a_full_disk).err
    assert "cannot write to the standard output" in error


def test_output_that_is_not_finite_is_an_error(dictated, tmp_path):
    checkpoint = load_checkpoint(dictated)
    checkpoint["model"]["w2v_encoder.proj.weight"].fill_(3e38)  # Finite, but its sums are not.
    torch.save(checkpoint, model := tmp_path / "diverged.pt")
    subset = write_subset(tmp_path, "dev", [("A CAT", "A CAT")])
    long = write_audio(tmp_path / "long.wav", frames_of("A CAT " * 20))
    result = run("transcribe", model, tmp_path / "dev0.wav", long, "--window-seconds", 2, status=2)
    assert result.out == "" and result.err.count("is not finite") == 2
    assert "is not finite" in run("eval", model, *subset, status=2).err


def test_any_file_name_gives_one_line_and_valid_json(dictated, tmp_path):
    file = write_audio(tmp_path / "a.wav", frames_of("GO"))
    file = file.rename(tmp_path / os.fsdecode(b"caf\xe9\n\x1b.wav"))
    assert run("transcribe", dictated, file).out == f"{tmp_path}/caf\\xe9\\n\\x1b.wav\tGO\n"
    found = json.loads(run("transcribe", dictated, file, "--format", "json").out)
    assert found["path"] == f"{tmp_path}/caf\\xe9\n\x1b.wav"


def test_deep_json_in_a_models_folder_is_refused_by_its_limit(tmp_path):
    (tmp_path / "config.json").write_text('{"x": ' + "[" * 200_000 + "]" * 200_000 + "}")
    file = write_audio(tmp_path / "a.wav", frames_of("GO"))
    assert "limit of 100 levels" in run("transcribe", tmp_path, file, status=2).err
