"""lhotse's manifests and stores of features, as lhotse itself writes them."""

import gzip
import json
import shutil

import lhotse
import numpy
import pytest
from running import CORPUS, peak_megabytes
from zipformer_runs import ICEFALL, PIECES, IcefallRun, as_flags, tiny_flags

TRAIN = "fbank/librispeech_cuts_train-clean-100.jsonl.gz"


def flags_for(folder, **more):
    return tiny_flags(
        manifest_dir=folder, bpe_model=PIECES, valid_subset="train", regularisers="none", **more
    )


def losses_on(folder, name="exp", **more):
    ours = IcefallRun(folder / name, flags_for(folder, **more))
    ours.train()
    return [row["loss"] for row in ours.updates()]


def recorded_lines():
    return gzip.decompress((ICEFALL / TRAIN).read_bytes()).decode().splitlines()


@pytest.fixture
def cuts(monkeypatch):
    monkeypatch.chdir(ICEFALL)
    return lhotse.CutSet.from_file(TRAIN).to_eager().drop_features()


@pytest.mark.parametrize(
    ("writer", "tolerance"),
    [
        (lhotse.NumpyFilesWriter, 1e-4),
        (lhotse.LilcomFilesWriter, 1e-2),
        (lhotse.LilcomChunkyWriter, 1e-2),
    ],
)
def test_stored_features_train_as_those_from_the_audio(cuts, writer, tolerance, tmp_path):
    """lilcom rounds each feature by up to 1/64."""
    cuts = cuts + cuts.perturb_speed(0.9).perturb_volume(0.5) + cuts.truncate(1.05, "end")
    cuts = cuts.compute_and_store_features(
        lhotse.Fbank(), tmp_path / "features", storage_type=writer
    )
    cuts.to_file(tmp_path / "mine_cuts_train.jsonl.gz")
    from_audio = losses_on(tmp_path, "computed", on_the_fly_feats=1)
    assert losses_on(tmp_path) == pytest.approx(from_audio, rel=tolerance)
    assert losses_on(tmp_path, "other", on_the_fly_feats=1, seed=1) != pytest.approx(
        from_audio, rel=1e-4
    )


def test_noise_and_masks_change_the_training_loss_alone(tmp_path):
    def first(name, **more):
        ours = IcefallRun(tmp_path / name, tiny_flags(base_lr=0, regularisers="none", **more))
        ours.train()
        return ours.metrics("train")[0]["loss"], ours.metrics("valid")[0]["loss"]

    results = [first("plain"), first("noise", enable_musan=1), first("masks", enable_spec_aug=1)]
    assert len({train for train, _ in results}) == 3 and len({valid for _, valid in results}) == 1


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
    ],
)
def test_a_manifest_from_an_editor_gives_the_same_run(saved, tmp_path):
    text = "\n".join(recorded_lines())
    (tmp_path / "train.jsonl").write_text(text)
    clean = losses_on(tmp_path, "clean")
    (tmp_path / "train.jsonl").write_bytes(saved(text))
    assert losses_on(tmp_path) == clean


def changed(path, value):
    def change(cut):
        *parents, last = path
        for key in parents:
            cut = cut[key]
        cut[last] = value

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (changed(["features", "storage_path"], "moved.lca"), "relative to the working directory"),
        (changed(["features", "storage_key"], "290000,9000"), "the file is cut short"),
        (changed(["features", "storage_key"], "17,500"), "a chunk is not lilcom's"),
        (changed(["features", "storage_type"], "lilcom_hdf5"), "lhotse copy-feats"),
        (changed(["features", "num_features"], 40), "the features have 40 values"),
        (changed(["duration"], 3), "and the manifest expects 300"),
        (changed(["duration"], "long"), "not a cut as lhotse writes it"),
        (changed(["supervisions", 0, "text"], "a b c d e f g h i"), "in the same letter case"),
    ],
)
def test_a_bad_cut_is_named(change, message, tmp_path):
    cuts = [json.loads(line) for line in recorded_lines()[:3]]
    change(cuts[2])
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, cuts)))
    error = IcefallRun(tmp_path / "exp", flags_for(tmp_path)).train(status=2).err
    assert message in error and "train.jsonl:3" in error


def test_a_deeply_nested_cut_is_refused(tmp_path):
    deep = "[" * 500_000 + "]" * 500_000
    line = recorded_lines()[0].replace('"channel": 0', f'"channel": {deep}', 1)
    (tmp_path / "train.jsonl").write_text(line)
    error = IcefallRun(tmp_path / "exp", flags_for(tmp_path)).train(status=2).err
    assert "not a cut as lhotse writes it" in error and "train.jsonl:1" in error


def test_an_unreadable_cut_can_be_skipped(tmp_path):
    lines = recorded_lines()
    lines[2] = lines[2].replace("feats_train.lca", "moved.lca")
    (tmp_path / "train.jsonl").write_text("\n".join(lines))
    ours = IcefallRun(tmp_path / "exp", flags_for(tmp_path, skip_unreadable_cuts=1))
    assert "cannot open the stored features" in ours.train().out
    assert ours.metrics("train")[0]["skipped"] == 1


def test_an_array_without_frames_is_refused(tmp_path):
    numpy.save(tmp_path / "empty.npy", numpy.zeros((0, 80), "float32"))
    cut = json.loads(recorded_lines()[0])
    cut["features"].update(
        storage_type="numpy_files", storage_path=str(tmp_path), storage_key="empty.npy"
    )
    (tmp_path / "train.jsonl").write_text(json.dumps(cut))
    assert "have 0 frames" in IcefallRun(tmp_path / "exp", flags_for(tmp_path)).train(status=2).err


def test_a_manifest_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "train.jsonl.gz").write_bytes((ICEFALL / TRAIN).read_bytes()[:-20])
    assert (
        "damaged or cut short"
        in IcefallRun(tmp_path / "exp", flags_for(tmp_path)).train(status=2).err
    )


def test_manifests_of_both_kinds_join_by_name(tmp_path):
    shutil.copy(ICEFALL / TRAIN, tmp_path / "a.jsonl.gz")
    flags = {
        **flags_for(tmp_path, shortest_cut=0),
        "train-subset": f"a,{CORPUS / 'valid.tsv'}",
        "valid-subset": "a+a",
    }
    out = IcefallRun(tmp_path / "exp", flags).train().out
    assert "valid.tsv': 14 cuts" in out and "subset 'a+a': 12 cuts" in out


def test_a_cut_takes_a_few_hundred_bytes(tmp_path):
    lines = [line.replace("fbank/", f"{ICEFALL}/fbank/") for line in recorded_lines()]

    def peak(count):
        with gzip.open(tmp_path / "train.jsonl.gz", "wt", compresslevel=1) as file:
            file.writelines(
                lines[i % 6].replace('"train_', f'"{i * 7919}_') + "\n" for i in range(count)
            )
        flags = flags_for(
            tmp_path, exp_dir=tmp_path / str(count), max_update=1, disable_validation=1, no_save=1
        )
        return peak_megabytes("train", "--arch", "zipformer", *as_flags(flags))

    assert (peak(200_000) - peak(20_000)) * 2**20 / 180_000 < 300 < len(lines[0]) / 2


def test_stored_features_of_another_kind_are_refused(tmp_path):
    (tmp_path / "train.jsonl").write_text(recorded_lines()[0].replace("kaldi-fbank", "kaldi-mfcc"))
    assert "'kaldi-mfcc'" in IcefallRun(tmp_path / "exp", flags_for(tmp_path)).train(status=2).err


def test_a_cut_whose_channels_lie_in_several_files_is_refused(tmp_path):
    cut = json.loads(recorded_lines()[0])
    del cut["features"]
    (source,) = cut["recording"]["sources"]
    cut["recording"]["sources"].append({**source, "channels": [1]})
    (tmp_path / "train.jsonl").write_text(
        json.dumps({**cut, "type": "MultiCut", "channel": [0, 1]})
    )
    refusal = IcefallRun(tmp_path / "exp", flags_for(tmp_path)).train(status=2)
    assert "not exactly those of one file" in refusal.err


def test_unreadable_recordings_and_noises_can_be_skipped(corpus, tmp_path):
    root, first, *_ = (corpus / "train.tsv").read_text().splitlines()
    (corpus / root / first.split("\t")[0]).unlink()
    (corpus / "noises.tsv").write_text(f"{root}\n{first}\n")
    ours = IcefallRun(tmp_path / "exp", flags_for(corpus, enable_musan=1, noise_subset="noises"))
    ours.train(status=2)
    out = ours.train("--skip-unreadable-cuts", 1).out
    assert "skipped, since" in out and "goes without noise" in out
