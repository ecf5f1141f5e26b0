"""A run says what it will take, and fits into what there is."""

import os
import re

import pytest
from comparing import assert_same_to_rounding
from running import NO_DROPOUT, WORLD, mebibytes, read_until

ONE_BATCH = ["dataset.batch_size=24", "optimization.max_update=3", *NO_DROPOUT]
WIDER = [
    "model.w2v_path=null",
    "model.w2v_args.model.conv_feature_layers='[(64,10,5)] + [(64,3,2)] * 4 + [(64,2,2)] * 2'",
    *("model.w2v_args.model.encoder_embed_dim=256", "model.w2v_args.model.encoder_layers=6"),
    "model.w2v_args.model.encoder_ffn_embed_dim=1024",
    *("model.w2v_args.model.encoder_attention_heads=4", "model.w2v_args.model.conv_pos=32"),
    *("model.layerdrop=0", "model.freeze_finetune_updates=1", "optimization.max_update=2"),
    *("dataset.batch_size=24", "dataset.disable_validation=true", "checkpoint.no_save=true"),
]


def limit(mib):
    return f"common.memory_limit_gb={mib / 1024:.6f}"


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["model.feature_grad_mult=0", "model.attention_dropout=0"],
        ["model.feature_grad_mult=0", "model.checkpoint_activations=true"],
        [
            "model.w2v_args.model.extractor_mode=layer_norm",
            "model.w2v_args.model.layer_norm_first=true",
        ],
    ],
)
def test_the_plan_is_within_15_percent_of_the_peak(overrides, new_run):
    text = new_run(*WIDER, *overrides).train().out
    assert mebibytes(text, "in all") == pytest.approx(mebibytes(text, "on this rank:"), rel=0.15)


@pytest.mark.parametrize("padding", ["false", "true"])
def test_a_split_batch_makes_the_same_update(padding, new_run, starting_weights):
    whole, split = (new_run(*ONE_BATCH, f"common.fairseq_padding={padding}") for _ in range(2))
    needed = mebibytes(whole.train().out, "in all")
    text = split.train(limit(needed / 3), "checkpoint.save_interval=0").out
    assert "1 of 1 batches will be split" in text
    assert mebibytes(text, "on this rank:") < needed / 2
    assert_same_to_rounding(split, whole, starting_weights)


@pytest.mark.parametrize("backend", ["c10d", "legacy_ddp"])
def test_ranks_redo_an_update_together_when_one_runs_out(backend, new_run, corpus):
    """CTC's tables grow with the transcript, and these are far denser than the estimate assumes."""
    rows = (corpus / "train.tsv").read_text().splitlines()[1:]
    pairs = [int(row.split("\t")[1]) // 90 for row in rows]
    (corpus / "train.ltr").write_text("".join("E S " * count + "\n" for count in pairs))
    shape = {"conv_feature_layers": "'[(8,40,40)]'", "encoder_layers": 2, "encoder_embed_dim": 16}
    shape |= {"encoder_ffn_embed_dim": 16, "encoder_attention_heads": 2, "conv_pos": 4}
    options = [
        *(f"model.w2v_args.model.{key}={value}" for key, value in shape.items()),
        *("model.w2v_path=null", "model.freeze_finetune_updates=0", *NO_DROPOUT),
        *(f"task.data={corpus}", "dataset.batch_size=16", "optimization.max_update=3"),
        *(f"{WORLD}=2", f"distributed_training.ddp_backend={backend}"),
        "distributed_training.bucket_cap_mb=0",
    ]
    start, roomy, tight = (new_run(*options) for _ in range(3))
    start.train("optimization.max_update=1", "optimization.lr=0")
    planned = mebibytes(roomy.train().out, "in all")
    text = tight.train(limit(planned * 1.2)).out
    assert "memory ran out on 1 of 2 ranks; update 1 is made again" in text
    assert_same_to_rounding(tight, roomy, start.weights())


def test_what_cannot_fit_is_refused_with_remedies_that_are_enough(new_run):
    options = [*WIDER, f"{WORLD}=2", "model.feature_grad_mult=0", "dataset.batch_size=1"]
    needed = mebibytes(new_run(*options).train().out, "in all")
    result = new_run(*options).train(limit(needed - 3), status=2)
    assert "train_inner" not in result.out
    remedies = re.findall(r"[a-z_]+\.[a-z_]+=\w+", result.err.split("any of these is enough:")[1])
    assert [remedy.split("=")[0] for remedy in remedies] == [
        "model.checkpoint_activations",
        "distributed_training.zero_sharding",
        "dataset.max_tokens",
    ]
    for remedy in remedies:
        new_run(*options).train(limit(needed - 3), remedy)


def resident_mebibytes(pid):
    """Of the process and its children."""
    with open(f"/proc/{pid}/status") as file:
        own = int(re.search(r"RssAnon:\s+(\d+)", file.read()).group(1)) / 1024
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        return own + sum(resident_mebibytes(child) for child in file.read().split())


def test_host_memory_stays_flat_over_epochs(new_run):
    """An epoch reads 2 MiB of audio, and its checkpoint is another half."""
    process = new_run("optimization.max_update=0", "dataset.batch_size=12").start()
    try:
        read_until(process, '"epoch": 20,')
        early = resident_mebibytes(process.pid)
        read_until(process, '"epoch": 100,')
        assert resident_mebibytes(process.pid) < early + 20
    finally:
        process.kill()
        process.communicate()


def test_the_ranks_of_a_machine_share_its_memory(new_run):
    text = new_run(f"{WORLD}=4").train("optimization.max_update=1").out
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20
    assert mebibytes(text, "iB of") < physical / 4
