"""Recipes and job scripts written for other versions of fairseq."""

import pytest
from comparing import assert_identical
from running import HALF


def test_keys_of_other_versions_are_silent_at_their_defaults(new_run):
    keys = ["criterion.wer_sil_weight=0", "task.rebuild_batches=true", "task.subsample=1.0"]
    keys += ["model.layer_decay=1", "model.adp_num=-1", "optimization.min_lr=-1"]
    keys += ["distributed_training.distributed_wrapper=DDP", "task.autoregressive=false"]
    for task in ("audio_finetuning", "audio_pretraining"):
        result = new_run(f"task._name={task}").train(*(f"+{key}" for key in keys))
        assert "no effect" not in result.text
    notice = new_run().train("+optimization.debug_param_names=true").text
    assert "debug_param_names=true" in notice and "no effect" in notice


@pytest.mark.parametrize("key", ["criterion.wer_sil_weight=1", "task.subsample=0.5"])
def test_one_that_would_change_the_result_is_refused(key, new_run):
    assert f"lacks fairseq's {key}" in new_run().train(f"+{key}", status=2).err


@pytest.mark.parametrize("key", ["amp", "memory_efficient_fp16"])
def test_other_kinds_of_fp16_run_as_ours(key, new_run):
    ours, theirs = new_run(*HALF), new_run(f"common.{key}=true", "common.half_on_cpu=true")
    ours.train()
    assert f"common.{key} runs as common.fp16" in theirs.train().text
    assert_identical(theirs, ours)


@pytest.mark.parametrize("in_full", [True, False])
def test_a_script_may_name_its_own_last_checkpoint(in_full, new_run):
    straight, script = (new_run("dataset.disable_validation=true") for _ in range(2))
    straight.train()
    folder = script.checkpoints if in_full else "checkpoints"
    for updates in (3, 6):
        script.train(
            f"checkpoint.restore_file={folder}/checkpoint_last.pt",
            f"optimization.max_update={updates}",
        )
    assert script.losses() == straight.losses()
    elsewhere = new_run("checkpoint.restore_file=elsewhere/checkpoint_last.pt")
    assert "does not exist" in elsewhere.train(status=2).err
