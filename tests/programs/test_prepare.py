"""fairtrain-prepare: from recordings as people have them to a data folder."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from clip_corpus import ClipRun, speak, write_video
from preparing import lines, noise, prepare_whole, record, rows, write
from running import BIN, CORPUS, peak_megabytes, run

TEXTS = ["Red trains, fall.", 'He said "wait"!', "Don\u2019t stop; go-on"]
WORDS = ["RED TRAINS FALL", "HE SAID WAIT", "DON'T STOP GO ON"]
NAMES = ["a 0.flac", "a 1.flac", "a 2.flac"]


@pytest.fixture
def source(tmp_path):
    """A folder with the recordings NAMES."""
    folder = tmp_path / "source"
    folder.mkdir()
    for number, name in enumerate(NAMES):
        shutil.copy(CORPUS / f"audio/train_{number:02}.flac", folder / name)
    return folder


def write_table(folder, texts):
    """A table whose recordings are all links to the first."""
    table = "path\ttext\tspeaker\n"
    for number, text in enumerate(texts):
        (folder / f"{number}.flac").symlink_to(NAMES[0])
        table += f"{number}.flac\t{text}\ts{number % 10}\n"
    (folder / "table.tsv").write_text(table)
    return folder / "table.tsv"


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def table_of(header, row, end="\n"):
    body = [row.format(n=n, t=t, q=quoted(t), s=n[:-5]) for n, t in zip(NAMES, TEXTS, strict=True)]
    return end.join(header + body) + end


TABLES = {
    "metadata.csv": table_of(["file_name,transcription"], "{n},{q}"),
    "common_voice.tsv": table_of(["client_id\tpath\tsentence\tage"], "x\t{n}\t{t}\t"),
    "excel.csv": table_of(["\ufeffMy corpus;", ";", "Text;File name"], "{q} ; {n} ", "\r\n")
    + ";\n",
    "no_header.tsv": table_of([], "{n}\t{t}"),
    "ljspeech.csv": table_of([], "{s}|Part 1. {t}|{t}"),
    "nemo.json": "\n".join(
        json.dumps({"audio_filepath": name, "duration": 0.1, "text": text})
        for name, text in zip(NAMES, TEXTS, strict=True)
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_gives_the_same_folder(name, source, out):
    (source / name).write_bytes(TABLES[name].encode())
    result = prepare_whole(source, out)
    assert rows(out) == [(source / n, words) for n, words in zip(NAMES, WORDS, strict=True)]
    assert lines(out / "train.ltr")[1] == "H E | S A I D | W A I T |"
    assert lines(out / "dict.ltr.txt")[0] == "| 10"
    assert "hours" in result.out and "1-2 s" in result.out
    run("prepare", "--check", out)


def test_common_voice_quotes_nothing_and_keeps_audio_in_clips(source, out):
    shutil.move(source, source.parent / "clips")
    table = source.parent / "train.tsv"
    table.write_text(f'path\tsentence\n{NAMES[0]}\t"Go on\n{NAMES[1]}\the said."\n')
    prepare_whole(table, out)
    assert lines(out / "train.wrd") == ["GO ON", "HE SAID"]
    assert "replace the source" in prepare_whole(table, table.parent, "--overwrite", status=2).err


def test_text_beside_audio(source, out):
    for name, text in zip(NAMES[:2], TEXTS, strict=False):
        (source / name).with_suffix(".txt").write_text(text.replace(" ", "\n", 1))
    result = prepare_whole(source, out)
    assert [words for _, words in rows(out)] == WORDS[:2]
    assert f"no transcript: 1\n  {source / NAMES[2]}" in result.out


def test_a_list_of_names(source, out, tmp_path):
    shutil.copy(source / NAMES[0], source / "one.flac")
    (tmp_path / "prompts.txt").write_text("; A title\n\none: Yes, one.\nbeep: [a tone]\n")
    result = prepare_whole(tmp_path / "prompts.txt", out, "--audio", source)
    assert rows(out) == [(source / "one.flac", "YES ONE")]
    assert "prompts.txt:4: [a tone]" in result.out


def test_librispeech_gives_the_usual_labels_split_by_speaker(speech, out):
    folder = speech / "librispeech"
    run("prepare", folder, "--out", out, "--valid-percent", 20)
    ours = lines(out / "train.ltr") + lines(out / "valid.ltr")
    assert sorted(ours) == sorted(lines(folder / "dev.ltr"))
    train, valid = ({file.parts[-3] for file, _ in rows(out, s)} for s in ("train", "valid"))
    assert valid and not train & valid


def test_kaldi_segments_are_cut_into_files(source, out):
    (source / "wav.scp").write_text(f"rec {source / NAMES[1]}\n")
    (source / "segments").write_text("u1 rec 0.25 0.75\nu2 rec 1 -1\nu3 rec 5 6\nu4 rec 0 1\n")
    (source / "text").write_text("u1 one <noise>\nu2 two\nu3 three\n")
    result = prepare_whole(source, out)
    whole, _ = soundfile.read(source / NAMES[1], dtype="int16")
    cuts = {"ONE": whole[4000:12000], "TWO": whole[16000:]}
    assert [words for _, words in rows(out)] == list(cuts)
    for file, words in rows(out):
        assert file.parent == out / "audio"
        assert np.array_equal(soundfile.read(file, dtype="int16")[0], cuts[words])
    assert "lies beyond" in result.out and "segments:4: u4" in result.out


def test_nemo_offsets_and_another_sample_rate(source, out):
    entry = {"audio_filepath": NAMES[1], "offset": 0.5, "duration": 1, "text": "go"}
    (source / "m.jsonl").write_text(json.dumps(entry))
    prepare_whole(source, out, "--sample-rate", 8000)
    info = soundfile.info(rows(out)[0][0])
    assert (info.samplerate, info.frames) == (8000, 8000)


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("t.csv", "path,offset,duration,text\n{0},0,0.25,one\n{0},0.5,0.5,two\n", []),
        (
            "t.csv",
            "path,from,to,text\n{0},0,0.25,one\n{0},0.5,1,two\n",
            ["--start-column", "from", "--end-column", "to"],
        ),
        (
            "t.jsonl",
            '{{"path": "{0}", "end": 0.25, "start": 0, "text": "one"}}\n'
            '{{"path": "{0}", "end": 1, "start": 0.5, "text": "two"}}\n',
            ["--start-column", "start", "--end-column", "end"],
        ),
    ],
)
def test_rows_that_are_parts_of_a_file_are_cut(name, content, flags, source, out):
    (source / name).write_text(content.format(NAMES[1]))
    prepare_whole(source / name, out, *flags)
    whole = soundfile.read(source / NAMES[1])[0]
    (first, one), (second, two) = rows(out)
    assert (one, two) == ("ONE", "TWO")
    assert np.array_equal(soundfile.read(first)[0], whole[:4000])
    assert np.array_equal(soundfile.read(second)[0], whole[8000:16000])


def test_times_that_are_not_used_are_named(source, out):
    assert soundfile.info(source / NAMES[1]).duration > 1.2
    table = source / "t.csv"
    table.write_text(f"path,start,duration,text\n{NAMES[0]},0,,one\n{NAMES[1]},0,0.2,two\n")
    result = prepare_whole(table, out)
    assert "the column 'start' is not used" in result.err
    assert f"in 1 of 2 rows the duration is shorter than the file, as at {table}:3" in result.err
    assert rows(out) == [(source / NAMES[0], "ONE"), (source / NAMES[1], "TWO")]
    assert (
        "no column 'stop'"
        in prepare_whole(table, out, "--overwrite", "--end-column", "stop", status=2).err
    )


def test_a_speaker_is_not_taken_for_ljspeechs_text(source, out):
    table = source / "t.txt"
    table.write_text(f"{NAMES[0]}|hello there|alice\n{NAMES[1]}|fine day|bob\n")
    assert "found no header" in prepare_whole(table, out, status=2).err
    table.write_text(f"{NAMES[0]}|hello there\n")
    assert "no column 'x'" in prepare_whole(table, out, "--text-column", "x", status=2).err


def test_a_subset_that_the_kept_dictionary_cannot_spell(source, out):
    (source / "a.csv").write_text(f"path,text\n{NAMES[0]},abc\n")
    (source / "b.csv").write_text(f"path,text\n{NAMES[1]},abd\n")
    assert "lacks" not in run("prepare", source / "a.csv", "--out", out, "--subset", "dev").err
    said = run("prepare", source / "b.csv", "--out", out, "--subset", "train").err
    assert "lacks 25.00% of this subset's symbols, and training refuses more than 1%: D." in said


def test_a_piped_command_is_refused_and_not_run(source, out):
    (source / "wav.scp").write_text(f"rec touch {source / 'ran'} |\n")
    (source / "text").write_text("rec one\n")
    error = prepare_whole(source, out, status=2).err
    assert "piped command" in error and "wav.scp:1" in error
    assert not (source / "ran").exists() and not out.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"path,text\na 0.flac,one, two\n", "3 cells"),
        (b"clip,said\na 0.flac,one\n", "--audio-column"),
        (b"path,text\na 0.flac,caf\xe9\n", "not in UTF-8"),
        ("path,text\n".encode("utf-16"), "UTF-16"),
        (b"path,text\ngone.flac,one\n", "--audio"),
    ],
)
def test_a_bad_table_is_explained(content, message, source, out):
    (source / "t.csv").write_bytes(content)
    assert message in prepare_whole(source, out, status=2).err


def test_text_is_normalised_and_numerals_are_reported(source, out):
    cases = {
        "cafe\u0301\u00a0ﬁn — привет": "CAFÉ FIN ПРИВЕТ",
        "'tis \u2018a b\u2019 soft\u00adware": "'TIS A B SOFTWARE",
        "the boys' [noise] a|b": "THE BOYS' A B",
        "pay $3.50.": "PAY $3.50",
    }
    table = write_table(source, cases)
    assert "1 transcripts have numerals" in prepare_whole(table, out).err
    assert lines(out / "train.wrd") == list(cases.values())
    flags = ("--overwrite", "--numerals", "skip", "--case", "lower", "--punctuation", "keep")
    prepare_whole(table, out, *flags)
    assert lines(out / "train.wrd")[::2] == ["café ﬁn — привет", "the boys' [noise] a b"]
    assert "table.tsv:5: pay $3.50." in (out / "left_out.txt").read_text()


def test_a_languages_own_letters_are_kept_and_changes_are_summed_up(source, out):
    table = write_table(source, ["ılık iz, go-on"])  # noqa: RUF001
    result = prepare_whole(table, out)
    assert "--language tr" in result.err
    assert f"punctuation removed: 1 transcripts, first {table}:2\n  , (1)  - (1)\n" in result.out
    prepare_whole(table, out, "--overwrite", "--language", "tr-TR", "--keep=-")
    assert lines(out / "train.wrd") == ["ILIK İZ GO-ON"]
    assert lines(out / "train.spk") == ["s0"]


def test_deep_json_is_refused_by_its_limit(source, out):
    (source / "m.jsonl").write_text('{"x": ' + "[" * 200_000 + "]" * 200_000 + "}\n")
    error = prepare_whole(source, out, status=2).err
    assert "limit of 100 levels" in error and "m.jsonl:1" in error


def test_the_split_follows_the_seed_and_keeps_speakers_apart(source, tmp_path):
    table = write_table(source, ["go"] * 40)

    def speakers(name, seed):
        flags = ("--seed", seed, "--valid-percent", 20, "--test-percent", 10)
        run("prepare", table, "--out", tmp_path / name, *flags)
        subsets = (rows(tmp_path / name, subset) for subset in ("train", "valid", "test"))
        return [{int(file.stem) % 10 for file, _ in subset} for subset in subsets]

    first = speakers("first", 1)
    assert [len(subset) for subset in first] == [7, 2, 1]
    assert first == speakers("again", 1) != speakers("other", 2)


def test_files_are_replaced_only_on_request_and_none_goes_stale(source, out):
    table = write_table(source, ["go", "stop"])
    run("prepare", table, "--out", out)
    before = {file.name: file.read_bytes() for file in out.iterdir()}
    assert "--overwrite" in prepare_whole(table, out, status=2).err
    run("prepare", table, "--out", out, "--subset", "extra", "--case", "lower")
    assert before == {name: (out / name).read_bytes() for name in before}

    prepare_whole(table, out, "--overwrite", "--units", "phones")
    left = {file.name for file in out.iterdir() if file.stem != "extra"}
    assert left == {"train.tsv", "train.wrd", "train.spk", "train.phn", "dict.phn.txt"}


def test_phones_come_from_a_lexicon(source, out):
    (source / "lexicon").write_text("red  R EH1 D\nRED R IY D\ngo G OW\n")
    table = write_table(source, ["Go, red!", "go blue"])
    result = prepare_whole(table, out, "--units", "phones", "--lexicon", source / "lexicon")
    assert lines(out / "train.phn") == ["G OW R EH1 D"]
    assert "table.tsv:3: BLUE" in result.out


SPLIT_TEXTS = {"train/0": "ab cad", "train/1": "dab cab", "valid/2": "be bed"}
ONCE = ("optimization.max_update=1", "checkpoint.no_save=true")


def suggested_overrides(result):
    return result.out.split("train with: ")[1].replace("'", "").split()


def write_clips(folder):
    for name, text in SPLIT_TEXTS.items():
        _, grey, sound = speak(text, 96)
        write_video(folder / f"{name}.mp4", grey, sound=sound)
        write(folder / f"{name}.txt", text)
    return folder


@pytest.mark.parametrize(
    "flags", [[], ["--units=sentencepiece"], ["--units=sentencepiece", "--bpe"]]
)
def test_audio_trains_with_a_letter_that_only_valid_has(flags, new_run, tmp_path, out):
    for name, text in SPLIT_TEXTS.items():
        record(tmp_path / f"source/{name}.wav", noise(seconds=1))
        write(tmp_path / f"source/{name}.txt", text)
    prepared = run("prepare", tmp_path / "source", "--out", out, *flags)
    assert lines(out / "valid.wrd") == ["BE BED"]
    run("prepare", "--check", out)
    new_run(*ONCE).train(*suggested_overrides(prepared))


def test_clips_train_with_a_letter_that_only_valid_has(tmp_path, out):
    prepared = run("prepare", write_clips(tmp_path / "source"), "--video", "--out", out)
    assert lines(out / "valid.wrd") == ["be bed"]
    run("prepare", "--check", out)
    training = ClipRun(tmp_path / "run", "av_hubert_seq2seq", "task.image_crop_size=88", *ONCE)
    training.train(*suggested_overrides(prepared))


def test_sources_kept_apart_train_as_suggested_without_validation(new_run, tmp_path, out):
    for name in ("a", "b"):
        record(tmp_path / name / "0.wav", noise(seconds=1))
        write(tmp_path / name / "0.txt", "go")
    flags = ("--per-source", "--valid-percent", 0, "--out", out)
    prepared = run("prepare", tmp_path / "a", tmp_path / "b", *flags)
    new_run(*ONCE).train(*suggested_overrides(prepared))


BAD_FORMATS = {
    "100-samples.wav": "shorter than one frame",
    "all-zero-bytes.wav": "not readable as audio",
    "all-zero-samples.wav": "silence",
    "empty.wav": "is empty",
    "header-only.wav": "cut short",
    "text.wav": "not readable as audio",
    "truncated.flac": "cut short",
}


@pytest.mark.parametrize("checking", [False, True])
def test_good_formats_load_and_bad_ones_are_named(checking, speech, tmp_path, out):
    files = sorted(speech.glob("formats/*/*"))
    table = tmp_path / "all.tsv"
    if checking:
        table.write_text("/\n" + "".join(f"{file}\t32640\n" for file in files))
        result = run("prepare", "--check", tmp_path, status=2)
        assert f"{len(BAD_FORMATS)} audio files cannot be used" in result.err
    else:
        table.write_text("".join(f"{file}\twhere\n" for file in reversed(files)))
        result = prepare_whole(table, out)
        assert len(lines(out / "train.wrd")) == len(files) - len(BAD_FORMATS)
    for name, reason in BAD_FORMATS.items():
        (line,) = (line for line in result.out.splitlines() if f"/bad/{name}" in line)
        assert reason in line and "all.tsv:" in line


def test_check_finds_what_headers_do_not_show(corpus):
    assert "fit for training" in run("prepare", "--check", corpus).out
    damaged = bytearray((corpus / "audio/train_01.flac").read_bytes())
    damaged[len(damaged) // 3 : len(damaged) // 2] = bytes(len(damaged) // 2 - len(damaged) // 3)
    (corpus / "audio/train_01.flac").write_bytes(damaged)
    (corpus / "valid.ltr").write_text((corpus / "valid.ltr").read_text().lower())
    result = run("prepare", "--check", corpus, status=2)
    assert "train.tsv:3" in result.out and "differ in case" in result.err


def swap_lines(file):
    file.write_text("".join(f"{line}\n" for line in reversed(lines(file))))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: (data / "train.tsv").unlink(), "there is train.ltr, but no train.tsv"),
        (lambda data: swap_lines(data / "train.km"), "do not last as long as their audio"),
        (
            lambda data: (data / "train.ltr").write_text(
                ("E " * 500 + "\n") * len(lines(data / "train.ltr"))
            ),
            "training would skip every utterance",
        ),
    ],
)
def test_check_passes_only_what_can_be_trained_on(spoil, message, corpus):
    spoil(corpus)
    assert message in run("prepare", "--check", corpus, status=2).err


def test_check_cuts_the_words_of_clips_into_pieces(tmp_path, out):
    run("prepare", write_clips(tmp_path / "source"), "--video", "--out", out)
    write(out / "valid.wrd", "BE BED\n")
    run("prepare", "--check", out)
    write(out / "valid.wrd", "be zed\n")
    error = run("prepare", "--check", out, status=2).err
    assert "not in the dictionary" in error and "'z'" in error and "valid.wrd:1" in error


def test_check_does_not_call_bare_audio_fit_for_training(source):
    assert "is fit for fairtrain-prepare" in run("prepare", "--check", source).out


def test_check_holds_little_for_each_row(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.sin(np.arange(400)) / 2, 16000)

    def peak(rows):
        (tmp_path / "train.tsv").write_text(".\n" + "a.wav\t400\n" * rows)
        return peak_megabytes("prepare", "--check", tmp_path)

    # At this rate, 3 million rows would take 1 GB.
    assert peak(150_000) - peak(50_000) < 1e9 / 30 / 2**20


def test_check_knows_units_by_any_name(corpus):
    for old, new in (("train.km", "train.mfcc"), ("dict.km.txt", "dict.mfcc.txt")):
        shutil.copy(corpus / old, corpus / new)
    result = run("prepare", "--check", corpus)
    assert "too long" not in result.out and "but no valid.mfcc" in result.err


def test_check_does_not_take_numbered_classes_for_units(corpus):
    write(corpus / "dict.label.txt", "0 1\n1 1\n")
    for subset in ("train", "valid"):
        count = len(lines(corpus / f"{subset}.wrd"))
        write(corpus / f"{subset}.label", "".join(f"{row % 2}\n" for row in range(count)))
    assert "fit for training" in run("prepare", "--check", corpus).out


def test_it_loads_no_libtorch():
    libraries = subprocess.check_output(["ldd", BIN / "fairtrain-prepare"], text=True)
    assert "libsndfile" in libraries and "libtorch" not in libraries


@pytest.mark.parametrize(
    ("container", "coding"),
    [
        ("AIFF", "PCM_16"),
        ("AU", "ULAW"),
        ("RF64", "PCM_16"),
        ("W64", "PCM_24"),
        ("WAV", "IMA_ADPCM"),
        ("WAV", "GSM610"),
    ],
)
def test_a_missing_end_is_noticed_where_libsndfile_passes_over_it(container, coding, tmp_path):
    whole = tmp_path / "whole.wav"
    soundfile.write(whole, np.sin(np.arange(32001)) / 2, 16000, format=container, subtype=coding)
    (tmp_path / "cut.wav").write_bytes(whole.read_bytes()[:-500])
    listed = run("prepare", "--check", tmp_path, status=2).out
    assert "cut.wav: the audio file is cut short" in listed
    assert "whole.wav" not in listed
