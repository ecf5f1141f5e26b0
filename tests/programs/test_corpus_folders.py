"""fairtrain-prepare on whole corpora as they are published, on several, and on bare audio."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from preparing import RATE, lines, noise, prepare_whole, record, recordings, rows, write
from running import PreTraining, run

WORDS = {"train": ["RED SUN", "BLUE SKY"], "dev": ["OLD TREE"], "test": ["NEW MOON"]}


def each_split():
    """A split's name, and a name and words for each of its utterances."""
    for split, texts in WORDS.items():
        yield split, [(f"u{len(split)}0{number}", text) for number, text in enumerate(texts)]


def table(root, file, header, row, audio):
    """Writes a table and its recordings for each split."""
    for split, items in each_split():
        body = [row.format(n=name, t=text, s=split) for name, text in items]
        write(root / file.format(s=split), "\n".join([*header, *body]) + "\n")
        for name, _ in items:
            record(root / audio.format(n=name, s=split))


def common_voice(root):
    table(root, "{s}.tsv", ["client_id\tpath\tsentence"], "{s}\t{n}.mp3\t{t}", "clips/{n}.mp3")
    for name in ("validated", "invalidated", "other"):
        write(root / f"{name}.tsv", "client_id\tpath\tsentence\nx\tu500.mp3\twrong\n")
    write(root / "clip_durations.tsv", "clip\tduration[ms]\nu500.mp3\t500\n")


def fleurs(root):
    row = "7\t{n}.wav\tRaw, text.\t{t}\tr a w | t |\t8000\tMALE"
    table(root, "{s}.tsv", [], row, "audio/{s}/{n}.wav")


def fleurs_as_downloaded(root):
    fleurs(root)
    for split in WORDS:
        shutil.make_archive(root / "audio" / split, "gztar", root / "audio", split)
        shutil.rmtree(root / "audio" / split)


def common_voice_as_downloaded(root):
    common_voice(root)
    shutil.make_archive(root / "audio/validated/0", "tar", root / "clips")
    for split, items in each_split():
        for name, _ in items:
            shutil.move(root / f"clips/{name}.mp3", record(root / f"{split}/{name}.mp3"))
        shutil.make_archive(root / f"audio/{split}/0", "tar", root / split)
        shutil.rmtree(root / split)


def libritts(root):
    for split, items in each_split():
        for name, words in items:
            write(
                record(root / f"{split}-clean/1/{name}.wav").with_suffix(".normalized.txt"), words
            )


def one_table(root):
    listed = [(record(root / s / f"{n}.wav"), t) for s, items in each_split() for n, t in items]
    write(root / "metadata.csv", "".join(f"{f.relative_to(root)},{t}\n" for f, t in listed))


def mls(root):
    table(root, "{s}/transcripts.txt", [], "{n}\t{t}", "{s}/audio/speaker_{s}/book/{n}.flac")
    write(root / "train/segments.txt", "u500\thttp://localhost/book.mp3\t1.0\t1.5\n")


def voxpopuli(root):
    header = ["id\traw_text\tnormalized_text\tspeaker_id\tsplit\tgender"]
    table(root, "asr_{s}.tsv", header, "{n}\tRaw.\t{t}\t{s}\t{s}\tmale", "2019/{n}.ogg")


def aishell(root):
    text = ""
    for split, items in each_split():
        for name, words in items:
            record(root / f"wav/{split}/S{len(split)}/{name}.wav")
            text += f"{name} {words}\n"
    write(root / "transcript/aishell_transcript_v0.8.txt", text)


def aishell_as_downloaded(root):
    aishell(root)
    for split in WORDS:
        shutil.make_archive(root / f"wav/S{len(split)}", "gztar", root / "wav", split)
        shutil.rmtree(root / "wav" / split)


def librispeech(root):
    table(root, "{s}-clean/1/2/1-2.trans.txt", [], "{n} {t}", "{s}-clean/1/2/{n}.flac")


def ted_lium(root):
    row = "{n} 1 {s} 0 0.5 <o,f0,male> {t} <sil> ({n}-0-0.5-F0)"
    table(root, "{s}/stm/talks.stm", [";; a comment"], row, "{s}/sph/{n}.wav")


def kaldi(root):
    table(root, "data/{s}/text", [], "{n} {t}", "wav/{n}.wav")
    table(root, "data/{s}/wav.scp", [], f"{{n}} {root}/wav/{{n}}.wav", "wav/{n}.wav")


def audio_folder(root):
    table(root, "{s}/metadata.csv", ["file_name,text"], "{n}.wav,{t}", "{s}/{n}.wav")


@pytest.mark.parametrize(
    "layout",
    [
        common_voice,
        fleurs,
        fleurs_as_downloaded,
        common_voice_as_downloaded,
        aishell_as_downloaded,
        libritts,
        one_table,
        mls,
        voxpopuli,
        aishell,
        librispeech,
        ted_lium,
        kaldi,
        audio_folder,
    ],
)
def test_a_corpus_keeps_its_splits(layout, tmp_path, out):
    layout(tmp_path / "corpus")
    run("prepare", tmp_path / "corpus", "--out", out)
    for subset, (_, items) in zip(["train", "valid", "test"], each_split(), strict=True):
        assert [(file.stem, words) for file, words in rows(out, subset)] == items
    assert not (out / "left_out.txt").exists()
    if layout in (mls, aishell, voxpopuli, common_voice):
        assert len(set(lines(out / "train.spk") + lines(out / "test.spk"))) == 2


def test_timit_loses_its_sample_ranges_and_gets_a_validation_set(tmp_path, out):
    for split, speakers in {"TRAIN": ["FA", "FB", "MC"], "TEST": ["MD"]}.items():
        for speaker in speakers:
            file = record(tmp_path / f"timit/{split}/DR1/{speaker}/SA1.WAV", format="NIST")
            write(file.with_suffix(".TXT"), "0 7990 She had your suit.\n")
            write(file.with_suffix(".PHN"), "0 100 h#\n")
    result = run("prepare", tmp_path / "timit", "--out", out)
    assert lines(out / "train.wrd") == ["SHE HAD YOUR SUIT"] * 2
    assert sorted(lines(out / "train.spk") + lines(out / "valid.spk")) == ["FA", "FB", "MC"]
    assert lines(out / "test.spk") == ["MD"]
    assert "SA1.PHN, and 3 more" in result.err


def test_timits_phones(tmp_path, out):
    file = record(tmp_path / "timit/DR1/FA/SA1.WAV", format="NIST")
    write(file.with_suffix(".TXT"), "0 8000 She.\n")
    write(file.with_suffix(".PHN"), "0 100 h#\n100 900 sh\n900 8000 iy\n")
    prepare_whole(tmp_path / "timit", out, "--units", "phones")
    assert lines(out / "train.phn") == ["h# sh iy"]


def test_a_test_set_is_never_trained_on(tmp_path, out):
    def prepared(*arguments):
        run("prepare", *arguments, "--out", out, "--overwrite", "--valid-percent", 0)
        return [lines(out / f"{subset}.wrd") for subset in ("train", "valid", "test")]

    aishell(tmp_path)
    listed = tmp_path / "transcript/aishell_transcript_v0.8.txt"
    assert prepared(listed, "--audio", tmp_path / "wav") == list(WORDS.values())

    common_voice(tmp_path / "cv")
    every = [f"clips/{n}.mp3,{t},{s}" for s, items in each_split() for n, t in items]
    marked = write(tmp_path / "cv/marked.csv", "\n".join(["path,text,split", *every]))
    assert prepared(marked) == list(WORDS.values())
    unmarked = write(tmp_path / "cv/all.csv", "\n".join(["path,text,note", *every]))
    tables = [unmarked, tmp_path / "cv/test.tsv", tmp_path / "cv/dev.tsv"]
    assert prepared(*tables) == list(WORDS.values())
    assert (
        "whole folder" in run("prepare", *tables, "--per-source", "--out", out / "x", status=2).err
    )


def test_numbers_that_are_spoken_stay(tmp_path, out):
    write(record(tmp_path / "in/a.wav").with_suffix(".txt"), "0 800 123")
    prepare_whole(tmp_path / "in", out)
    assert lines(out / "train.wrd") == ["0 800 123"]
    prepare_whole(write(tmp_path / "in/digits.lst", "a 1 2 3 4"), out, "--overwrite")
    assert lines(out / "train.wrd") == ["1 2 3 4"]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("line_index.tsv", "u1\tred sun"),
        ("line_index_female.tsv", "u1\t\tred sun"),
        ("line_index.csv", "EN01, u1, red sun"),
        ("utt_spk_text.tsv", "u1\tanna\tred sun"),
    ],
)
def test_openslr_tables(name, row, tmp_path, out):
    file = record(tmp_path / "slr/data/u/u1.flac")
    write(tmp_path / "slr" / name, row + "\n")
    prepare_whole(tmp_path / "slr", out)
    assert rows(out) == [(file, "RED SUN")]


def test_a_name_never_takes_another_rows_recording(tmp_path, out):
    root = tmp_path / "corpus"
    write(root / "train/metadata.csv", "path,text\n1.wav,lost\n2.wav,lost too\n")
    write(root / "dev/metadata.csv", "path,text\n1.wav,found\n")
    file = record(root / "dev/1.wav")
    prepare_whole(root, out)
    assert rows(out) == [(file, "FOUND")]

    for folder in ("a", "b"):
        record(tmp_path / "audio" / folder / "1.wav")
    listed = write(tmp_path / "list.txt", "1 either\nb/1 second\n")
    result = prepare_whole(listed, out, "--audio", tmp_path / "audio", "--overwrite")
    assert rows(out) == [(tmp_path / "audio/b/1.wav", "SECOND")]
    assert "a name that fits several files: 1" in result.out


def test_titles_name_no_split_and_translations_are_no_transcripts(tmp_path, out):
    cue = "WEBVTT\n\n00:00.100 --> 00:00.400\nred\n"
    for title in ("valència/a", "b/driving test", "test drive/c"):
        record(tmp_path / f"in/{title}.wav")
        write(tmp_path / f"in/{title}.en.vtt", cue)
        write(tmp_path / f"in/{title}.info.json", "{}")
    for sources in ([tmp_path / "in"], sorted((tmp_path / "in").iterdir())):
        run("prepare", *sources, "--out", out, "--valid-percent", 0, "--overwrite")
        assert lines(out / "train.wrd") == ["RED"] * 3
    write(tmp_path / "in/valència/a.de.vtt", cue)
    assert "translations" in prepare_whole(tmp_path / "in", out, "--overwrite", status=2).err


def test_one_subset_may_take_all_splits_with_a_notice(tmp_path, out):
    librispeech(tmp_path / "corpus")
    result = run("prepare", tmp_path / "corpus", "--out", out, "--subset", "all")
    assert (len(rows(out, "all")), "all of the source's splits" in result.err) == (4, True)


def test_the_output_never_replaces_a_corpus_table(tmp_path):
    common_voice(tmp_path)
    before = lines(tmp_path / "train.tsv")
    assert "replace the source" in prepare_whole(tmp_path, tmp_path, "--overwrite", status=2).err
    assert lines(tmp_path / "train.tsv") == before


@pytest.mark.parametrize("flags", [(), ("--no-transcripts",)])
def test_a_data_folder_inside_its_source_is_no_part_of_it(flags, tmp_path):
    common_voice(tmp_path)
    command = ("prepare", tmp_path, "--out", tmp_path / "data", "--sample-rate", 8000, *flags)
    run(*command)
    first = recordings(tmp_path / "data", "train")
    run(*command, "--overwrite")
    assert recordings(tmp_path / "data", "train") == first
    assert not (tmp_path / "data/left_out.txt").exists()
    if flags:
        run(*command[:3], tmp_path / "second", *command[4:])
        assert len(recordings(tmp_path / "second", "train")) == len(first)


def test_several_sources_share_a_dictionary(tmp_path, out, new_run):
    fleurs(tmp_path / "fleurs")
    listed = [{"path": str(record(tmp_path / f"{n}.wav")), "text": "čaj"} for n in range(3)]
    other = write(tmp_path / "tea.json", json.dumps(listed))
    run("prepare", tmp_path / "fleurs", other, "--out", out)
    assert lines(out / "train.wrd") == [*WORDS["train"], "ČAJ", "ČAJ"]
    assert lines(out / "valid.wrd") == ["OLD TREE", "ČAJ"]

    apart = tmp_path / "apart"
    result = run("prepare", tmp_path / "fleurs", other, "--out", apart, "--per-source")
    assert lines(apart / "dict.ltr.txt") == lines(out / "dict.ltr.txt")
    assert lines(apart / "valid_tea.wrd") == ["ČAJ"]
    training = new_run("optimization.max_update=1")
    training.train(*result.out.split("train with: ")[1].replace("'", "").split())
    assert {"valid_fleurs", "valid_tea"} <= {row["split"] for row in training.metrics()}


def test_sources_that_are_named_after_splits_are_those_splits(tmp_path, out):
    common_voice(tmp_path / "cv")
    run("prepare", tmp_path / "cv/dev.tsv", tmp_path / "cv/train.tsv", "--out", out)
    assert (lines(out / "train.wrd"), lines(out / "valid.wrd")) == (WORDS["train"], WORDS["dev"])


def test_bare_audio_is_cut_at_pauses_and_pre_trains(tmp_path, out):
    bursts = [noise(seconds, seed) for seed, seconds in enumerate([2.5, 3, 2, 3.2])]
    pause = np.zeros(RATE // 2)
    record(tmp_path / "in/long.flac", np.concatenate([x for b in bursts for x in (b, pause)]))
    short = record(tmp_path / "in/short.wav", noise(2))
    write(tmp_path / "in/broken.wav", "no audio")
    write(tmp_path / "in/tape.xyz", "unknown")
    assert "--no-transcripts" in prepare_whole(tmp_path / "in", out, status=2).err

    result = prepare_whole(tmp_path / "in", out, "--no-transcripts", "--max-seconds", 4)
    *pieces, last = recordings(out, "train")
    assert last == short
    for piece, burst in zip(pieces, bursts, strict=True):
        samples = soundfile.read(piece)[0]
        assert len(samples) <= 4 * RATE
        np.testing.assert_array_equal(np.trim_zeros(samples), np.trim_zeros(burst))
    assert "broken.wav" in result.out and "tape.xyz" in result.err
    assert {file.name for file in out.iterdir()} == {"audio", "train.tsv", "left_out.txt"}
    pre_training = PreTraining(tmp_path / "run", "wav2vec2_base", f"task.data={out}")
    pre_training.train("optimization.max_update=1", "dataset.disable_validation=true")
    assert len(pre_training.losses()) == 1
