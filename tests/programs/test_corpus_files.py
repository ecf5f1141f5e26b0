"""fairtrain-prepare on each kind of file that lists utterances."""

import gzip
import io
import json
import random
import tarfile

import pytest
import soundfile
from preparing import (
    RATE,
    assert_holds,
    lines,
    noise,
    prepare_whole,
    record,
    recordings,
    rows,
    write,
)
from running import run

TALK = noise(4)
STEREO = noise(2, channels=2)


def part(samples, start, end):
    return samples[round(start * RATE) : round(end * RATE)]


TIMED = {
    "talk.stm": ";; LABEL\ntalk 1 ann 0.5 1.5 <o,f0,female> good(2) evening {COUGH}\n"
    "talk 1 gap 1.5 2 ignore_time_segment_in_scoring\ntalk A bob 2 3.25 rock & roll\n",
    "stm.txt": "talk 1 ann 0.50 1.50 good evening\ntalk 1 bob 2.00 3.25 rock & roll\n",
    "talk.srt": "\ufeff1\r\n00:00:00,500 --> 00:00:01,500\r\n{\\an8}<i>Good</i>\r\nevening\r\n\r\n"
    "2\r\n00:00:02,000 --> 00:00:03,250 X1:10\r\n- Rock & roll!\r\n",
    "talk.en.srt": "1\n0:0:0,5 --> 0:0:1,5\nGood evening\n2\n0:0:2,0 --> 0:0:3,25\nRock & roll\n",
    "talk.vtt": "WEBVTT\n\nNOTE not said\n\nintro\n00:00.500 --> 00:01.500 align:start\n"
    "<v Ann>Good&nbsp;evening</v>\n\n00:02.000 --> 00:03.250\n<v.loud Bob>Rock &amp; roll\n",
    "talk.json": '{"text": "all", "segments": [{"start": 0.5, "end": 1.5, "text": " Good evening"},'
    '{"start": 2, "end": 3.25, "text": " Rock & roll", "tokens": [1]}]}',
    "talk.auto.vtt": "WEBVTT\n\n00:00:00.500 --> 00:00:01.500\n \ngood<00:00:01.000><c> evening</c>"
    "\n\n00:00:01.500 --> 00:00:01.510\ngood evening\n \n\n00:00:02.000 --> 00:00:03.250\n"
    "good evening\nrock<00:00:02.500><c> &amp; roll</c>\n",
}


@pytest.mark.parametrize("name", TIMED)
def test_timed_text_cuts_its_recording(name, tmp_path, out):
    record(tmp_path / "talk.flac", TALK)
    prepare_whole(write(tmp_path / name, TIMED[name]), out)
    assert_holds(
        out, [("GOOD EVENING", part(TALK, 0.5, 1.5)), ("ROCK & ROLL", part(TALK, 2, 3.25))]
    )
    if name in ("talk.stm", "talk.vtt"):
        assert [speaker.lower() for speaker in lines(out / "train.spk")] == ["ann", "bob"]


def random_cues(rng):
    """Start, end and words, in whole milliseconds."""
    times = sorted(rng.sample(range(0, 4000, 50), 2 * rng.randint(1, 8)))
    words = ["ONE", "ΔΥΟ", "THREE", "L'EAU", "五"]
    return [
        (start / 1000, end / 1000, rng.choices(words, k=rng.randint(1, 4)))
        for start, end in zip(times[::2], times[1::2], strict=True)
    ]


def render(kind, cues, rng):
    if kind == "stm":
        return "".join(f"talk 1 x {a} {b} {' '.join(words)}\n" for a, b, words in cues)
    if kind == "json":
        items = [
            {"audio": "talk.flac", "offset": a, "duration": b - a, "text": " ".join(words)}
            for a, b, words in cues
        ]
        return json.dumps(rng.choice([items, {"data": items}]), indent=rng.choice([None, 1]))
    clock = lambda t: f"00:00:{t:06.3f}".replace(".", "," if kind == "srt" else ".")  # noqa: E731
    text = "WEBVTT\n\n" if kind == "vtt" else ""
    for number, (a, b, words) in enumerate(cues):
        tagged = [rng.choice(["{}", "<b>{}</b>"]).format(word) for word in words]
        body = rng.choice([" ", "\n"]).join(tagged)
        text += f"{number}\n{clock(a)} --> {clock(b)}\n{body}\n" + "\n" * rng.randint(1, 3)
    return text.replace("\n", rng.choice(["\n", "\r\n"]))


@pytest.mark.parametrize("kind", ["stm", "srt", "vtt", "json"])
def test_random_cues_come_back_and_damage_never_crashes(kind, tmp_path, out):
    record(tmp_path / "talk.flac", TALK)
    file = tmp_path / f"talk.{kind}"
    for seed in range(8):
        rng = random.Random(seed)
        cues = random_cues(rng)
        content = render(kind, cues, rng).encode()
        file.write_bytes(content)
        prepare_whole(file, out, "--overwrite")
        assert_holds(out, [(" ".join(words), part(TALK, a, b)) for a, b, words in cues])
        for _ in range(4):
            at = rng.randrange(len(content))
            noise_bytes = rng.choice([b"", b"<", b"{", b"-", b"9e99", b"\xff", b"\0", b"\n"])
            file.write_bytes(content[:at] + noise_bytes + content[at + rng.choice([0, 1, 999]) :])
            assert prepare_whole(file, out, "--overwrite", status=None).status in (0, 2)


DOCUMENTS = {
    "speechbrain": {"u1": {"wav": "{data_root}/a.wav", "length": 0.5, "words": "red sun"}},
    "list": [{"audio": {"path": "a.wav"}, "sentence": "red sun"}],
    "wrapped": {"version": 1, "data": [{"file": "a.wav", "text": "red sun"}]},
    "by_name": {"a.wav": "red sun"},
    "one": {"path": "a.wav", "text": "red sun"},
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_whole_file_of_json(name, tmp_path, out):
    file = record(tmp_path / "clips/a.wav")
    source = write(tmp_path / "all.json", "\ufeff" + json.dumps(DOCUMENTS[name], indent=2))
    prepare_whole(source, out, "--audio", file.parent)
    assert rows(out) == [(file, "RED SUN")]


def test_broken_json_names_its_line(tmp_path, out):
    source = write(tmp_path / "all.json", '[\n{"path": "a.wav"},\n]\n')
    assert "at line 3" in prepare_whole(source, out, status=2).err


@pytest.mark.parametrize("header", ["", "id;who;text;file\n", "sep=;\nMy corpus\n"])
def test_columns_by_number(header, tmp_path, out):
    file = record(tmp_path / "a.wav")
    source = write(tmp_path / "t.csv", f"{header}7;ann;red sun;a.wav\n")
    numbers = ("--audio-column", 4, "--speaker-column", 2, "--text-column")
    prepare_whole(source, out, *numbers, 3)
    assert (rows(out), lines(out / "train.spk")) == ([(file, "RED SUN")], ["ann"])
    assert not (out / "left_out.txt").exists()
    if header.startswith("id"):
        prepare_whole(source, out, "--overwrite", "--speaker-column", 1)
        assert (rows(out), lines(out / "train.spk")) == ([(file, "RED SUN")], ["7"])
    assert "no column 9" in prepare_whole(source, out, "--overwrite", *numbers, 9, status=2).err


def test_a_quote_that_swallows_rows_is_named(tmp_path, out):
    for name in "abcd":
        record(tmp_path / f"{name}.wav")
    table = 'path,text\na.wav,"Go on\nb.wav,he said."\nc.wav,"two lines\nboth, said"\nd.wav,end\n'
    result = prepare_whole(write(tmp_path / "t.csv", table), out)
    assert "t.csv:2: a quoted cell runs on" in result.err
    assert lines(out / "train.wrd") == ["TWO LINES BOTH SAID", "END"]


def kaldi_folder(root, command, segment):
    record(root / "my call.flac", STEREO)
    write(root / "wav.scp", f"call {command.format(root / 'my call.flac')}\n")
    write(root / "segments", f"one call 0.5 1 {segment}\n")
    write(root / "text", "one hello\n")
    return root


@pytest.mark.parametrize(
    ("command", "field", "channel"),
    [
        ("{}", "0", 0),
        ("{}", "1", 1),
        ('sox -c 2 -t wavpcm -e signed-integer "{}" -t wavpcm - |', "1", 1),
        ('flac -c -d -s "{}" |', "1", 1),
        ("/opt/bin/sph2pipe -f wav -p -c 2 '{}' |", "", 1),
        ('sox "{}" -r 16000 -b 16 -t wav - remix 1 |', "", 0),
        ('ffmpeg -v 8 -i "{}" -f wav -ar 16000 - | sox -t wav - -t wav - remix 2|', "0", 1),
    ],
)
def test_kaldi_channels_and_commands_that_only_decode(command, field, channel, tmp_path, out):
    prepare_whole(kaldi_folder(tmp_path / "kaldi", command, field), out)
    assert_holds(out, [("HELLO", part(STEREO[:, channel], 0.5, 1))])


@pytest.mark.parametrize(
    "command",
    [
        'sox "{}" -t wav - speed 0.9 |',
        'sox "{}" -t wav - trim 1 2 |',
        'sox -v 0.5 "{}" -t wav - |',
        'sox -r 8000 "{}" -t wav - |',
        'sox "{0}" "{0}" -t wav - |',
        'sph2pipe -t 1:2 "{}" |',
        'ffmpeg -ss 1 -i "{}" -f wav - |',
        'flac -cd "{}" | wav-reverberate - - |',
        'cat "{}"; touch ran |',
    ],
)
def test_a_command_that_may_do_more_is_refused(command, tmp_path, out):
    result = prepare_whole(kaldi_folder(tmp_path / "kaldi", command, ""), out, status=2)
    assert "commands are never run" in result.err


def test_without_transcripts_segments_and_channels_still_count(tmp_path, out):
    prepare_whole(kaldi_folder(tmp_path / "kaldi", "{}", "1"), out, "--no-transcripts")
    (file,) = recordings(out, "train")
    assert soundfile.read(file)[0].tolist() == part(STEREO[:, 1], 0.5, 1).tolist()


def test_random_commands_stand_for_their_file_or_are_refused(tmp_path, out):
    """Whatever is accepted has only harmless words, and nothing is ever run."""
    harmless = ["-q", "-t wav", "-b 16", "-", "| sox -"]
    altering = ["speed 0.9", "-v 2", f"; touch {tmp_path}/ran", "$(x)", "other.wav", "| rev"]
    for seed in range(30):
        rng = random.Random(seed)
        words = rng.choices(harmless, k=4) + rng.choices(altering, k=seed % 2)
        rng.shuffle(words)
        folder = kaldi_folder(tmp_path / "kaldi", f'sox "{{}}" {" ".join(words)} |', "0")
        prepare_whole(folder, out, "--overwrite", status=2 * (seed % 2))
    assert not (tmp_path / "ran").exists()


def test_segments_may_overlap_and_come_in_any_order(tmp_path, out):
    long = noise(20)
    record(tmp_path / "talk.flac", long)
    times = [(12, 19), (0, 11), (10, 13), (12.5, 12.75), (19.5, 20)]
    stm = "".join(f"talk 1 ann {a} {b} word\n" for a, b in times)
    prepare_whole(write(tmp_path / "talk.stm", stm), out)
    assert_holds(out, [("WORD", part(long, a, b)) for a, b in times])


def test_a_channel_that_the_file_lacks(tmp_path, out):
    result = prepare_whole(kaldi_folder(tmp_path / "kaldi", "{}", "2"), out, status=2)
    assert "channel number 3 is asked for" in result.err


def tar_of(name, content):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


REFUSED = [
    ("clips.tar", tar_of("a.wav", b"RIFF"), "no WebDataset shard"),
    ("no_ending", tar_of("a.txt", b"a red sun"), "no WebDataset shard"),
    ("cut.tar", tar_of("a.txt", b"a" * 5000)[:900], "cannot read the archive"),
    ("a.parquet", b"PAR1 and no more", "Parquet"),
    ("a.tsv.gz", gzip.compress(b"a red sun"), "a .gz file cannot be"),
    ("a.TextGrid", b"", "a .textgrid file cannot be"),
    ("grid.txt", b'File type = "ooTextFile"\n', "a Praat TextGrid cannot be"),
    ("words.txt", b"a 1 0.10 0.20 red\na 1 0.30 0.20 sun\n", "a CTM file cannot be"),
    ("a.bin", b"a \x00\x01", "a binary file cannot be"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[row[0] for row in REFUSED])
def test_what_is_not_read_is_refused_by_name(name, content, message, tmp_path, out):
    record(tmp_path / "a.wav")
    (tmp_path / name).write_bytes(content)
    assert message in prepare_whole(tmp_path / name, out, status=2).err
    assert not out.exists()


def test_a_member_cannot_leave_the_folder(tmp_path, out):
    file = record(tmp_path / "a.wav")
    (tmp_path / "s.tar").write_bytes(tar_of("../../../escaped.wav", file.read_bytes()))
    run("prepare", tmp_path / "s.tar", "--out", out, "--no-transcripts", "--subset", "all")
    (unpacked,) = tmp_path.rglob("escaped*")
    assert unpacked.parent == out / "audio/s"
    write(tmp_path / "t.csv", "path,text\nescaped.wav,red\n")
    file.unlink()
    unpacked.unlink()
    prepare_whole(tmp_path, out)
    assert out in rows(out)[0][0].parents
