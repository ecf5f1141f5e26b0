"""fairseq-train's command line."""

import re
import shlex

import pytest
import yaml
from running import CORPUS, MODELS, read_metrics, run

COMPONENTS = "--task audio_finetuning --arch wav2vec_ctc --criterion ctc"


def composed(flags):
    return yaml.safe_load(run("train", *shlex.split(flags), "--cfg", "job").out)


def test_flags_set_the_options_of_their_names():
    config = composed(
        "/data/a,b --max-tokens 3500 --fp16 --update-freq 16 --lr-scheduler inverse_sqrt "
        "--adam-betas '(0.9, 0.98)' --ddp-backend no_c10d --reset-optimizer --optimizer adam "
        "--distributed-init-method tcp://localhost:16344 --lr=1e-3,2e-3 --keep-last-epochs -1 "
        "--max-sentences 4 --valid-subset dev,test --warmup_updates 10 -a wav2vec_ctc "
        "--encoder-layers 2 --save-dir '/out/${a}' --seed 3 common.seed=4 --local_rank=0"
    )
    assert config == {
        "task": {"data": "/data/a,b"},
        "dataset": {"max_tokens": 3500, "batch_size": 4, "valid_subset": "dev,test"},
        "common": {"fp16": True, "seed": 4},
        "optimization": {"update_freq": [16], "lr": [1e-3, 2e-3]},
        "lr_scheduler": {"_name": "inverse_sqrt", "warmup_updates": 10},
        "optimizer": {"_name": "adam", "adam_betas": [0.9, 0.98]},
        "model": {"_name": "wav2vec_ctc", "w2v_args": {"model": {"encoder_layers": 2}}},
        "distributed_training": {
            "ddp_backend": "no_c10d",
            "distributed_init_method": "tcp://localhost:16344",
        },
        "checkpoint": {"reset_optimizer": True, "keep_last_epochs": -1, "save_dir": r"/out/\${a}"},
    }


@pytest.mark.parametrize(
    ("flags", "key", "value"),
    [
        ("--min-lr 1e-9", "optimization.stop_min_lr", 1e-9),
        ("--min-lr 1e-9 --lr-scheduler cosine", "lr_scheduler.min_lr", 1e-9),
        ("--dist_avg gossip --ddp-backend no_c10d", "distributed_training.ddp_backend", "gossip"),
        ("--ddp-backend c10d --dist_avg allreduce", "distributed_training.ddp_backend", "c10d"),
        ("--require-same-masks", "model.require_same_masks", False),
        ("--fp16=false", "common.fp16", False),
    ],
)
def test_fairseqs_peculiar_spellings(flags, key, value):
    group, name = key.split(".")
    assert composed(flags)[group][name] == value


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "data --task language_modeling --arch transformer_lm --add-bos-token",
            "no task 'language_modeling'.*audio_finetuning.*no model 'transformer_lm'.*wav2vec_ctc",
        ),
        ("data --optimizer nag --momentum 0.9", "no optimizer 'nag'.*one of: adam"),
        ("data --max-tokens 3500", "--task, to one of.*--arch, to one of.*--criterion, to one of"),
        ("data --max-token 3500", "did you mean '--max-tokens'"),
        ("data --max-tokens --fp16", "--max-tokens needs a value"),
        ("data --dist_avg ring", "one of: allreduce, gossip"),
        (f"data {COMPONENTS} --max-tokens many", "must be an integer.*at: --max-tokens many"),
        (f"data {COMPONENTS} --use-bmuf", "would change the result\n  at: --use-bmuf"),
        (f"data {COMPONENTS} --hold-steps 5", "belongs to lr_scheduler._name=tri_stage"),
    ],
)
def test_mistakes(flags, message, tmp_path):
    errors = run("train", *shlex.split(flags), status=2, cwd=tmp_path).err
    assert re.search(message, errors, re.DOTALL), errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("flags", "folder"), [("", "checkpoints"), ("--save-dir a/b", "a/b")])
def test_outputs_are_relative_to_where_the_command_was_typed(flags, folder, tmp_path):
    flags += f" {COMPONENTS} --labels ltr --batch-size 3 --lr 1e-4 --max-update 2 --cpu"
    flags += " --log-interval 1 --log-file run.log --user-dir mine --disable-validation"
    model = MODELS / "wav2vec_ctc_base.pt"
    result = run("train", CORPUS, "--w2v-path", model, *shlex.split(flags), cwd=tmp_path)

    assert [row["lr"] for row in read_metrics(tmp_path / folder, "train_inner")] == [1e-4, 1e-4]
    assert (tmp_path / folder / "checkpoint_last.pt").is_file()
    assert (tmp_path / folder / ".hydra/config.yaml").is_file()
    assert {file.name for file in tmp_path.iterdir()} == {folder.split("/")[0], "run.log"}
    assert "(--user-dir mine) has no effect" in result.out
