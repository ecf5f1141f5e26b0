"""Freezing, rates for parts of a model, and LoRA."""

import json

import peft
import pytest
import torch
import transformers
from clip_corpus import ClipRun
from running import CORPUS, NO_DROPOUT, WORLD, LoraRun, PreTraining, Run, mebibytes, run
from text_reference import TextRun
from tiny_transformers import (
    VARIANTS,
    assert_agree,
    inputs_for,
    our_features,
    save_model,
    their_logits,
)
from zipformer_runs import ZipformerRun

AT_ONCE = ("model.freeze_finetune_updates=0", "model.layerdrop=0")
ENCODER, HEAD = "w2v_encoder.w2v_model.", "w2v_encoder.proj."


def changed(training, start):
    return {name for name, weight in training.weights().items() if not weight.equal(start[name])}


@pytest.mark.parametrize(
    ("option", "trains"),
    [
        (
            "freeze=[feature_extractor,'fc?']",
            lambda name: not ("extractor" in name or ".fc" in name),
        ),
        (
            "train_only=[layers.1]",
            lambda name: "encoder.layers.1." in name or name.startswith(HEAD),
        ),
        ("freeze_layers=2", lambda name: "encoder.layers.2." in name or name.startswith(HEAD)),
        ("freeze_layers=3", lambda name: name.startswith(HEAD)),
    ],
)
def test_just_the_chosen_weights_train_and_have_state(option, trains, new_run, starting_weights):
    training = new_run(*AT_ONCE, f"optimization.{option}")
    log = training.train().out
    expected = set(filter(trains, starting_weights))
    assert changed(training, starting_weights) == expected
    assert set(training.checkpoint()["fairtrain"]["optimizer"]["state"]) == expected
    assert f"plan: {sum(starting_weights[name].numel() for name in expected):,} of" in log


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["freeze=[layer.1]"], "no weight has 'layer.1' in its name"),
        (["freeze=[q_proj]"], "are one tensor"),
        (["freeze_layers=4"], "the model has 3"),
        (["freeze=['*']"], "no weight is left"),
        (["freeze=[proj]"], "freeze_finetune_updates=0"),
        (["freeze_layers=1", "train_only=[pos_conv]"], "other options freeze all of it"),
        (["lora_rank=2", "lora_targets=[pos_conv]"], "no linear layer"),
    ],
)
def test_a_choice_that_does_not_suit_the_model_is_refused(options, message, new_run):
    assert message in new_run().train(*(f"optimization.{one}" for one in options), status=2).err


def first_steps(training, start):
    training.train(*AT_ONCE, "optimization.max_update=1", "lr_scheduler.warmup_init_lr=0.01")
    return {name: weight - start[name] for name, weight in training.weights().items()}


def test_each_depth_has_its_share_of_the_rate(new_run, starting_weights):
    plain = first_steps(new_run(), starting_weights)
    scaled = new_run("optimization.head_lr_scale=3", "optimization.lr_layer_decay=0.5")
    for name, step in first_steps(scaled, starting_weights).items():
        share = {**{f"encoder.layers.{i}.": 0.5 ** (3 - i) for i in range(3)}, HEAD: 3}
        factor = next((share[part] for part in share if part in name), 0.5**4)
        assert plain[name].any()
        torch.testing.assert_close(step, factor * plain[name], atol=1e-6, rtol=0)


def test_named_weights_do_not_decay(new_run, starting_weights):
    without, decayed, mixed = (
        first_steps(new_run(f"optimizer.weight_decay={decay}", *more), starting_weights)
        for decay, *more in [(0,), (5,), (5, "optimization.no_weight_decay=[bias,'*norm']")]
    )
    for name, step in mixed.items():
        assert step.equal((without if name.endswith("bias") or "norm." in name else decayed)[name])
    assert not without[HEAD + "weight"].equal(decayed[HEAD + "weight"])


def test_frozen_layers_keep_no_activations(new_run, tmp_path):
    folder = save_model(tmp_path / "model", num_hidden_layers=12, intermediate_size=512)

    def peak(*options):
        settings = [
            f"model.w2v_path={folder}",
            "dataset.batch_size=24",
            "optimization.max_update=1",
        ]
        log = new_run(*AT_ONCE, *settings, "model.feature_grad_mult=0", *options).train().out
        return mebibytes(log, "on this rank:"), mebibytes(log, "in all")

    whole, (top, planned) = peak()[0], peak("optimization.freeze_layers=10")
    assert top < whole / 2 and planned < whole / 2


@pytest.mark.parametrize("variant", [None, "conformer_relative", "w2v_bert_with_length_adapter"])
def test_peft_loads_the_adapter_and_transformers_the_merged_model(variant, tmp_path):
    base = save_model(tmp_path / "base", normalize=False, **VARIANTS.get(variant, {}))
    training = LoraRun(tmp_path / "run", f"model.w2v_path={base}", "optimization.lr=0.02")
    training.train()
    trained = training.checkpoints / "checkpoint_last.pt"
    ours = our_features(trained, tmp_path)
    for kind in ("peft", "huggingface"):
        run("checkpoint", "export", trained, "--format", kind, "--out", tmp_path / kind)
    assert_agree(ours, their_logits(tmp_path / "huggingface"))
    model = transformers.AutoModelForCTC.from_pretrained(base)
    adapted = peft.PeftModel.from_pretrained(model, tmp_path / "peft")
    assert_agree(ours, their_logits(tmp_path / "peft", adapted))
    for name, weight in adapted.named_parameters():
        if "lora_B" in name:
            weight.data.zero_()
    assert (ours - their_logits(tmp_path / "peft", adapted)).abs().max() > 0.01


@pytest.mark.parametrize("kernels", ["reference", "fused"])
def test_the_factors_gradients_are_pefts(kernels, corpus, tmp_path):
    """Without momentum, Adam's mean is the last gradient."""
    for ending, header in (("tsv", 1), ("ltr", 0)):
        lines = (CORPUS / f"valid.{ending}").read_text().splitlines()
        (corpus / f"train.{ending}").write_text("\n".join(lines[: header + 1]) + "\n")
    base = save_model(tmp_path / "base", normalize=False)
    training = LoraRun(
        tmp_path / "run",
        *(f"model.w2v_path={base}", f"task.data={corpus}", "model.apply_mask=false"),
        *("optimization.lora_targets=[q_proj,v_proj,fc1,fc2]", "optimization.lr=0.02"),
        *("optimization.clip_norm=0", "optimizer.adam_betas=[0,0.9]", *AT_ONCE, *NO_DROPOUT),
        *(f"common.kernels={kernels}", "common.kernels_on_cpu=true"),
    )
    training.train("optimization.max_update=3")
    last = training.checkpoints / "checkpoint_last.pt"
    run("checkpoint", "export", last, "--format", "peft", "--out", tmp_path / "peft")
    training.train("optimization.max_update=4")
    state = training.checkpoint()["fairtrain"]["optimizer"]["state"]

    model = transformers.AutoModelForCTC.from_pretrained(base, ctc_loss_reduction="mean")
    adapted = peft.PeftModel.from_pretrained(model, tmp_path / "peft", is_trainable=True).eval()
    tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(tmp_path / "peft")
    labels = tokenizer.convert_tokens_to_ids((corpus / "train.ltr").read_text().split())
    adapted(**inputs_for(base), labels=torch.tensor([labels])).loss.backward()
    factors = {name: weight for name, weight in adapted.named_parameters() if "lora_" in name}
    assert len(factors) == 16 == len(state) - 2
    for name, weight in factors.items():
        name = name.replace("base_model.model.wav2vec2.", ENCODER).replace(".default", "")
        name = name.replace("attention", "self_attn").replace("feed_forward.output_dense", "fc2")
        ours = state[name.replace("feed_forward.intermediate_dense", "fc1")]["exp_avg"]
        torch.testing.assert_close(ours, weight.grad, atol=1e-4 * weight.grad.abs().max(), rtol=0)


@pytest.mark.parametrize(
    "make_run",
    [
        ZipformerRun,
        lambda folder, *more: TextRun(folder, "bart", *more),
        lambda folder, *more: TextRun(folder, "classifier", *more),
        lambda folder, *more: ClipRun(folder, "av_hubert_seq2seq", *more),
    ],
    ids=["zipformer", "bart", "roberta", "av_hubert"],
)
def test_every_family_takes_lora_and_resumes_it_exactly(make_run, tmp_path):
    lora = ("optimization.lora_rank=2", "dataset.disable_validation=true")
    straight, resumed = (make_run(tmp_path / name, *lora) for name in "ab")
    straight.train("optimization.max_update=5", "model.checkpoint_activations=true")
    resumed.train("optimization.max_update=2", "model.checkpoint_activations=true")
    early = resumed.weights()
    resumed.train("optimization.max_update=5", "model.checkpoint_activations=true")
    assert not changed(resumed, straight.weights())
    updated = [name.removesuffix("lora_B.weight") for name in early if "lora_B" in name]
    moved = changed(resumed, early)
    assert len(updated) >= 6 and not any(name + "weight" in moved for name in updated)
    assert sum(name + "lora_B.weight" in moved for name in updated) > len(updated) * 0.9
    facts = run("checkpoint", "info", "--json", resumed.checkpoints / "checkpoint_last.pt").out
    assert json.loads(facts)["supported"]


@pytest.mark.parametrize(
    "option", ["lora_rank=3", "lora_rank=0", "lora_alpha=1", "train_only=[bias]"]
)
def test_a_run_cannot_resume_with_another_lora(option, tmp_path):
    training = LoraRun(tmp_path)
    training.train("optimization.max_update=1")
    assert "another LoRA" in training.train(f"optimization.{option}", status=2).err


def test_a_run_without_lora_cannot_resume_with_it(new_run):
    training = new_run()
    training.train("optimization.max_update=1")
    assert "another LoRA" in training.train("optimization.lora_rank=2", status=2).err


def test_a_pass_may_meet_no_weight_that_trains(new_run, starting_weights):
    rare = (
        "optimization.freeze=[proj]",
        "optimization.train_only=[layers.1]",
        "model.layerdrop=0.6",
    )
    rare += ("model.freeze_finetune_updates=0",)
    one, two = new_run(*rare, "optimization.update_freq=2"), new_run(*rare, f"{WORLD}=2")
    one.train()
    two.train()
    assert changed(one, starting_weights)
    assert two.losses() == pytest.approx(one.losses(), rel=1e-4)


@pytest.mark.parametrize(("kind", "name"), [("Hubert", "wav2vec_ctc"), ("Wav2Vec2", "hubert_ctc")])
def test_peft_fits_the_base_whichever_model_name_trained_it(kind, name, tmp_path):
    base = save_model(tmp_path / "base", kind, normalize=False)
    training = LoraRun(tmp_path / "run", f"model.w2v_path={base}", f"model._name={name}", *AT_ONCE)
    for updates in (1, 2):
        training.train(f"optimization.max_update={updates}", "optimization.lr=0.02")
    trained = training.checkpoints / "checkpoint_last.pt"
    run("checkpoint", "export", trained, "--format", "peft", "--out", tmp_path / "peft")
    model = transformers.AutoModelForCTC.from_pretrained(base)
    adapted = peft.PeftModel.from_pretrained(model, tmp_path / "peft")
    assert_agree(our_features(trained, tmp_path), their_logits(tmp_path / "peft", adapted))


def test_peft_is_refused_if_more_than_lora_trained(tmp_path):
    for training in (
        Run(tmp_path / "a"),
        LoraRun(tmp_path / "b", "optimization.train_only=[bias]"),
    ):
        training.train("optimization.max_update=1")
        export = ("export", training.checkpoints / "checkpoint_last.pt", "--format", "peft")
        assert "LoRA" in run("checkpoint", *export, "--out", tmp_path / "out", status=2).err


@pytest.mark.parametrize(
    ("recipe", "kind"), [("bart", "Seq2SeqLM"), ("classifier", "SequenceClassification")]
)
def test_peft_merges_a_text_models_adapter_as_we_do(recipe, kind, tmp_path):
    models = {}
    for name, rate in (("base", 0), ("merged", 0.05)):
        training = TextRun(tmp_path / name, recipe, "optimization.lora_rank=2")
        training.train(f"optimization.lr={rate}")
        export = ("export", training.checkpoints / "checkpoint_last.pt", "--format")
        run("checkpoint", *export, "huggingface", "--out", tmp_path / f"{name}.hf")
        auto = getattr(transformers, f"AutoModelFor{kind}")
        models[name] = auto.from_pretrained(tmp_path / f"{name}.hf")
    run("checkpoint", *export, "peft", "--out", tmp_path / "peft")
    expected = models["merged"].state_dict()
    assert sum(not w.equal(expected[n]) for n, w in models["base"].state_dict().items()) >= 6
    theirs = peft.PeftModel.from_pretrained(models["base"], tmp_path / "peft").merge_and_unload()
    torch.testing.assert_close(theirs.state_dict(), expected)


@pytest.mark.parametrize("recipe", ["wav2vec2_base", "hubert"])
def test_pre_trainings_output_layers_train_beside_lora(recipe, tmp_path):
    lora = ("optimization.lora_rank=2", "optimization.max_update=2")
    still, moved = (
        PreTraining(tmp_path / str(rate), recipe, *lora, f"optimization.lr={rate}")
        for rate in (0, 0.01)
    )
    still.train()
    moved.train()
    trained = {name.split(".")[0] for name in changed(moved, still.weights()) if "lora" not in name}
    own = {"quantizer", "project_q"} if recipe == "wav2vec2_base" else {"label_embs_concat"}
    assert trained == {"final_proj", *own}
