"""fairtrain-prepare on files that datasets, webdataset and lhotse wrote."""

import io
import json
import random

import datasets
import lhotse
import pyarrow
import pyarrow.parquet
import pytest
import soundfile
import webdataset
from preparing import RATE, assert_holds, lines, noise, prepare_whole, record, recordings
from running import peak_megabytes, run

CLIPS = [(words, noise(0.5, seed)) for seed, words in enumerate(["RED SUN", "ČAJ", "OLD TREE"])]


def encoded(samples, kind="flac"):
    stream = io.BytesIO()
    soundfile.write(stream, samples, RATE, format=kind)
    return stream.getvalue()


def write_parquet(file, clips, **options):
    columns = {
        "audio": [{"bytes": encoded(samples), "path": None} for _, samples in clips],
        "tokens": [[1, 2]] * len(clips),
        "sentence": [words.lower() for words, _ in clips],
        "speaker_id": list(range(len(clips))),
    }
    dataset = datasets.Dataset.from_dict(columns).cast_column("audio", datasets.Audio())
    file.parent.mkdir(parents=True, exist_ok=True)
    dataset.to_parquet(file, **options)
    return file


def write_shard(file, clips, field="txt"):
    file.parent.mkdir(parents=True, exist_ok=True)
    with webdataset.TarWriter(str(file)) as shard:
        for number, (words, samples) in enumerate(clips):
            label = words if field == "txt" else {"text": words, "speaker": number}
            shard.write({"__key__": f"été/{number}", "flac": encoded(samples), field: label})
    return file


def test_parquet_with_several_row_groups(tmp_path, out):
    prepare_whole(write_parquet(tmp_path / "a.parquet", CLIPS, batch_size=2), out)
    assert_holds(out, CLIPS)
    assert lines(out / "train.spk") == ["0", "1", "2"]


def test_parquet_with_paths_nulls_and_other_names(tmp_path, out):
    audio = [
        {"bytes": None, "path": str(record(tmp_path / "a.wav", CLIPS[0][1]))},
        None,
        {"bytes": encoded(CLIPS[1][1], "wav"), "path": "b.wav"},
        {"bytes": encoded(CLIPS[2][1]), "path": "c.flac"},
    ]
    table = pyarrow.table({"clip": audio, "said": ["red sun", "lost", "čaj", None]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", compression="zstd")
    refusal = prepare_whole(tmp_path / "a.parquet", out, status=2).err
    assert "no text among its columns: clip.bytes, clip.path, said" in refusal
    result = prepare_whole(tmp_path / "a.parquet", out, "--text-column", "said")
    assert_holds(out, CLIPS[:2])
    assert "row 2" in result.out and "row 4" in result.out


@pytest.mark.parametrize(("name", "field"), [("a.tar", "txt"), ("a.tar.gz", "json")])
def test_webdataset(name, field, tmp_path, out):
    prepare_whole(write_shard(tmp_path / name, CLIPS, field), out)
    assert_holds(out, CLIPS)
    assert (out / "train.spk").exists() == (field == "json")


WRITERS = pytest.mark.parametrize(
    ("write", "ending"), [(write_parquet, "parquet"), (write_shard, "tar")]
)


@WRITERS
def test_a_folder_of_shards_keeps_its_splits(write, ending, tmp_path, out):
    for name, clip in zip(["train-00000", "train-00001", "validation-00000"], CLIPS, strict=True):
        write(tmp_path / f"hub/data/{name}.{ending}", [clip])
    write(tmp_path / f"hub/data/validated-00000.{ending}", CLIPS)
    (tmp_path / "hub/dataset_infos.json").write_text("{}")
    run("prepare", tmp_path / "hub", "--out", out)
    assert_holds(out, CLIPS[:2])
    assert_holds(out, CLIPS[2:], "valid")
    run("prepare", tmp_path / "hub", "--out", tmp_path / "bare", "--no-transcripts")
    assert len(recordings(tmp_path / "bare", "train")) == 2


@WRITERS
def test_memory_does_not_grow_with_the_audio(write, ending, tmp_path, out):
    def peak(count):
        options = {"batch_size": 20} if write is write_parquet else {}
        clips = [("WORD", noise(10, seed)) for seed in range(count)]
        file = write(tmp_path / f"{count}.{ending}", clips, **options)
        return peak_megabytes("prepare", file, "--out", out, "--overwrite")

    # The larger file has 100 MB more.
    assert peak(400) < peak(40) + 30


@WRITERS
def test_a_damaged_shard_never_crashes(write, ending, tmp_path, out):
    file = write(tmp_path / f"a.{ending}", [(words, samples[:800]) for words, samples in CLIPS])
    whole = file.read_bytes()
    for seed in range(60):
        rng, damaged = random.Random(seed), bytearray(whole)
        for _ in range(rng.choice([1, 8])):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        file.write_bytes(damaged[: rng.randrange(len(whole))] if seed % 6 == 0 else damaged)
        result = prepare_whole(file, out, "--overwrite", status=None)
        assert result.status in (0, 2), (seed, result.err)


@pytest.fixture
def call(tmp_path):
    """lhotse's manifests of a stereo recording, and the utterances that they describe."""
    samples = noise(3, channels=2)
    recording = lhotse.Recording.from_file(record(tmp_path / "call.flac", samples))
    supervisions = [
        lhotse.SupervisionSegment("a", "call", 0.5, 1, channel=0, text="hello", speaker="ann"),
        lhotse.SupervisionSegment("b", "call", 2, 0.5, channel=1, text="bye", speaker="bob"),
    ]
    expected = [("HELLO", samples[8000:24000, 0]), ("BYE", samples[32000:40000, 1])]
    return (
        lhotse.RecordingSet.from_recordings([recording]),
        lhotse.SupervisionSet.from_segments(supervisions),
        expected,
    )


@pytest.mark.parametrize("named", ["", "x_recordings_all.jsonl.gz", "x_supervisions_all.jsonl.gz"])
def test_lhotse_recordings_and_supervisions(named, call, tmp_path, out):
    (tmp_path / "lhotse").mkdir()
    call[0].to_file(tmp_path / "lhotse/x_recordings_all.jsonl.gz")
    call[1].to_file(tmp_path / "lhotse/x_supervisions_all.jsonl.gz")
    prepare_whole(tmp_path / "lhotse" / named, out)
    assert_holds(out, call[2])
    assert lines(out / "train.spk") == ["ann", "bob"]


@pytest.mark.parametrize("trimmed", [False, True])
def test_lhotse_cuts_without_their_perturbed_copies(trimmed, call, tmp_path, out):
    cuts = lhotse.CutSet.from_manifests(recordings=call[0], supervisions=call[1])
    if trimmed:
        cuts = cuts.trim_to_supervisions().to_eager()
    (cuts + cuts.perturb_speed(1.1)).to_file(tmp_path / "cuts.jsonl")
    result = prepare_whole(tmp_path / "cuts.jsonl", out)
    assert_holds(out, call[2])
    assert "a perturbed copy" in result.out


def test_a_cut_with_any_field_spoiled_never_crashes(call, tmp_path, out):
    (cut,) = lhotse.CutSet.from_manifests(recordings=call[0], supervisions=call[1])
    for seed in range(80):
        rng = random.Random(seed)
        node = spoiled = json.loads(json.dumps(cut.to_dict()))
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or rng.random() < 0.2:
                break
            node = node[key]
        node[key] = rng.choice([None, -1, 1e300, "x", [], {}, [[]], 2**63])
        (tmp_path / "cuts.jsonl").write_text(json.dumps(spoiled))
        result = prepare_whole(tmp_path / "cuts.jsonl", out, "--overwrite", status=None)
        assert result.status in (0, 2), (spoiled, result.err)


def test_a_shar_folder(call, tmp_path, out):
    cuts = lhotse.CutSet.from_manifests(recordings=call[0], supervisions=call[1])
    (tmp_path / "shar").mkdir()
    cuts.trim_to_supervisions().to_shar(tmp_path / "shar", fields={"recording": "flac"})
    prepare_whole(tmp_path / "shar", out)
    assert_holds(out, call[2])
