"""optimization.merge_batches: several microbatches in one pass make the same update.

Every random choice stays on: masks, each kind of dropout, and layer drop.
"""

import json

import pytest
from comparing import assert_identical, assert_same_to_rounding, differ_in_some_bit
from running import MODELS, WORLD
from test_memory import limit, mebibytes

MERGED, SEPARATE = "optimization.merge_batches=true", "optimization.merge_batches=false"
FOUR = ["optimization.update_freq=4", "optimization.max_update=4"]
LARGE = f"model.w2v_path={MODELS / 'wav2vec_ctc_large.pt'}"


def compare(make_run):
    start, merged, separate = (make_run(name) for name in ("start", "merged", "separate"))
    start.train("optimization.max_update=1", "optimization.lr=0")
    assert "batches into one pass" in merged.train(MERGED).out
    assert "batches into one pass" not in separate.train(SEPARATE).out
    assert_same_to_rounding(merged, separate, start.weights())
    assert differ_in_some_bit(merged, separate), "nothing was merged"


@pytest.mark.parametrize(
    "settings",
    [
        ["common.fairseq_padding=true"],
        ["common.kernels=fused"],
        [LARGE],
        [LARGE, "common.kernels=fused"],
        [LARGE, "common.kernels=fused", "model.checkpoint_activations=true"],
        ["model._name=wav2vec_ctc3"],
        [f"{WORLD}=2", "distributed_training.ddp_backend=c10d"],
    ],
    ids=lambda settings: ",".join(setting.split("/")[-1] for setting in settings),
)
def test_fine_tuning_merged_equals_separate(settings, new_run):
    compare(lambda _: new_run(*FOUR, *settings))


def passes_of(run):
    events = json.loads((run.folder / "trace.json").read_text())["traceEvents"]
    return sum(event.get("name") == "aten::_ctc_loss_backward" for event in events)


def test_a_pass_takes_as_many_batches_as_fit(new_run, starting_weights):
    settings = ["optimization.update_freq=8", "optimization.max_update=3", "common.profile=true"]
    auto, roomy, tight = (new_run(*settings) for _ in range(3))
    alone = mebibytes(auto.train().out, "in all")
    roomy.train(MERGED)
    text = tight.train(MERGED, limit(2.5 * alone)).out
    assert (passes_of(auto), passes_of(roomy)) == (24, 3)
    assert 3 < passes_of(tight) < 24
    assert "memory ran out" not in text
    assert_same_to_rounding(tight, auto, starting_weights)


def test_a_merged_pass_that_runs_out_is_made_again_in_smaller_ones(new_run, corpus):
    """CTC's tables grow with the transcript, and these are far denser than the estimate assumes."""
    rows = (corpus / "train.tsv").read_text().splitlines()[1:]
    pairs = [int(row.split("\t")[1]) // 90 for row in rows]
    (corpus / "train.ltr").write_text("".join("E S " * count + "\n" for count in pairs))
    shape = {"conv_feature_layers": "'[(8,40,40)]'", "encoder_layers": 2, "encoder_embed_dim": 16}
    shape |= {"encoder_ffn_embed_dim": 16, "encoder_attention_heads": 2, "conv_pos": 4}
    options = [
        *(f"model.w2v_args.model.{key}={value}" for key, value in shape.items()),
        *("model.w2v_path=null", "model.freeze_finetune_updates=0", "model.attention_dropout=0"),
        *(f"task.data={corpus}", "optimization.update_freq=8", "optimization.max_update=2"),
    ]
    start, separate, tight = (new_run(*options) for _ in range(3))
    start.train("optimization.max_update=1", "optimization.lr=0")
    alone = mebibytes(separate.train().out, "in all")
    assert "update 1 is made again" in tight.train(MERGED, limit(5 * alone)).out
    assert_same_to_rounding(tight, separate, start.weights())


def test_a_merged_run_resumes_to_the_bit(new_run):
    straight, resumed = new_run(*FOUR, MERGED), new_run(*FOUR, MERGED)
    straight.train()
    resumed.train("optimization.max_update=2")
    resumed.train()
    assert_identical(resumed, straight)
