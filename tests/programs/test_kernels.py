"""common.kernels=fused and common.profile, through the real program."""

import json

import pytest
from comparing import assert_identical, assert_same_to_rounding, differ_in_some_bit
from running import MODELS, NO_DROPOUT, WORLD

FUSED = "common.kernels=fused"
STYLES = {
    "base": [f"model.w2v_path={MODELS / 'wav2vec_ctc_base.pt'}"],
    "large": [f"model.w2v_path={MODELS / 'wav2vec_ctc_large.pt'}"],
}


@pytest.mark.parametrize("style", STYLES)
def test_fused_kernels_follow_the_reference(new_run, style):
    # The two draw different dropout masks.
    settings = [*STYLES[style], *NO_DROPOUT, "model.feature_grad_mult=0"]
    start, reference, fused = new_run(*settings), new_run(*settings), new_run(*settings, FUSED)
    start.train("optimization.max_update=1", "optimization.lr=0")
    reference.train()
    assert "a CPU runs them slowly" in fused.train().text
    assert_same_to_rounding(fused, reference, start.weights())
    assert differ_in_some_bit(fused, reference), "the kernels did not run"


def test_fused_dropout_repeats_when_resumed_and_recomputed(new_run):
    straight, resumed = new_run(FUSED), new_run(FUSED, "model.checkpoint_activations=true")
    straight.train()
    resumed.train("optimization.max_update=3")
    resumed.train()
    assert resumed.losses() == pytest.approx(straight.losses(), rel=1e-5)

    again = new_run(FUSED)
    again.train()
    assert_identical(again, straight)


def test_fused_kernels_do_not_depend_on_the_ranks(new_run, starting_weights):
    alone = new_run(FUSED, "optimization.update_freq=2")
    shared = new_run(FUSED, f"{WORLD}=2", "distributed_training.zero_sharding=os")
    alone.train()
    shared.train()
    assert_same_to_rounding(shared, alone, starting_weights)


@pytest.mark.parametrize(("updates", "traced"), [(3, 3), (12, 10)])
def test_a_profile_holds_the_first_updates(new_run, updates, traced):
    run = new_run("common.profile=true", f"optimization.max_update={updates}")
    assert f"a trace of {traced} updates" in run.train().text
    events = json.loads((run.folder / "trace.json").read_text())["traceEvents"]
    assert sum(event.get("name") == "aten::_ctc_loss_backward" for event in events) == traced
