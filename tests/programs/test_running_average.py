"""Averaging a span of a run from the running averages in the checkpoints at its two ends."""

import shutil

import torch
from running import load_checkpoint, run
from text_reference import TextRun


def three_updates(folder, *overrides):
    """A run of a model with tied embeddings, which saves and averages after every update."""
    saving = ("optimization.average_period=1", "checkpoint.save_interval_updates=1")
    trained = TextRun(folder, "transformer", *saving, "dataset.disable_validation=true")
    trained.train("optimization.max_update=3", *overrides)
    return trained


def average(trained, *flags, **options):
    out = ("--out", trained.folder / "mean.pt", "--overwrite")
    return run("checkpoint", "average", trained.checkpoints, *flags, *out, **options)


def test_tied_weights_get_the_same_average(tmp_path):
    trained = three_updates(tmp_path)
    average(trained, "--iter", 3, "--avg", 2)
    mean = load_checkpoint(tmp_path / "mean.pt")["model"]
    second, third = (trained.weights(f"checkpoint_1_{update}.pt") for update in (2, 3))
    for name, weight in mean.items():
        torch.testing.assert_close(weight, (second[name] + third[name]) / 2)
    assert mean["decoder.output_projection.weight"].equal(mean["encoder.embed_tokens.weight"])


def test_a_checkpoint_of_a_run_with_another_seed_is_refused(tmp_path):
    trained, other = three_updates(tmp_path / "a"), three_updates(tmp_path / "b", "common.seed=2")
    shutil.copy(other.checkpoints / "checkpoint_1_1.pt", trained.checkpoints)
    error = average(trained, "--iter", 3, "--avg", 2, status=2).err
    assert "common.seed is 2 in the first, and 1 in the second" in error
    assert not (trained.folder / "mean.pt").exists()
    average(trained, "--iter", 3, "--avg", 3, "--use-averaged-model", 0)


def test_a_changed_rate_gets_a_warning_and_a_longer_run_does_not(tmp_path):
    trained = three_updates(tmp_path)
    trained.train("optimization.max_update=4")
    trained.train("optimization.max_update=5", "optimization.lr=0.001")
    assert "differ in" not in average(trained, "--iter", 4, "--avg", 2).err
    assert "differ in optimization.lr." in average(trained, "--iter", 5, "--avg", 2).err


def test_an_absurd_span_is_refused(tmp_path):
    error = average(three_updates(tmp_path), "--iter", 3, "--avg", 2**63 - 1, status=2).err
    assert "saves by updates are needed, and there are 3" in error
