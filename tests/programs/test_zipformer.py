"""Training a Zipformer with icefall's flags, and its checkpoints."""

import json
import shutil

import pytest
import torch
from comparing import assert_identical
from running import CORPUS, ROOT, WORLD, Run, load_checkpoint, mebibytes, read_metrics, run
from zipformer_runs import (
    CAUSAL,
    ICEFALL,
    PIECES,
    IcefallRun,
    ZipformerRun,
    load_icefall,
    recorded,
    tiny_flags,
)

SMALL = (
    "--world-size 2 --num-epochs 40 --use-fp16 1 --causal 1 --exp-dir exp "
    "--manifest-dir data/fbank "
    "--bpe-model data/lang_bpe_500/bpe.model --max-duration 200 --base-lr 0.04 --enable-musan 0 "
    "--num-encoder-layers 2,2,2,2,2,2 --feedforward-dim 512,768,768,768,768,768 "
    "--encoder-dim 192,256,256,256,256,256 --encoder-unmasked-dim 192,192,192,192,192,192"
)


def test_icefalls_command_for_the_small_streaming_model_trains(tmp_path):
    (tmp_path / "data/lang_bpe_500").mkdir(parents=True)
    shutil.copy(PIECES, tmp_path / "data/lang_bpe_500")
    for link in ("fbank", "data/fbank"):
        (tmp_path / link).symlink_to(ICEFALL / "fbank")
    more = ("--max-update", 1, "--no-save")
    out = run("train", "--arch", "zipformer", *SMALL.split(), *more, cwd=tmp_path).out
    # The published count is for 500 tokens. Each has four rows of weights and three biases.
    assert f"{23_627_887 - (500 - 36) * (3 * 512 + 256 + 3):,}" in out
    assert "on 2 ranks" in out
    kept = sum(
        cut.get("kept", False)
        for name, cut in recorded("fbank/expected").items()
        if name.startswith("train")
    )
    assert f"subset 'train': {kept} cuts" in out
    assert read_metrics(tmp_path / "exp", "valid")[0]["wer"] > 0
    assert list((tmp_path / "exp/tensorboard").rglob("events*"))


def test_it_learns_its_training_set_and_exports_it(tmp_path):
    """The set is too large to memorise. A model that memorises emits several tokens a frame, which
    the search cannot follow."""
    sample = ROOT / "sample"
    ours = ZipformerRun(
        tmp_path,
        f"task.data={sample}",
        "model.encoder_dim=32",
        "model.encoder_unmasked_dim=32",
        "model.joiner_dim=32",
        "model.decoder_dim=32",
    )
    ours.train(
        *(
            "optimization.max_update=450",
            "optimization.max_epoch=0",
            "dataset.batch_size=8",
        ),
        *(
            "task.enable_musan=false",
            "task.enable_spec_aug=false",
            "model.regularisers=none",
            "criterion.warm_step=50",
            "model.causal=false",
        ),
        *(
            "lr_scheduler.warmup_updates=20",
            "lr_scheduler.lr_epochs=4",
            "checkpoint.save_interval=1000",
            "dataset.validate_interval=1000",
        ),
    )
    trained, exported, tokens = (
        ours.checkpoints / "checkpoint_last.pt",
        tmp_path / "epoch-99.pt",
        tmp_path / "tokens.txt",
    )
    scored = ("--data", sample, "--subset", "train", "--json")
    score = json.loads(run("eval", trained, *scored).out)
    assert score["cer"] < 25
    assert json.loads(run("eval", trained, *scored, "--decoder", "ctc").out)["cer"] < 5

    assert (
        "--causal=False"
        in run("checkpoint", "export", trained, "--format", "icefall", "--out", exported).err
    )
    run("checkpoint", "export", trained, "--format", "tokens", "--out", tokens)
    assert tokens.read_text() == (ICEFALL / "lang/tokens.txt").read_text()
    assert json.loads(run("eval", exported, *scored).out) == score


def test_an_export_has_exactly_the_tensors_that_icefall_loads(tmp_path):
    run("checkpoint", "export", CAUSAL, "--format", "icefall", "--out", tmp_path / "out.pt")
    ours, theirs = load_checkpoint(tmp_path / "out.pt"), load_icefall(CAUSAL)
    assert list(ours["model"]) == list(theirs["model"])
    assert all(
        weight.equal(theirs["model"][name].float()) for name, weight in ours["model"].items()
    )
    for flag in ("encoder_dim", "num_heads", "causal", "pos_dim"):
        assert ours[flag] == theirs[flag]
    for flag in ("chunk_size", "left_context_frames"):
        assert int(ours[flag]) == max(map(int, theirs[flag].split(",")))


def test_info_describes_icefalls_checkpoint():
    facts = json.loads(run("checkpoint", "info", "--json", ICEFALL / "exp/epoch-3.pt").out)
    assert [
        facts[key] for key in ("format", "model", "supported", "updates", "epoch", "outputs")
    ] == ["icefall", "zipformer", True, 9, 3, 36]


def test_fine_tuning_takes_the_stored_shape_and_redraws_heads_for_other_tokens(tmp_path):
    import sentencepiece

    words = (CORPUS / "train.wrd").read_text().splitlines()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words), model_prefix=tmp_path / "other", vocab_size=30, minloglevel=2
    )
    flags = {
        "manifest-dir": CORPUS,
        "bpe-model": tmp_path / "other.model",
        "finetune-from-model": CAUSAL,
    }
    ours = IcefallRun(tmp_path / "exp", {**flags, "max-update": 1, "base-lr": 0, "use-ctc": 0})
    assert "has other tokens, so these start at random: decoder, joiner" in ours.train().out
    theirs = load_icefall(CAUSAL)["model"]
    assert all(
        weight.equal(theirs[name].float())
        for name, weight in ours.weights().items()
        if name.startswith("encoder")
    )
    assert not any(name.startswith("ctc") for name in ours.weights())
    assert ours.checkpoint()["fairtrain"]["dictionaries"]["target"][:3] == [
        "<blk>",
        "<sos/eos>",
        "<unk>",
    ]


def test_a_model_with_only_a_ctc_head_trains_and_decodes(tmp_path):
    ours = IcefallRun(tmp_path, tiny_flags(use_transducer=0, use_ctc=1))
    ours.train()
    assert all(
        row["loss"] == row["ctc_loss"] and "pruned_loss" not in row for row in ours.updates()
    )
    out = run(
        "eval",
        tmp_path / "checkpoint_last.pt",
        "--data",
        "fbank",
        "--subset",
        "dev-clean",
        "--json",
        cwd=ICEFALL,
    ).out
    assert json.loads(out)["utterances"] == 5


def test_start_batch_goes_back_to_that_save(tmp_path):
    flags = tiny_flags(num_epochs=2, save_every_n=2, enable_musan=1, enable_spec_aug=1, shuffle=1)
    straight, again = (IcefallRun(tmp_path / name, flags) for name in ("straight", "again"))
    straight.train()
    again.train("--max-update", 5)
    assert "@ 2 updates" in again.train("--start-batch", 2).out
    assert_identical(again, straight)


def test_a_command_with_start_batch_resumes_after_that_save_is_pruned(tmp_path):
    ours = IcefallRun(tmp_path, tiny_flags(num_epochs=3, save_every_n=2, keep_last_k=1))
    ours.train("--max-update", 3)
    ours.train("--start-batch", 2, "--max-update", 6)
    assert not list(tmp_path.glob("checkpoint_*_2.pt"))
    assert "@ 6 updates" in ours.train("--start-batch", 2, "--max-update", 7).out


def test_a_new_run_in_icefalls_folder_is_refused(tmp_path):
    shutil.copy(ICEFALL / "exp/epoch-3.pt", tmp_path)
    assert "add --start-epoch 4" in IcefallRun(tmp_path, tiny_flags()).train(status=2).err


def test_other_tokens_of_the_same_number_cannot_carry_a_run_on(tmp_path):
    shutil.copy(ICEFALL / "exp/epoch-3.pt", tmp_path)
    tokens = [line.split()[0] for line in (ICEFALL / "lang/tokens.txt").read_text().splitlines()]
    tokens[5], tokens[6] = tokens[6], tokens[5]
    (tmp_path / "tokens.txt").write_text("".join(f"{t} {i}\n" for i, t in enumerate(tokens)))
    refusal = IcefallRun(tmp_path, tiny_flags(num_epochs=4)).train("--start-epoch", 4, status=2)
    assert "gives 36 others" in refusal.err


def test_a_save_of_icefalls_within_an_epoch_begins_that_epoch_again(tmp_path):
    shutil.copy(ICEFALL / "exp/epoch-3.pt", tmp_path / "checkpoint-9.pt")
    out = IcefallRun(tmp_path, tiny_flags(num_epochs=3)).train("--start-batch", 9).out
    assert "the epoch begins again" in out and "(epoch 3 @ 9 updates)" in out


def test_any_family_can_use_scaled_adam_eden_and_the_running_average(tmp_path):
    icefalls = [
        "~optimizer",
        "~lr_scheduler",
        "optimizer._name=scaled_adam",
        "lr_scheduler._name=eden",
        "optimization.average_period=1",
    ]
    icefalls += [
        "checkpoint.save_interval_updates=1",
        "optimization.lr=0.05",
        "dataset.disable_validation=true",
    ]
    straight, resumed = (
        Run(tmp_path / name, *icefalls, f"{WORLD}=2", "distributed_training.zero_sharding=os")
        for name in "ab"
    )
    straight.train("optimization.max_update=3")
    for updates in (2, 3):
        resumed.train(f"optimization.max_update={updates}")
    assert_identical(resumed, straight)
    run(
        "checkpoint",
        "average",
        resumed.checkpoints,
        "--iter",
        3,
        "--avg",
        2,
        "--out",
        tmp_path / "mean.pt",
    )
    last = [resumed.weights(f"checkpoint_1_{update}.pt") for update in (2, 3)]
    assert any(not last[0][name].equal(last[1][name]) for name in last[0])
    for name, weight in load_checkpoint(tmp_path / "mean.pt")["model"].items():
        torch.testing.assert_close(weight, (last[0][name] + last[1][name]) / 2)


@pytest.mark.parametrize(
    "more", [[], ["model.checkpoint_activations=true"], ["model.causal=false"]]
)
def test_the_memory_plan_is_near_the_peak(more, tmp_path):
    wide = [
        "model.encoder_dim=64",
        "model.feedforward_dim=192",
        "model.front_end_channels=[8,16,32]",
        "model.num_encoder_layers=2",
    ]
    out = (
        ZipformerRun(tmp_path, *wide, *more)
        .train("dataset.batch_size=24", "task.num_buckets=1", "optimization.max_update=3")
        .out
    )
    assert mebibytes(out, "on this rank:") == pytest.approx(mebibytes(out, "in all"), rel=0.15)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--use-attention-decoder", 1], "fairtrain lacks this part of icefall's recipe"),
        (["--use-cr-ctc", "True"], "--use-cr-ctc True"),
        (
            ["--encoder-dim", "8,8"],
            "model.encoder_dim has 2 values, and model.downsampling_factor gives 1",
        ),
        (["--cnn-module-kernel", 4], "has no middle"),
        (["--causal", 1, "--chunk-size", "16,7"], "give multiples of 2, or -1"),
        (["--use-transducer", 0], "the model would have no output"),
        (["--start-epoch", 7], "has no checkpoint of epoch 6"),
        (["--bpe-model", "lang/none.model"], "there is no SentencePiece model here"),
        (["--train-subset", "train-other-500"], "librispeech_cuts_dev-clean.jsonl.gz"),
        (["--enable-musan", 1, "--noise-subset", "none"], "--enable-musan 0"),
        (["--max-duration", 0.5], "have more seconds than dataset.max_duration allows, 0.5"),
        (["--finetune-from-model", CAUSAL], "the model's shape cannot change"),
    ],
)
def test_a_bad_flag_is_explained(flags, message, tmp_path):
    assert message in IcefallRun(tmp_path, tiny_flags()).train(*flags, status=2).err
