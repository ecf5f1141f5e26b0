"""What every model family must do. A family gets these tests by naming a tiny recipe in RECIPES."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
import safetensors.torch
import torch
from clip_corpus import ClipRun
from comparing import assert_identical, assert_same_to_rounding, differ_in_some_bit
from running import (
    NO_DROPOUT,
    WORLD,
    ClassifierRun,
    LoraRun,
    PreTraining,
    Run,
    Seq2SeqRun,
    Toy,
    load_checkpoint,
    mebibytes,
    run,
)
from text_reference import TextRun
from tiny_transformers import VARIANTS, save_model
from trajectories import load_fairseq
from zipformer_runs import ZipformerRun


@dataclass
class Recipe:
    """A run of about eight batches an epoch, with every random choice switched on."""

    make_run: Callable[..., Run]  # From a folder and overrides.
    no_dropout: list[str]
    large_batches: list[str]  # So large that activations take most of the memory.
    exports: list[str] = field(default_factory=list)
    constants: int = 0  # How many tensors of zeros an export may add.
    merges: bool = True  # Whether the model takes several batches in one pass.
    no_layer_drop: list[str] = field(default_factory=list)  # Needed if layers have buffers.


def pre_training(name, *more_dropouts, overrides=()):
    dropouts = ["dropout", "attention_dropout", *more_dropouts]
    random = [f"model.{key}=0.2" for key in [*dropouts, "encoder_layerdrop"]]
    steady = ["lr_scheduler.total_num_update=9", "dataset.validate_interval=1", *overrides]
    return Recipe(
        lambda folder, *more: PreTraining(folder, name, *random, *steady, *more),
        no_dropout=[f"model.{key}=0" for key in dropouts],
        large_batches=["dataset.batch_size=24"],
        exports=["huggingface"],
    )


def text(name, *more_dropouts, constants=0):
    dropouts = ["dropout", "attention_dropout", "activation_dropout", *more_dropouts]
    return Recipe(
        lambda folder, *more: TextRun(folder, name, *more),
        no_dropout=[f"model.{key}=0" for key in dropouts],
        large_batches=["dataset.batch_size=300"],
        exports=["huggingface", "fairseq"],
        constants=constants,
    )


def clips(name):
    return Recipe(
        lambda folder, *more: ClipRun(folder, name, *more),
        no_dropout=["chance=0"],
        large_batches=["dataset.batch_size=24"],
        exports=["fairseq"],
    )


def variant(name):
    def make_run(folder, *more):
        model = folder.parent / "model"
        if not model.exists():
            save_model(model, **VARIANTS[name])
        return Run(folder, f"model.w2v_path={model}", *more)

    constants = 3 if name.startswith("conformer") else 0
    return Recipe(
        make_run,
        NO_DROPOUT,
        ["dataset.batch_size=24"],
        ["huggingface"],
        constants,
        no_layer_drop=["model.layerdrop=0"],
    )


RECIPES = {
    **{name: variant(name) for name in VARIANTS},
    "lora": Recipe(LoraRun, NO_DROPOUT, ["dataset.batch_size=24"], ["huggingface", "fairseq"]),
    "wav2vec_classifier": Recipe(
        ClassifierRun, NO_DROPOUT, ["dataset.batch_size=24"], ["huggingface"]
    ),
    "classifier_of_all_layers": Recipe(
        lambda folder, *more: ClassifierRun(folder, "model.use_weighted_layer_sum=true", *more),
        NO_DROPOUT,
        ["dataset.batch_size=24"],
        ["huggingface"],
    ),
    **{name: clips(name) for name in ("av_hubert", "av_hubert_seq2seq", "av_hubert_ctc")},
    "wav2vec_seq2seq": Recipe(
        lambda folder, *more: Seq2SeqRun(folder, *more),
        no_dropout=[*NO_DROPOUT, "model.decoder_dropout=0"],
        large_batches=["dataset.batch_size=24"],
        exports=["fairseq"],
    ),
    "transformer": text("transformer"),
    "bart": text("bart"),
    "roberta": text("roberta", constants=1),
    "roberta_classifier": text("classifier", "pooler_dropout", constants=1),
    "wav2vec_ctc": Recipe(Run, NO_DROPOUT, ["dataset.batch_size=24"], ["huggingface", "fairseq"]),
    "wav2vec2": pre_training(
        "wav2vec2_base", "dropout_features", overrides=["model.cross_sample_negatives=3"]
    ),
    "hubert": pre_training("hubert"),
    "zipformer": Recipe(
        ZipformerRun,
        ["model.regularisers=none"],
        ["dataset.batch_size=24", "task.num_buckets=1"],
        ["icefall"],
        merges=False,
    ),
    "toy": Recipe(
        Toy, ["model.dropout=0"], ["dataset.batch_size=64", "task.longest=40"], ["safetensors"]
    ),
}
TWO_BATCHES = "optimization.update_freq=2"


class Family:
    """A recipe, its starting weights, and a plain run to compare others with."""

    def __init__(self, recipe, folder):
        self.recipe, self.folder, self.numbers = recipe, folder, itertools.count()
        start = self.trained("optimization.max_update=1", "optimization.lr=0")
        self.start_file, self.start = start.checkpoints / "checkpoint_last.pt", start.weights()
        self.plain = self.trained(TWO_BATCHES)
        self.plain_file = self.plain.checkpoints / "checkpoint_last.pt"

    def new_run(self, *overrides):
        return self.recipe.make_run(self.folder / str(next(self.numbers)), *overrides)

    def trained(self, *overrides):
        new = self.new_run(*overrides)
        new.train()
        return new

    def tool(self, *arguments):
        return run("checkpoint", *arguments, *self.plain.plugin_flags).out


@pytest.fixture(scope="module", params=RECIPES)
def family(request, tmp_path_factory):
    return Family(RECIPES[request.param], tmp_path_factory.mktemp(request.param))


def test_a_resumed_run_is_the_same_run(family):
    straight, resumed = (family.new_run("dataset.disable_validation=true") for _ in range(2))
    straight.train("optimization.max_update=9")
    for updates in (4, 9):
        resumed.train(f"optimization.max_update={updates}")
    assert_identical(resumed, straight)


def test_two_ranks_that_recompute_equal_one_that_accumulates(family):
    two = family.trained(f"{WORLD}=2", "model.checkpoint_activations=true")
    assert_same_to_rounding(two, family.plain, family.start)


def test_a_sharded_optimizer_is_saved_whole(family):
    moved = family.new_run()
    sharded = (f"{WORLD}=2", "distributed_training.zero_sharding=os")
    halfway = ("optimization.max_update=3", "dataset.disable_validation=true")
    moved.train(*sharded, *halfway)
    moved.train(TWO_BATCHES)
    assert moved.losses() == pytest.approx(family.plain.losses(), rel=1e-4)


def test_merged_batches_equal_separate_ones(family):
    merged = family.new_run(TWO_BATCHES, "optimization.merge_batches=true")
    assert ("batches into one pass" in merged.train().out) == family.recipe.merges
    assert_same_to_rounding(merged, family.plain, family.start)
    assert differ_in_some_bit(merged, family.plain) == family.recipe.merges


def test_short_memory_changes_no_update(family):
    """A batch is split, or recomputed if its utterances depend on each other."""
    settings = [
        *family.recipe.no_dropout,
        *family.recipe.large_batches,
        "optimization.max_update=3",
    ]
    roomy, tight = family.new_run(*settings), family.new_run(*settings)
    planned = mebibytes(roomy.train().out, "in all")
    text = tight.train(f"common.memory_limit_gb={0.8 * planned / 1024:.6f}").out
    assert "to fit in memory" in text
    assert_same_to_rounding(tight, roomy, family.start)


def test_16_bits_follow_fp32(family):
    full = family.trained(*family.recipe.no_dropout)
    for option, bits in [("fp16", 11), ("bf16", 8)]:
        settings = [f"common.{option}=true", "common.half_on_cpu=true", "common.fp16_init_scale=1"]
        half = family.trained(*family.recipe.no_dropout, *settings)
        assert half.losses() != full.losses()
        # Twenty roundings: about one for each layer that a number passes.
        assert half.losses() == pytest.approx(full.losses(), rel=20 * 2**-bits)
        assert all(
            weight.dtype == torch.float32
            for weight in half.weights().values()
            if weight.is_floating_point()
        )


def test_a_saved_model_loads_with_the_same_weights(family):
    assert json.loads(family.tool("info", "--json", family.plain_file))["supported"]
    again = family.trained(
        f"checkpoint.finetune_from_model={family.plain_file}",
        *("optimization.max_update=1", "optimization.lr=0", *family.recipe.no_layer_drop),
    )
    # One more update moves the buffers, and with no learning rate nothing else.
    before, after = family.plain.weights(), again.weights()
    assert [name for name in before if not before[name].equal(after[name])] == [
        name for name in before if "running_" in name or "num_batches_tracked" in name
    ]


def test_an_average_is_the_mean_and_loads(family, tmp_path):
    out = tmp_path / "mean.pt"
    family.tool("average", family.start_file, family.plain_file, "--out", out)
    mean, trained = load_checkpoint(out)["model"], family.plain.weights()
    assert mean.keys() == trained.keys()
    for name, weight in mean.items():
        first = family.start[name]
        expected = (first + trained[name]) / 2 if first.is_floating_point() else first
        torch.testing.assert_close(weight, expected)
    assert json.loads(family.tool("info", "--json", out))["supported"]


def exported_tensors(path):
    if path.is_dir():
        path /= "model.safetensors"
    if path.suffix in (".fairseq", ".icefall"):
        return load_fairseq(path)["model"].values()
    return safetensors.torch.load_file(path).values()


def test_each_export_holds_the_trained_weights(family, tmp_path):
    trained = family.plain.weights().values()
    assert family.recipe.exports
    for kind in family.recipe.exports:
        out = tmp_path / f"model.{kind}"
        family.tool("export", family.plain_file, "--format", kind, "--out", out)
        tensors = list(exported_tensors(out))
        assert len(tensors) > len(trained) / 2
        added = [tensor for tensor in tensors if not any(map(tensor.equal, trained))]
        assert len(added) <= family.recipe.constants and not any(map(torch.any, added))
