"""fairtrain-train as a user meets it: the demo, the console, and the options of the main job."""

import json
import os
import pty
import re
import subprocess

import pytest
from running import DROPOUTS, MODELS, ROOT, command, run

RECIPES = ROOT / "configs/finetune"


def test_the_demo_learns_to_transcribe_held_out_files(tmp_path):
    result = run("train", "--config-dir", RECIPES, "--config-name", "demo", cwd=tmp_path)
    assert "the encoder has random weights, since model.w2v_path is not set" in result.out
    (model,) = tmp_path.glob("outputs/demo-*/checkpoints/checkpoint_best.pt")
    files = sorted((ROOT / "sample/audio/test").glob("*.flac"))
    said = (ROOT / "sample/test.wrd").read_text().splitlines()
    expected = [f"{file}\t{words}" for file, words in zip(files, said, strict=True)]
    assert len(set(run("transcribe", model, *files).out.splitlines()) & set(expected)) >= 5
    scores = run("eval", model, "--data", ROOT / "sample", "--subset", "test", "--json").out
    assert json.loads(scores)["wer"] <= 25


@pytest.mark.parametrize(
    "program", ["train", "eval", "transcribe", "align", "config", "doctor", "compare"]
)
def test_help_and_version(program):
    assert "Example" in run(program, "--help").out
    assert re.fullmatch(rf"fairtrain-{program} \d+\.\d+\.\d+\n", run(program, "--version").out)


def test_the_default_folder_names_the_experiment(new_run, tmp_path):
    arguments = [a for a in new_run().arguments() if not str(a).startswith("hydra.run.dir")]

    def train(*overrides):
        result = run("train", *arguments, *overrides, cwd=tmp_path)
        return result.out, len(list(tmp_path.glob("outputs/tiny-*/checkpoints/metrics.jsonl")))

    assert train("optimization.max_update=1")[1] == 1
    text, folders = train(
        "common.log_format=simple", "distributed_training.distributed_world_size=2"
    )
    assert ("Loaded checkpoint" in text, folders) == (True, 1)
    assert train("optimization.lr=0.002")[1] == 2


def test_a_terminal_gets_a_bar_with_the_time_left(new_run):
    ours, theirs = pty.openpty()
    arguments = new_run("common.log_format=null", "optimization.max_update=40").arguments()
    with subprocess.Popen(command("train", *arguments), stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError, match="Input/output error"):  # How a terminal ends.
            while True:
                screen += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    assert re.search(rb"update \d+ \[#+\.*\] +\d+%, \d+:\d\d left, loss \d", screen)
    assert b"| valid on 'valid' subset | loss " in screen


def test_log_formats_and_the_log_file(new_run):
    quiet = new_run("common.log_format=none")
    assert "train_inner" not in quiet.train().out
    assert len(quiet.metrics("train_inner")) == 6

    simple = new_run("common.log_format=simple", "common.log_file=logs/copy.log")
    line = r"\[train_inner\]\[INFO\] - epoch 001: +6 / 8 loss=[\d.]+, ntokens="
    assert re.search(line, simple.train().out)
    for name in ("logs/copy.log", "hydra_train.log"):
        assert re.search(line, (simple.folder / name).read_text())


def test_with_validation_disabled_no_validation_file_is_read(new_run, corpus):
    for file in [*corpus.glob("valid.*"), *corpus.glob("audio/valid_*")]:
        file.unlink()
    assert "set dataset.valid_subset to one that exists: train" in (
        new_run(f"task.data={corpus}").train(status=2).err
    )
    training = new_run(f"task.data={corpus}", "dataset.disable_validation=true")
    training.train()
    assert {row["split"] for row in training.metrics()} == {"train_inner"}


def test_each_validation_subset_has_its_lines(new_run):
    both = new_run("dataset.valid_subset='valid,train'", "optimization.max_update=1")
    both.train()
    assert [row["split"] for row in both.metrics()] == ["train_inner", "valid", "train"]
    assert "wer" in both.metrics("train")[0]


@pytest.mark.parametrize(
    "task",
    [
        ["task._name=audio_pretraining"],
        ["task._name=hubert_pretraining", "task.fine_tuning=true", "task.labels=[ltr]"],
    ],
)
def test_every_task_keeps_transcribed_audio_whole(task, new_run):
    plain, other = new_run(), new_run(*task, "task.max_sample_size=8000")
    plain.train()
    assert "they stay whole" in other.train().out
    assert other.results() == plain.results()


def test_each_random_choice_takes_effect(new_run):
    changes = [
        f"model.{name}=0" for name in (*DROPOUTS, "layerdrop", "mask_prob", "mask_channel_prob")
    ]
    changes += [f"model.mask_selection={name}" for name in ("uniform", "poisson")]
    changes += ["model.mask_channel_before=true", "common.seed=2", "common.seed=1"]
    losses = set()
    for change in changes:
        each = new_run(change, "optimization.max_update=3", "dataset.disable_validation=true")
        each.train("checkpoint.no_save=true")
        losses.add(tuple(each.losses()))
    assert len(losses) == len(changes)


def test_a_head_is_carried_over_symbol_by_symbol(new_run, corpus):
    rows = (corpus / "dict.ltr.txt").read_text().splitlines()
    (corpus / "dict.ltr.txt").write_text("\n".join(reversed(rows)))
    plain, reordered = new_run(), new_run(f"task.data={corpus}")
    plain.train()
    assert f"{len(rows) + 4} symbols carried over, 0 dropped, 0 new" in reordered.train().out
    assert reordered.losses() == pytest.approx(plain.losses(), rel=1e-4)


def test_a_fairtrain_checkpoint_serves_as_the_model(new_run, starting_weights):
    first = new_run("optimization.max_update=1", "optimization.lr=0")
    first.train()
    plain, second = new_run(), new_run(f"model.w2v_path={first.checkpoints / 'checkpoint_last.pt'}")
    plain.train()
    second.train()
    assert second.results() == plain.results()

    blank = new_run("model.no_pretrained_weights=true", "optimization.lr=0")
    assert "random weights" in blank.train().out
    assert not any(weight.equal(starting_weights[name]) for name, weight in blank.weights().items())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task.data=/no/such/folder"], "task.data is not a folder"),
        (["model.w2v_path=/no/such/model.pt"], "/no/such/model.pt"),
        ([f"model.w2v_path={RECIPES / 'base.yaml'}"], "base.yaml"),
        (["model._name=lstm"], "wav2vec_ctc, hubert_ctc"),
        (["model.w2v_args.model.encoder_attention_heads=7"], "does not divide encoder_embed_dim"),
        (["model.w2v_args.model.conv_feature_layers=many"], "not a list of (channels, kernel"),
        (["task.labels=null"], "task.labels is not set"),
        (["task.labels=phn"], "dict.phn.txt"),
        (["task.sample_rate=8000"], "the model was trained at 16000"),
        (["dataset.batch_size=null"], "the size of a batch is not set"),
        (["dataset.max_tokens=100"], "raise dataset.max_tokens to"),
        (["dataset.max_tokens_valid=20000"], "skip_invalid_size_inputs_valid_test"),
        (["checkpoint.best_checkpoint_metric=bleu"], "use one of: loss"),
        (["optimizer.adam_betas=[0.9]"], "two numbers below 1"),
        (
            [
                f"checkpoint.finetune_from_model={MODELS / 'hubert.pt'}",
                "checkpoint.reset_meters=true",
            ],
            "goes with neither restore_file nor reset_*",
        ),
    ],
)
def test_bad_input_is_named_before_any_training(overrides, message, new_run):
    result = new_run(*overrides).train(status=2)
    assert message in result.err
    assert "\n  fix: " in result.err
    assert "train_inner" not in result.out


def test_bad_input_is_said_once_whatever_the_ranks(new_run):
    two = new_run("distributed_training.distributed_world_size=2", "task.labels=phn")
    assert two.train(status=2).text.count("dict.phn.txt") == 1
