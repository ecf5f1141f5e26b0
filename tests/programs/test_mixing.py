"""Several corpora in one run, and augmentation."""

import re

import numpy as np
import pytest
from comparing import assert_identical, assert_same_to_rounding
from preparing import lines, noise, record, write
from running import NO_DROPOUT, WORLD, PreTraining

BOTH = "dataset.train_subset='big,small'"
QUIET = "dataset.disable_validation=true"


@pytest.fixture
def halves(corpus):
    """The corpus, with its 24 training rows also as 'big' (20) and 'small' (4)."""
    for file in list(corpus.glob("train.*")):
        rows = lines(file)
        head = rows[:1] if file.suffix == ".tsv" else []
        for name, some in {"big": rows[len(head) : -4], "small": rows[-4:]}.items():
            write(file.with_stem(name), "\n".join(head + some) + "\n")
    return f"task.data={corpus}"


@pytest.fixture
def augmented(tmp_path):
    """Overrides for every kind of augmentation."""
    record(tmp_path / "short.wav", noise(0.1))
    record(tmp_path / "long.flac", noise(9))
    record(tmp_path / "room.wav", noise(0.2) * np.geomspace(1, 1e-3, 3200))
    noises = write(tmp_path / "noises.tsv", ".\nshort.wav\t1600\nlong.flac\t144000\n")
    rooms = write(tmp_path / "rooms.tsv", ".\nroom.wav\t3200\n")
    settings = ["speeds=[0.9,1.0,1.1]", "gain_db=[-6,6]"]
    settings += [f"noise_manifest={noises}", f"rir_manifest={rooms}"]
    return [f"task.augment.{setting}" for setting in settings]


def test_two_corpora_without_weights_are_their_concatenation(halves, new_run):
    whole, parts = new_run(halves), new_run(halves, BOTH)
    whole.train()
    parts.train()
    assert_identical(parts, whole)


@pytest.mark.parametrize("recipe", ["wav2vec2_base", "hubert"])
def test_so_they_are_in_pre_training(recipe, halves, corpus, tmp_path):
    more = [halves, f"task.label_dir={corpus}"] if recipe == "hubert" else [halves]
    whole = PreTraining(tmp_path / "whole", recipe, *more)
    parts = PreTraining(tmp_path / "parts", recipe, *more, BOTH)
    whole.train()
    parts.train()
    assert_identical(parts, whole)


def test_fairseqs_keys_and_weights_decide_what_is_trained_on(halves, new_run):
    keyed = ["+task.multi_corpus_keys='s,b'", "dataset.train_subset='b:big,s:small'"]
    one = new_run(halves, *keyed, "dataset.valid_subset='b:valid,s:small'", "dataset.batch_size=8")
    result = one.train("+task.multi_corpus_sampling_weights='1.0,0'", "optimization.max_update=6")
    assert "corpus 'small': an epoch draws 24 from its 4 utterances" in result.out
    assert {"b:valid", "s:small"} <= {row["split"] for row in one.metrics()}
    # Every batch is the four utterances of the small corpus.
    alone = new_run(halves, "dataset.train_subset=small", "dataset.batch_size=8")
    alone.train("optimization.max_update=1")
    batches = {(row["bsz"], row["ntokens"]) for row in one.metrics("train_inner")}
    assert batches == {(4, alone.metrics("train_inner")[0]["ntokens"])}


def test_repeats_stay_apart_when_an_epoch_is_batched_anew(halves, new_run):
    one = new_run(halves, BOTH, "task.multi_corpus_sampling_weights=[0,1]", QUIET)
    one.train("dataset.batch_size=4", "optimization.max_update=1")
    assert "batched anew" in one.train("dataset.batch_size=3", "optimization.max_update=2").text
    one.train("dataset.batch_size=24", "optimization.max_update=5")
    assert max(row["bsz"] for row in one.metrics("train_inner")) == 4


def test_a_temperature_evens_the_corpora_out(halves, new_run):
    text = new_run(halves, BOTH, "task.multi_corpus_temperature=100", QUIET).train().out
    big, small = map(int, re.findall(r"an epoch draws (\d+)", text))
    assert big + small == 24 and abs(big - small) <= 6


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task.multi_corpus_sampling_weights=[1,2,3]"], "2 corpora but 3 weights"),
        (["task.multi_corpus_sampling_weights=[1,x]"], "'x' is not a corpus's weight"),
        (["task.multi_corpus_sampling_weights=[0,0]"], "every corpus has the weight 0"),
        (["task.multi_corpus_keys=a", "task.multi_corpus_sampling_weights=1"], "KEY:big"),
        (["dataset.train_subset=[big,lost]"], "no manifest for the subset 'lost'"),
        (["task.augment.snr_db=[20,5]"], "is not a range"),
        (["task.augment.noise_prob=0.9"], "there are no noises"),
        (["task.augment.noise_manifest=/"], "name its train.tsv"),
        (["task.augment.rir_manifest=lost.tsv"], "lost.tsv"),
    ],
)
def test_what_is_refused(overrides, message, halves, new_run):
    assert message in new_run(halves, BOTH).train(*overrides, status=2).err


def test_frame_labels_allow_no_other_speed(augmented, tmp_path):
    hubert = PreTraining(tmp_path / "run", "hubert")
    assert "no longer match" in hubert.train(*augmented, status=2).err
    hubert.train(*augmented[1:])
    assert len(hubert.losses()) == 6


def test_each_kind_changes_training_and_none_changes_validation(augmented, new_run):
    def losses(*overrides):
        one = new_run("optimization.max_update=3", "optimization.lr=0", *overrides)
        one.train()
        return one.losses(), one.metrics("valid")[-1]["loss"]

    plain = losses()
    for override in augmented:
        training, validation = losses(override)
        assert (training != plain[0], validation) == (True, plain[1]), override


def test_slowed_audio_stays_within_max_tokens(new_run):
    def sizes(*overrides):
        one = new_run("dataset.batch_size=null", "dataset.required_batch_size_multiple=1", QUIET)
        one.train("optimization.max_update=0", "optimization.max_epoch=1", *overrides)
        return sorted(row["bsz"] for row in one.metrics("train_inner"))

    slowed = sizes("dataset.max_tokens=200000", "task.augment.speeds=[0.5]")
    assert slowed == sizes("dataset.max_tokens=100000") != sizes("dataset.max_tokens=200000")


def test_resuming_and_ranks_stay_exact(halves, augmented, new_run, starting_weights):
    recipe = [halves, BOTH, "task.multi_corpus_sampling_weights=[1,1]", *augmented, QUIET]
    recipe += [*NO_DROPOUT, "optimization.max_update=10"]
    straight, resumed = (new_run(*recipe, "optimization.update_freq=2") for _ in range(2))
    straight.train()
    resumed.train("optimization.max_update=3", "dataset.num_workers=4")
    resumed.train()
    assert resumed.losses() == straight.losses()
    assert all(weight.equal(resumed.weights()[name]) for name, weight in straight.weights().items())
    ranks = new_run(*recipe, f"{WORLD}=2")
    ranks.train()
    assert_same_to_rounding(ranks, straight, starting_weights)
