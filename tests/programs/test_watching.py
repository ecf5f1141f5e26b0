"""What a run shows of itself: TensorBoard's files, examples, and the warning about blanks."""

import re
import shutil

import pytest
import torch
from dictating import write_subset
from running import CORPUS
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

BOARD = "+common.tensorboard_logdir=board"


def read_events(folder):
    return EventAccumulator(str(folder), tensor_size_guidance={"scalars": 0, "text": 0}).Reload()


def assert_board_has_the_metrics(run):
    splits = {row["split"] for row in run.metrics()}
    assert {folder.name for folder in (run.folder / "board").iterdir()} == splits
    for split in splits:
        events, rows = read_events(run.folder / "board" / split), run.metrics(split)
        tags = {key for row in rows for key in row} - {"split", "num_updates", "epoch"}
        assert set(events.PluginTagToContent("scalars")) == tags
        for tag in tags:
            shown = [(one.step, one.tensor_proto.float_val[0]) for one in events.Tensors(tag)]
            # An event holds single precision.
            assert shown == [
                (row["num_updates"], pytest.approx(row[tag], rel=1e-6))
                for row in rows
                if tag in row
            ]


def test_tensorboard_shows_every_number_once_even_if_updates_are_made_again(new_run):
    run = new_run(BOARD, "+checkpoint.save_interval_updates=3", "optimization.max_update=9")
    run.train()
    assert {row["split"] for row in run.metrics()} == {"train_inner", "train", "valid"}
    assert_board_has_the_metrics(run)

    # As if the run had died just before a later save.
    (early,) = run.checkpoints.glob("checkpoint_*_3.pt")
    content = early.read_bytes()
    for file in run.checkpoints.glob("*.pt"):
        file.unlink()
    (run.checkpoints / "checkpoint_last.pt").write_bytes(content)
    assert "@ 3 updates" in run.train("optimization.lr=0.002").out
    assert_board_has_the_metrics(run)


def test_validation_shows_examples_and_the_share_of_blanks(dictated, new_run, tmp_path):
    pairs = [("A CUT", "A CAT"), ("DOGS", "A DOG"), ("GO", "GO"), ("NO", "SO")]
    write_subset(tmp_path, "dev", pairs)
    shutil.copy(CORPUS / "dict.ltr.txt", tmp_path)
    run = new_run(BOARD, f"task.data={tmp_path}", f"model.w2v_path={dictated}", "optimization.lr=0")
    subsets = ("+dataset.train_subset=dev", "+dataset.valid_subset=dev")
    result = run.train("optimization.max_update=1", *subsets)

    shown = re.findall(r"dev: REF: (.*)\n.*dev: HYP: (.*)\n", result.out)
    assert len(set(shown)) == 3
    assert {(heard, said) for said, heard in shown} < set(pairs)
    events = read_events(run.folder / "board/dev")
    assert list(events.PluginTagToContent("text")) == ["examples"]
    text = events.Tensors("examples")[0].tensor_proto.string_val[0].decode()
    assert re.findall(r"REF: (.*)\n *HYP: (.*)\n", text) == shown

    # 13 frames have a symbol and 13 a blank, and each utterance ends in 12 more blanks.
    assert run.metrics("dev")[0]["blank_percent"] == pytest.approx(100 * 61 / 74)
    assert "dev: blank_percent 82.4\n" in result.out


@pytest.mark.parametrize(
    ("blank_bias", "override", "warned"),
    [
        (100, "model.freeze_finetune_updates=500", True),
        (-100, "model.freeze_finetune_updates=500", False),
        (100, "model.freeze_finetune_updates=1500", False),
        (100, "lr_scheduler.warmup_updates=1500", False),
    ],
)
def test_blanks_are_warned_of_only_long_after_the_start(blank_bias, override, warned, new_run):
    run = new_run(override)
    run.train("optimization.max_update=1")
    checkpoint = run.checkpoint()
    checkpoint["model"]["w2v_encoder.proj.bias"][0] = blank_bias
    checkpoint["fairtrain"]["progress"]["updates"] = 2000
    for file in run.checkpoints.glob("*.pt"):
        file.unlink()
    torch.save(checkpoint, run.checkpoints / "checkpoint_last.pt")

    result = run.train("optimization.max_update=2001")
    assert run.metrics("valid")[-1]["blank_percent"] == (100 if blank_bias > 0 else 0)
    assert ("almost nothing but blanks" in result.text) == warned
    assert ("optimization.lr is too high" in result.text) == warned
