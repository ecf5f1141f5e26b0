"""Clips as users bring them: preparing, the audit, and what becomes of pictures and sound."""

import shutil

import numpy as np
import pytest
import soundfile
from clip_corpus import ClipRun, shared_corpus, speak, write_video
from running import run

ONCE = ("optimization.max_update=1", "checkpoint.no_save=true")


@pytest.fixture
def corpus(tmp_path):
    return shutil.copytree(shared_corpus(), tmp_path / "corpus")


@pytest.fixture
def training(tmp_path, corpus):
    return ClipRun(tmp_path / "run", "av_hubert_seq2seq", f"corpus={corpus}", *ONCE)


def pictures(corpus, row, side=32):
    return speak((corpus / "train.wrd").read_text().splitlines()[row], side)[1]


def spoil(corpus):
    """Gives the first rows a fault each, and returns what is to be said of them."""
    video = [corpus / f"video/train{row}.mp4" for row in range(9)]
    video[0].unlink()
    video[1].write_bytes(video[1].read_bytes()[:-300])
    write_video(video[2], pictures(corpus, 2), movflags="faststart")
    video[2].write_bytes(video[2].read_bytes()[:-60])
    write_video(video[3], pictures(corpus, 3)[:5])
    write_video(video[4], pictures(corpus, 4, 16))
    write_video(video[5], pictures(corpus, 5, 48))
    write_video(video[6], pictures(corpus, 6), rate=30)
    soundfile.write(corpus / "audio/train7.wav", np.zeros(48000), 16000)
    shutil.copy(corpus / "audio/train8.wav", video[8])
    return [
        "cannot open the video file",
        "cut short or damaged",
        "cut short or damaged",
        "cut short: it has 5 frames",
        "16x16 pixels, and a crop needs 24x24",
        "48x48 pixels, and most are 32x32",
        "another frame rate: 30 frames a second, not 25",
        "the audio has another length than the video: 3.00 s",
        "has no pictures",
    ]


def test_the_audit_names_each_fault_and_its_row(training, corpus):
    faults = spoil(corpus)
    problems = training.train(status=2).err.split("error: ")[1:]
    for row, (fault, problem) in enumerate(zip(faults, problems[:-1], strict=True)):
        assert fault in problem and f"train.tsv:{row + 2} " in problem
    assert "9 of 24 clips cannot be used" in problems[-1]
    assert "subset 'train': 15 clips" in training.train("task.skip_bad_clips=true").out


def test_a_clip_that_the_audit_left_out_is_checked_when_it_is_read(training, corpus):
    everything = ("task.full_audit_limit=1", "dataset.batch_size=24")
    (corpus / "video/train3.mp4").write_bytes(b"no video")
    error = training.train(*everything, status=2).err
    assert "train3.mp4" in error and "task.skip_bad_clips=true" in error
    assert "skipped, since" in training.train(*everything, "task.skip_bad_clips=true").out


def test_only_the_chosen_streams_are_read(training, corpus):
    shutil.rmtree(corpus / "audio")
    training.train("task.modalities=[video]")
    assert "cannot open the audio file" in training.train(status=2).err


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace(".\n", ".;;;;\n").replace("\t", ";"),
        lambda text: text.replace("\taudio/", "\ta:b/"),
    ],
)
def test_a_manifest_as_users_save_it_trains_alike(training, corpus, tmp_path, retype):
    (corpus / "a:b").symlink_to("audio")
    training.train()
    (corpus / "train.tsv").write_text(retype((corpus / "train.tsv").read_text()), newline="")
    (corpus / "train.wrd").write_text((corpus / "train.wrd").read_text().upper())
    again = ClipRun(tmp_path / "again", "av_hubert_seq2seq", f"corpus={corpus}", *ONCE)
    again.train()
    assert again.losses() == training.losses()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task.modalities=[lips]"], "use [video], [audio] or [audio,video]"),
        (["task.is_s2s=false", "task.labels=[ltr]"], "the model has a decoder"),
        (["model.decoder_embed_dim=8"], "set model.decoder_embed_dim=16"),
        (["task.noise_prob=0.5"], "there is no noise"),
        (["task.noise_prob=0.5", "task.noise_wav=/"], "no list of noises for the subset 'train'"),
        (["task.max_sample_size=2"], "all 24 clips were skipped"),
        (["model.w2v_args.model.audio_feat_dim=26"], "audio_feat_dim is 26"),
    ],
)
def test_options_that_contradict_each_other_are_named(training, overrides, message):
    assert message in training.train(*overrides, status=2).err


def test_labels_at_another_rate_are_recognised(tmp_path):
    error = ClipRun(tmp_path, "av_hubert", "task.label_rate=100").train(status=2).err
    assert "this file has 25 labels per second" in error


def test_noise_and_image_changes_follow_the_seed(tmp_path, corpus):
    (corpus / "noise").mkdir()
    soundfile.write(corpus / "noise/hiss.wav", np.random.default_rng(0).normal(0, 0.1, 3000), 8000)
    for subset in ("train", "valid"):
        (corpus / f"noise/{subset}.tsv").write_text("hiss.wav\n")
    noise = (f"task.noise_wav={corpus}/noise", "task.noise_prob=1", "task.noise_snr='(-5,5)'")
    losses = []
    for overrides in [noise, (*noise, "dataset.num_workers=4"), (), ("task.image_aug=false",)]:
        each = ClipRun(tmp_path / str(len(losses)), "av_hubert_seq2seq", f"corpus={corpus}", *ONCE)
        each.train(*overrides)
        losses.append(each.losses()[0])
    assert losses[0] == losses[1] and len(set(losses)) == 3


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mkv", "ffv1", "gray"),
        ("a.mkv", "ffv1", "bgr0"),
        ("a.mkv", "ffv1", "yuv420p10le"),
        ("a.avi", "ffv1", "yuv422p"),
    ],
)
def test_other_pixel_formats_give_the_same_pictures(tmp_path, corpus, name, codec, pixels):
    losses = []
    for index, (file, *encoding) in enumerate(
        [("b.mkv", "ffv1", "yuv444p"), (name, codec, pixels)]
    ):
        grey = pictures(corpus, 0)
        write_video(corpus / file, grey, 25, *encoding)
        (corpus / "one.tsv").write_text(f".\none\t{file}\t-\t{len(grey)}\t0\n")
        (corpus / "one.wrd").write_text("ab\n")
        each = ClipRun(tmp_path / str(index), "av_hubert_seq2seq", f"corpus={corpus}", *ONCE)
        each.train("dataset.valid_subset=one", "task.modalities=[video]")
        losses.append(each.metrics("one")[0]["loss"])
    # The two grey levels of these pictures survive each format, to within one level.
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


def write_mouths(folder, sound_in_video):
    """In LRS3's layout."""
    for index, text in enumerate(["ab cad", "bed ace", "dab be", "ace ab"]):
        _, grey, sound = speak(text, 96)
        stem = folder / f"speaker{index % 2}/{index:05}"
        write_video(stem.with_suffix(".mp4"), grey, sound=sound if sound_in_video else None)
        if sound_in_video is False:
            soundfile.write(stem.with_suffix(".wav"), sound, 16000)
        stem.with_suffix(".txt").write_text(
            f"Text:  {text.upper()}\nConf:  3\n\nWORD\tSTART\nAB\t0.1\n"
        )


@pytest.mark.parametrize(
    ("sound_in_video", "ending"), [(True, ".mp4"), (False, ".wav"), (None, "-")]
)
def test_prepare_makes_a_folder_that_trains(tmp_path, out, sound_in_video, ending):
    write_mouths(tmp_path / "mouths", sound_in_video)
    printed = run("prepare", tmp_path / "mouths", "--video", "--valid-percent=50", "--out", out).out
    _, first, _ = (out / "train.tsv").read_text().splitlines()
    assert first.split("\t")[2].endswith(ending) and first.split("\t")[3] in ("18", "21")
    assert set((out / "train.wrd").read_text().splitlines()) in (
        {"ab cad", "dab be"},
        {"bed ace", "ace ab"},
    )
    assert "is fit for training" in run("prepare", "--check", out).out
    suggested = printed.split("train with: ")[1].split()
    streams = "[video]" if sound_in_video is None else "[audio,video]"
    ClipRun(tmp_path / "run", "av_hubert_seq2seq", *ONCE).train(
        *suggested, f"task.modalities={streams}", "task.image_crop_size=88"
    )


def test_prepare_and_its_check_list_what_no_model_can_use(tmp_path, out):
    write_mouths(tmp_path / "mouths", sound_in_video=False)
    for name, grey, rate in [("face", speak("ab", 256)[1], 25), ("fast", speak("ab", 96)[1], 30)]:
        write_video(tmp_path / f"mouths/{name}.mp4", grey, rate)
        (tmp_path / f"mouths/{name}.txt").write_text("ab")
    run("prepare", tmp_path / "mouths", "--video", "--units=letters", "--subset=test", "--out", out)
    left_out = (out / "left_out.test.txt").read_text()
    assert "fairtrain does not find the mouth" in left_out and "another frame rate" in left_out
    assert (out / "test.ltr").read_text().startswith("a b | c a d |")
    (tmp_path / "mouths/speaker0/00000.mp4").write_bytes(b"")
    result = run("prepare", "--check", out, status=2)
    assert "the video file is empty" in result.out and "1 clips cannot be used" in result.err
