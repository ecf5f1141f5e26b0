"""What training makes of bad and unusual data."""

import re
import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from comparing import assert_identical, assert_same_to_rounding
from running import CORPUS, MODELS, Run, peak_megabytes, read_until, run

SKIP = "task.skip_unreadable_audio=true"
ONE_EPOCH = "optimization.max_update=8"
# Only one row of each manifest is audited.
SAMPLED = "task.full_audit_limit=1"
ROWS = 24


def audio(corpus, row):
    return corpus / f"audio/train_{row:02}.flac"


def edit_line(file, number, text):
    lines = file.read_text().splitlines()
    lines[number - 1] = text
    file.write_text("\n".join(lines) + "\n")


def shorten(corpus, row, samples):
    soundfile.write(audio(corpus, row), soundfile.read(audio(corpus, row))[0][:samples], 16000)


def utterances_seen(trained):
    return sum(row["nsentences"] for row in trained.metrics("train_inner"))


@pytest.fixture
def on_corpus(new_run, corpus):
    return lambda *overrides: new_run(f"task.data={corpus}", *overrides)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    trained = Run(tmp_path_factory.mktemp("plain"))
    trained.train()
    return trained


def test_label_and_manifest_counts_differ(corpus, on_corpus):
    edit_line(corpus / "train.ltr", 1, "A |\nB |")
    error = on_corpus().train(status=2).err
    assert f"{ROWS} utterances but {ROWS + 1} transcripts" in error
    assert "train.tsv and" in error and "train.ltr" in error


def test_unreadable_audio_is_listed_and_may_be_skipped(corpus, on_corpus):
    audio(corpus, 0).unlink()
    audio(corpus, 3).write_text("not audio")
    audio(corpus, 5).write_bytes(audio(corpus, 5).read_bytes()[:3000])
    error = on_corpus().train(status=2).err
    assert re.findall(r"train\.tsv:(\d+)", error) == ["2", "5", "7"]
    assert "cut short" in error and f"3 of {ROWS} audio files" in error and SKIP in error

    skipping = on_corpus(SKIP, "optimization.max_update=7")
    assert f"skipped 3 of {ROWS} utterances, unreadable" in skipping.train().out
    assert utterances_seen(skipping) == ROWS - 3 and len(skipping.metrics("train")) == 1


def test_a_file_that_goes_bad_stops_the_run_until_the_option_is_set(corpus, on_corpus):
    long = on_corpus("optimization.max_update=100000")
    with long.start() as process:
        read_until(process, "Saved checkpoint")
        audio(corpus, 3).write_bytes(b"")
        rest = process.stdout.read()
    assert process.returncode == 2
    assert "is empty" in rest and "train.tsv:5" in rest and SKIP in rest
    updates = long.metrics()[-1]["num_updates"] + 2
    assert "Loaded checkpoint" in long.train(SKIP, f"optimization.max_update={updates}").out


def test_a_run_whose_audio_all_goes_bad_ends(corpus, on_corpus):
    skipping = on_corpus(SKIP, "optimization.max_update=100000", "checkpoint.no_save=true")
    with skipping.start() as process:
        read_until(process, "train_inner")
        (corpus / "audio").rename(corpus / "gone")
        rest = process.stdout.read()
    assert process.returncode == 2 and "had no usable utterance" in rest


@pytest.mark.parametrize("backend", ["c10d", "legacy_ddp"])
def test_ranks_stay_in_step_when_batches_shrink_or_vanish(
    backend, corpus, on_corpus, starting_weights
):
    # All that the audit does not see, but for two: most batches and some updates are empty.
    audited = re.search(r"train\.tsv:(\d+)", spoil_all(corpus, on_corpus))
    kept = {int(audited[1]) - 2, 0, 1}
    for row in kept:
        audio(corpus, row).write_bytes(audio(CORPUS, row).read_bytes())
    (corpus / "audio/valid_01.flac").unlink()

    options = (SKIP, SAMPLED, "optimization.max_epoch=2")
    one = on_corpus(*options, "optimization.update_freq=2")
    two = on_corpus(*options, "distributed_training.distributed_world_size=2")
    one.train()
    two.train(f"distributed_training.ddp_backend={backend}")
    assert_same_to_rounding(two, one, starting_weights)
    assert [row["skipped"] for row in two.metrics("train")] == [ROWS - len(kept)] * 2
    assert {row["skipped"] for row in two.metrics("valid")} == {1}
    assert two.metrics()[-1]["num_updates"] < 8


def spoil_all(corpus, on_corpus):
    """Empties every training file, and returns the error of a sampled audit."""
    for row in range(ROWS):
        audio(corpus, row).write_bytes(b"")
    return on_corpus(SAMPLED).train(status=2).err


def test_wrong_counts_stereo_and_other_rates_are_put_right(corpus, on_corpus, plain):
    edit_line(corpus / "train.tsv", 2, "train_00.flac\t5")
    samples, _ = soundfile.read(audio(corpus, 1))
    soundfile.write(audio(corpus, 1), np.stack([samples, samples], axis=1), 16000)
    spoiled = on_corpus()
    spoiled.train()
    assert_identical(spoiled, plain)

    soundfile.write(audio(corpus, 2), soundfile.read(audio(corpus, 2))[0][::2], 8000)
    notices = [line for line in on_corpus().train().out.splitlines() if "audio files" in line]
    assert len(notices) == 1
    assert "1 will be resampled" in notices[0] and "1 will be mixed" in notices[0]
    assert "had a wrong sample count" in notices[0]


def test_clips_too_short_for_a_frame_or_their_transcript_are_skipped(corpus, on_corpus):
    shorten(corpus, 0, 5)
    edit_line(corpus / "train.ltr", 2, "A " * 1000)
    # Two frames, which is less than a mask.
    shorten(corpus, 2, 800)
    edit_line(corpus / "train.ltr", 3, "A")
    audited = on_corpus(ONE_EPOCH, "model.mask_length=50")
    log = audited.train().out
    assert re.search(r"skipped 1 of \d+ utterances, shorter than one frame: \S+tsv:2", log)
    assert re.search(r"skipped 1 of \d+ utterances, with a transcript too long.*tsv:3", log)
    assert utterances_seen(audited) == ROWS - 2 and np.isfinite(audited.losses()).all()

    sampled = on_corpus(ONE_EPOCH, SAMPLED)
    log = sampled.train().out
    assert "tsv:3): skipped" in log and "it has 800 samples rather than" in log
    assert sampled.metrics("train")[0]["skipped"] == 2 and utterances_seen(sampled) == ROWS - 2


def test_a_sampled_audit_of_good_data_changes_nothing(new_run, plain):
    sampled = new_run(SAMPLED)
    assert f"audited 1 of {ROWS} rows" in sampled.train().out
    assert_identical(sampled, plain)


def test_symbols_missing_from_the_dictionary(corpus, on_corpus):
    labels = corpus / "train.ltr"
    good = labels.read_text()
    labels.write_text("É " + good)
    assert re.search(r"0\.\d+% of the symbols.*'É' \(1\)", on_corpus().train().out)
    labels.write_text(good.lower())
    error = on_corpus().train(status=2).err
    assert "% of the symbols" in error and "'e' (" in error and "differ in case" in error


def test_another_dictionary_remaps_the_head_but_cannot_resume(corpus, on_corpus, starting_weights):
    earlier = on_corpus()
    earlier.train()
    rows = (corpus / "dict.ltr.txt").read_text().splitlines()
    (corpus / "dict.ltr.txt").write_text("\n".join([*reversed(rows), "É 1"]))
    error = earlier.train("optimization.max_update=7", status=2).err
    assert "another dictionary: symbol 4 was '|' and is 'Z'" in error

    tuned = on_corpus("optimization.max_update=1", "optimization.lr=0")
    tuned_log = tuned.train(f"model.w2v_path={earlier.checkpoints / 'checkpoint_last.pt'}").out
    assert "output layer is remapped" in tuned_log and "1 new: É" in tuned_log
    before, after = (one.weights()["w2v_encoder.proj.weight"] for one in (earlier, tuned))
    assert after[4:-1].equal(before[4:].flip(0))


def test_normalize_is_inherited_and_a_conflict_is_an_error(new_run):
    inherited = new_run(f"model.w2v_path={MODELS / 'wav2vec2_large.pt'}")
    assert "using task.normalize=true" in inherited.train().out
    for model in (MODELS / "wav2vec2_large.pt", inherited.checkpoints / "checkpoint_last.pt"):
        error = new_run(f"model.w2v_path={model}", "task.normalize=false").train(status=2).err
        assert "task.normalize is false, but the model was trained with true" in error


def test_bpe_units_are_whole_words_where_there_are_few(tmp_path):
    words = ["SEVEN", "EIGHT", "THREE"]
    table = tmp_path / "table.tsv"
    table.write_text("".join(f"{audio(CORPUS, row)}\t{words[row % 3]}\n" for row in range(ROWS)))
    run("prepare", table, "--out", tmp_path / "data", "--units", "sentencepiece", "--bpe")
    assert set((tmp_path / "data/train.spm").read_text().split()) == {f"▁{one}" for one in words}
    assert "--units" in run("prepare", table, "--out", tmp_path / "no", "--bpe", status=2).err


def test_sentencepiece_units_from_files_or_from_the_model(new_run, tmp_path):
    words = (CORPUS / "train.wrd").read_text().splitlines()
    table, data = tmp_path / "table.tsv", tmp_path / "data"
    table.write_text("".join(f"{audio(CORPUS, row)}\t{words[row]}\n" for row in range(ROWS)))
    made = run("prepare", table, "--out", data, "--units", "sentencepiece", "--vocab-size", 40)
    assert "LOG(" not in made.text
    pieces = (data / "train.spm").read_text()
    assert (
        pieces.replace(" ", "").replace("▁", " ").split()
        == (data / "train.wrd").read_text().split()
    )

    options = (f"task.data={data}", f"task.tokenizer_bpe_model={data / 'sentencepiece.model'}")
    cutting = new_run(*options, "task.labels=wrd", "optimization.lr=0")
    assert "criterion.post_process=sentencepiece" in cutting.train(status=2).err
    cutting.train("criterion.post_process=sentencepiece")
    reading = new_run(options[0], "task.labels=spm", "optimization.lr=0")
    advice = "set criterion.post_process=sentencepiece"
    assert advice in new_run(*reading.overrides).train("optimization.max_update=1").out
    assert advice not in reading.train("criterion.post_process=sentencepiece").out
    assert_identical(cutting, reading)

    # The new head is random, so it says something.
    (data / "sentencepiece.model").unlink()
    said = run("transcribe", cutting.checkpoints / "checkpoint_last.pt", audio(CORPUS, 1)).out
    assert len(said.split("\t")[1].split()) > 1 and "▁" not in said


def test_a_million_rows_cost_little_memory(corpus, on_corpus):
    def peak():
        job = on_corpus("optimization.max_update=1", "checkpoint.no_save=true")
        return peak_megabytes("train", *job.arguments())

    tiny = peak()
    copies = 1_000_000 // ROWS
    root, rows = (corpus / "train.tsv").read_text().split("\n", 1)
    (corpus / "train.tsv").write_text(f"{root}\n{rows * copies}")
    (corpus / "train.ltr").write_text((corpus / "train.ltr").read_text() * copies)
    assert 10 < peak() - tiny < 400e6 / 3 / 2**20


def test_rows_may_point_into_a_zip_archive(tmp_path):
    data = tmp_path / "data"
    shutil.copytree(CORPUS, data, ignore=shutil.ignore_patterns("audio"))
    for subset in ("train", "valid"):
        root, *rows = (CORPUS / f"{subset}.tsv").read_text().splitlines()
        lines = ["."]
        with zipfile.ZipFile(data / f"{subset}.zip", "w") as archive:
            for name, samples in map(str.split, rows):
                archive.write(CORPUS / root / name, name)
                size = archive.getinfo(name).file_size
                lines.append(f"{subset}.zip:{archive.fp.tell() - size}:{size}\t{samples}")
        (data / f"{subset}.tsv").write_text("\n".join(lines))
    zipped = Run(tmp_path / "zipped", f"task.data={data}", "optimization.max_update=2")
    plain = Run(tmp_path / "plain", "optimization.max_update=2")
    zipped.train()
    plain.train()
    assert zipped.losses() == plain.losses()
