"""Hydra's language, and what fairtrain-train makes of a config before it trains."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from running import BIN, CORPUS, MODELS, ROOT, Run, read_metrics, run

RECIPES = ROOT / "configs/finetune"
TINY = ("--config-dir", Path(__file__).parent, "--config-name", "tiny")
INPUTS = (f"task.data={CORPUS}", f"model.w2v_path={MODELS / 'wav2vec_ctc_base.pt'}")
ONE_UPDATE = ("optimization.max_update=1", "dataset.disable_validation=true")


def saved_config(folder):
    return yaml.safe_load((folder / ".hydra/config.yaml").read_text())


def validate(folder, name, *overrides, cwd):
    """Runs a recipe as far as its first look at the data, which comes after every check."""
    result = run(
        "train",
        *("--config-dir", folder, "--config-name", name),
        *("task.data=/no/such/data", "model.w2v_path=none.pt", "common.cpu=true"),
        *("distributed_training.distributed_world_size=1", *overrides),
        status=2,
        cwd=cwd,
    )
    assert "checkpoints and metrics go to" in result.out, result.text
    assert "/no/such/data" in result.err
    return result


def test_the_cases_recorded_from_hydra():
    check = [sys.executable, ROOT / "tests/fixtures/hydra/check.py", BIN / "fairtrain-config"]
    done = subprocess.run(check, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr


def test_what_is_accepted(tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [tiny]\nmy_seed: 7\ncommon:\n  seed: ${my_seed}")
    result = run(
        "train",
        *("-cp", tmp_path, "-cd", Path(__file__).parent, "-cn=mine", *INPUTS, *ONE_UPDATE),
        *("dataset.curriculum=1", "+optimization.max_epoch=2"),
        *("optimization.update_freq=2", "optimization.lr=3e-5", "dataset.max_tokens=1e6"),
        *("optimizer.adam_betas=(0.9,0.97)", "common.tpu=false", "common.user_dir=~/x"),
        "checkpoint.reset_lr_scheduler=true",
        f"hydra.run.dir={tmp_path}/자료#2;a=b",
    )
    config = saved_config(tmp_path / "자료#2;a=b")
    assert config["common"]["seed"] == 7
    assert (config["dataset"]["curriculum"], config["optimization"]["max_epoch"]) == (1, 2)
    assert (config["optimization"]["update_freq"], config["optimization"]["lr"]) == ([2], [3e-5])
    assert config["dataset"]["max_tokens"] == 1_000_000
    assert config["optimizer"]["adam_betas"] == [0.9, 0.97]
    assert re.search(r"common.user_dir=~/x .*has no effect", result.out)
    assert re.search(r"reset_lr_scheduler=true .*has no effect", result.out)
    assert "tpu" not in result.text


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "+optimization.max_update=5",
            r"already 6 .*tiny.yaml:\d+.* optimization.max_update=5 .* \+\+optimization.max_update",
        ),
        ("optimization.max_updat=5", r"fix: did you mean 'optimization.max_update'\?\n$"),
        ("+optimization.max_updat=5", r"fix: did you mean 'optimization.max_update'\?\n$"),
        (
            "+override.distributed_training.distributed_world_size=8",
            "would do nothing.*write distributed_training.distributed_world_size=8",
        ),
        ("optimization.use_bmuf=true", "lacks fairseq's optimization.use_bmuf=true"),
        ("distributed_training.distributed_backend=tcp", "one of: nccl, gloo"),
        ("+unused=1", "unknown option 'unused'"),
        ("task=denoising", "no task 'denoising'.*one of: audio_finetuning"),
        ("model.mask_prob=0.5,0.65", "add --multirun"),
        ("--resolve", "add --cfg job"),
    ],
)
def test_what_is_refused(override, message, new_run):
    refused = new_run(override)
    assert re.search(message, refused.train(status=2).err, re.DOTALL)
    assert not refused.folder.exists()


def test_all_problems_come_at_once_with_their_places():
    overrides = ("dataset.batch_size=many", "model.dropout=2", "common.sed=1")
    errors = run("train", *TINY, *overrides, status=2).err
    for key in ("task.data", "model.w2v_path"):
        assert re.search(rf"'{key}' needs a value\n  at: .*tiny.yaml:\d+", errors)
    for override in overrides:
        assert f"at: {override}\n" in errors


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "limit of 100000",
        ),
        ("defaults: [bad]", "cycle"),
        ("defaults: [tiny]\ncommon: {seed: '${a}'}\na: ${b}\nb: ${a}", "cycle"),
        ("a: " + "[" * 101 + "]" * 101, "limit of 100 "),
        ("a: " + "x" * (16 << 20), "limit of 16 MB"),
        (
            "hydra: {mode: MULTIRUN, sweeper: {params: {a: range(101), b: range(100)}}}",
            "limit of 10000 jobs",
        ),
    ],
    ids=["aliases", "includes", "interpolations", "nesting", "size", "jobs"],
)
def test_limits_are_named(text, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(text)
    folders = ("-cp", tmp_path, "-cd", Path(__file__).parent)
    assert message in run("train", *folders, "-cn", "bad", status=2, cwd=tmp_path).err


def test_the_default_run_folder_can_be_named_and_printed(tmp_path):
    arguments = (
        *(*TINY, *INPUTS, *ONE_UPDATE),
        "checkpoint.save_dir=${hydra:runtime.output_dir}/saved",
        "common.log_file=${hydra:runtime.cwd}/${hydra.run.dir}.log",
    )
    shown = yaml.safe_load(run("train", *arguments, "--cfg", "job", cwd=tmp_path).out)
    assert shown["checkpoint"]["save_dir"] == "${hydra:runtime.output_dir}/saved"
    shown = yaml.safe_load(run("train", *arguments, "--cfg", "job", "--resolve", cwd=tmp_path).out)
    assert not list(tmp_path.iterdir())

    run("train", *arguments, cwd=tmp_path)
    [last] = tmp_path.glob("outputs/tiny-????????/saved/checkpoint_last.pt")
    assert shown["checkpoint"]["save_dir"] == str(last.parent)
    assert last.parents[1].with_suffix(".log").is_file()


def test_paths_may_begin_at_home_and_their_spelling_keeps_the_folder(corpus, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/data").symlink_to(corpus)
    (tmp_path / "data").symlink_to(corpus)

    def train(*overrides):
        arguments = ("-cd", Path(__file__).parent, "-cn", "tiny", *INPUTS, *ONE_UPDATE, *overrides)
        environment = os.environ | {"HOME": str(tmp_path / "home")}
        return run("train", *arguments, cwd=tmp_path, env=environment).out

    train("task.data=~/data", "hydra.run.dir=~/run", "checkpoint.save_dir=~/saved")
    assert (tmp_path / "home/run/.hydra").is_dir()
    assert (tmp_path / "home/saved/checkpoint_last.pt").is_file()

    assert "hydra.run.dir" not in train("task.data=data")
    assert "Loaded checkpoint" in train("task.data=./data/")
    [first] = (tmp_path / "outputs").iterdir()
    assert f"add hydra.run.dir=outputs/{first.name}" in train("task.data=data", "common.seed=5")


def test_a_runs_saved_config_runs_again_as_it_is(tmp_path):
    first = Run(tmp_path / "first", "optimization.max_update=2", r"common.log_file='\${a}.log'")
    first.train()
    overrides = yaml.safe_load((first.folder / ".hydra/overrides.yaml").read_text())
    assert overrides == first.arguments()[4:]

    again = tmp_path / "again"
    run("train", "-cd", first.folder / ".hydra", f"hydra.run.dir={again}")
    assert saved_config(again) == saved_config(first.folder)
    assert (again / "${a}.log").is_file()
    losses = [row["loss"] for row in read_metrics(again / "checkpoints", "train_inner")]
    assert losses == first.losses()


@pytest.mark.parametrize("name", sorted(file.stem for file in RECIPES.glob("*.yaml")))
def test_our_recipes_are_valid(name, tmp_path):
    assert "no effect" not in validate(RECIPES, name, cwd=tmp_path).out


def test_fairseqs_wav2vec_recipes_are_valid(fairseq_examples, tmp_path):
    recipes = sorted((fairseq_examples / "wav2vec/config/finetuning").glob("*.yaml"))
    assert recipes
    for recipe in recipes:
        validate(recipe.parent, recipe.stem, cwd=tmp_path)


@pytest.mark.parametrize("part", [None, "+run=submitit_reg", "+ckpt=it1", "+lm=ls_4gram"])
def test_fairseqs_hubert_recipe_is_valid(part, fairseq_examples, tmp_path):
    overrides = ["task.label_dir=/no/such/data", *filter(None, [part])]
    recipes = fairseq_examples / "hubert/config/finetune"
    result = validate(recipes, "base_10h", *overrides, cwd=tmp_path)
    assert ("the job runs locally" in result.out) == (part == "+run=submitit_reg")


def test_a_commands_folder_is_the_same_in_every_release(tmp_path):
    """Another name would start users' unfinished runs afresh."""
    recipe = ["--config-dir", Path(__file__).parent, "--config-name", "tiny"]
    run("train", *recipe, "task.data=/nowhere", "model.w2v_path=model.pt", cwd=tmp_path, status=2)
    assert [folder.name for folder in tmp_path.glob("outputs/*")] == ["tiny-877a8013"]


def test_configs_means_the_bundled_recipes_unless_there_is_such_a_folder(tmp_path):
    words = ("config", "compose", "--config-dir", "configs/finetune", "--config-name", "demo")
    assert json.loads(run(*words, cwd=tmp_path).out)["criterion"]["_name"] == "ctc"
    (tmp_path / "configs/finetune").mkdir(parents=True)
    (tmp_path / "configs/finetune/demo.yaml").write_text("mine: 1")
    assert json.loads(run(*words, cwd=tmp_path).out) == {"mine": 1}
