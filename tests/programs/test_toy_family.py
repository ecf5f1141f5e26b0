"""The family in tests/toy uses the parts of the trainer that the speech models do not."""

import pytest
from running import Toy, run


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("toy"), "model.dropout=0", "model.layerdrop=0")
    settings = ["task.sentences=1600", "task.longest=3", "dataset.batch_size=16", "model.layers=1"]
    toy.train(*settings, "optimization.max_update=400", "common.log_interval=50")
    return toy


def test_it_learns_to_generate_and_is_ranked_by_its_own_metric(learnt):
    """Generating sees no reference, so a decoder that looked ahead in training would fail here."""
    best = max(row["accuracy"] for row in learnt.metrics("valid"))
    assert best > 0.95
    assert learnt.checkpoint("checkpoint_best.pt")["fairtrain"]["progress"]["best_saved"] == best
    assert learnt.metrics("train_inner")[-1]["tokens_per_second"] > 0


def test_ties_buffers_and_frozen_weights_are_saved_and_have_no_optimizer_state(learnt):
    weights = learnt.weights()
    assert weights["output_projection.weight"].equal(weights["embedding.weight"])
    assert weights["encoder.running_mean"].abs().sum() > 0
    state = learnt.checkpoint()["fairtrain"]["optimizer"]["state"]
    assert weights.keys() - state.keys() == {
        "output_projection.weight",
        "encoder.running_mean",
        "positions",
    }
    assert state["embedding.weight"].keys() == {"step", "velocity", "mean_square"}


def test_a_program_without_the_family_names_the_type(learnt):
    error = run("transcribe", learnt.checkpoints / "checkpoint_last.pt", "a.wav", status=2).err
    assert "fairtrain does not support the model type 'reverser'" in error


def test_a_format_of_another_family_is_refused(learnt, tmp_path):
    model = learnt.checkpoints / "checkpoint_last.pt"
    arguments = ["export", model, "--format", "fairseq", "--out", tmp_path / "model.pt"]
    assert (
        "their formats are: safetensors"
        in run("checkpoint", *arguments, *learnt.plugin_flags, status=2).err
    )
