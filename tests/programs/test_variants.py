"""MMS, Conformer, w2v-BERT, WavLM, data2vec and HuBERT's variants give their originals' results."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
import transformers
from running import CORPUS, NO_DROPOUT, ROOT, ClassifierRun, PreTraining, Run, run
from tiny_transformers import (
    LARGE_STYLE,
    LETTERS,
    USUAL_VOCABULARY,
    VALID,
    VARIANTS,
    assert_agree,
    inputs_for,
    our_features,
    read_audio,
    save_model,
    their_logits,
)

TINY = {
    **VARIANTS,
    "wavlm_large": VARIANTS["wavlm"] | LARGE_STYLE,
    "w2v_bert_rotary": VARIANTS["w2v_bert"] | {"position_embeddings_type": "rotary"},
    "length_adapter": {"add_adapter": True, "num_adapter_layers": 1},
    "wavlm_with_length_adapter": VARIANTS["wavlm"] | {"add_adapter": True, "adapter_stride": 1},
}
LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
PUBLISHED = {
    "conv_dim": [512] * 7,
    "num_conv_pos_embeddings": 128,
    "num_conv_pos_embedding_groups": 16,
    "num_hidden_layers": 1,
    "spread": 0.01,
    **LARGE,
}
FULL_SIZE = {
    "mms": {**LARGE_STYLE, "hidden_size": 1280, "intermediate_size": 5120, "adapter_attn_dim": 16},
    "wavlm": {"kind": "WavLM", **LARGE_STYLE},
    "data2vec": {"kind": "Data2VecAudio", "num_conv_pos_embeddings": 5},
    "conformer": {"kind": "Wav2Vec2Conformer", **LARGE_STYLE, "hidden_act": "swish"},
    "w2v_bert": {"kind": "Wav2Vec2Bert", "add_adapter": True},
}


@pytest.fixture(scope="module", params=TINY)
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return save_model(folder, normalize=False, **TINY[request.param])


def test_logits_are_transformers(saved, tmp_path):
    for file in VALID[:2]:
        assert_agree(our_features(saved, tmp_path, file=file), their_logits(saved, file=file))


def test_a_fine_tuned_model_exports_with_its_logits(saved, tmp_path):
    training = Run(tmp_path / "run", f"model.w2v_path={saved}", "optimization.lr=0.01")
    training.train()
    trained, exported = training.checkpoints / "checkpoint_last.pt", tmp_path / "exported"
    run("checkpoint", "export", trained, "--format", "huggingface", "--out", exported)
    model, loading = transformers.AutoModelForCTC.from_pretrained(
        exported, output_loading_info=True
    )
    assert type(model) is type(transformers.AutoModelForCTC.from_pretrained(saved))
    assert not loading["unexpected_keys"]
    assert all(name.endswith("inv_freq") for name in loading["missing_keys"])
    assert_agree(our_features(trained, tmp_path), their_logits(exported, model))


def test_the_gradient_is_transformers(saved, corpus, tmp_path):
    """Adam's first mean is a tenth of it."""
    for ending, header in (("tsv", 1), ("ltr", 0)):
        lines = (CORPUS / f"valid.{ending}").read_text().splitlines()
        (corpus / f"train.{ending}").write_text("\n".join(lines[: header + 1]) + "\n")
    still = ["apply_mask=false", "layerdrop=0", "freeze_finetune_updates=0", "feature_grad_mult=1"]
    training = Run(tmp_path / "run", f"model.w2v_path={saved}", f"task.data={corpus}", *NO_DROPOUT)
    training.train(
        *(f"model.{key}" for key in still),
        *("optimization.max_update=1", "optimization.clip_norm=0", "optimization.lr=0"),
    )
    content = training.checkpoint()
    for name, state in content["fairtrain"]["optimizer"]["state"].items():
        content["model"][name] = 10 * state["exp_avg"]
    torch.save(content, tmp_path / "gradient.pt")
    out = tmp_path / "gradient"
    run("checkpoint", "export", tmp_path / "gradient.pt", "--format", "huggingface", "--out", out)
    ours = dict(transformers.AutoModelForCTC.from_pretrained(out).base_model.named_parameters())

    model = transformers.AutoModelForCTC.from_pretrained(saved, ctc_loss_reduction="mean").eval()
    for module in model.modules():
        module.train(isinstance(module, torch.nn.BatchNorm1d))
    labels = [USUAL_VOCABULARY.index(one) for one in (corpus / "train.ltr").read_text().split()]
    model(**inputs_for(saved), labels=torch.tensor([labels])).loss.backward()
    theirs = {n: p.grad for n, p in model.base_model.named_parameters() if p.grad is not None}
    largest = max(gradient.abs().max() for gradient in theirs.values())
    assert len(theirs) > 30
    for name, gradient in theirs.items():
        torch.testing.assert_close(ours[name], gradient, atol=1e-4 * largest, rtol=1e-3, msg=name)


@pytest.mark.parametrize("name", FULL_SIZE)
def test_a_layer_of_the_published_size(name, tmp_path):
    folder = save_model(tmp_path / "model", normalize=False, **(PUBLISHED | FULL_SIZE[name]))
    assert_agree(our_features(folder, tmp_path), their_logits(folder))
    (folder / "model.safetensors").unlink()


def test_fairseqs_own_conformers_and_data2vec(tmp_path):
    torch.save(torch.from_numpy(read_audio(VALID[0])), tmp_path / "waveform.pt")
    script = Path(__file__).with_name("fairseq_variants.py")
    subprocess.run(
        [sys.executable, script, tmp_path],
        check=True,
        env=os.environ | {"PYTHONPATH": str(ROOT / "tools/bench")},
    )
    for name in ("rel_pos", "rope", "data2vec"):
        expected = torch.load(tmp_path / f"{name}.expected.pt")
        assert_agree(our_features(tmp_path / f"{name}.pt", tmp_path, 2), expected)


@pytest.fixture
def mms(tmp_path):
    """A folder with two languages, of which the second has fewer symbols and other weights."""
    folder = save_model(tmp_path / "mms", normalize=False, **VARIANTS["mms"])
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    own = {name: w for name, w in weights.items() if "adapter" in name or "lm_head" in name}
    other = {name: 1.5 * (w[:-3] if "lm_head" in name else w) for name, w in own.items()}
    safetensors.torch.save_file(own, folder / "adapter.eng.safetensors")
    safetensors.torch.save_file(other, folder / "adapter.fra.safetensors")
    symbols = {"eng": USUAL_VOCABULARY, "fra": [one.lower() for one in USUAL_VOCABULARY[:-3]]}
    tables = {code: {one: row for row, one in enumerate(own)} for code, own in symbols.items()}
    (folder / "vocab.json").write_text(json.dumps(tables))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", target_lang="eng").save_pretrained(
        folder
    )
    return folder


def with_language(folder, language):
    model = transformers.AutoModelForCTC.from_pretrained(folder)
    model.load_adapter(language)
    return their_logits(folder, model)


def test_a_language_of_mms_is_chosen_after_a_colon(mms, tmp_path):
    assert_agree(our_features(mms, tmp_path), with_language(mms, "eng"))
    assert_agree(our_features(f"{mms}:fra", tmp_path), with_language(mms, "fra"))
    assert run("transcribe", f"{mms}:fra", VALID[0]).out.split("\t")[1].islower()
    assert (
        "no adapter for the language 'deu'"
        in run("transcribe", f"{mms}:deu", VALID[0], status=2).err
    )


def test_a_new_adapter_trains_alone_and_joins_the_models_languages(mms, tmp_path):
    adapter = ["model.new_adapters=3", "optimization.train_only=[adapter_layer]"]
    training = Run(tmp_path / "run", f"model.w2v_path={mms}", *adapter, "optimization.lr=0.05")
    assert "are replaced by new ones" in training.train("optimization.max_update=4").out
    assert "layers.*.adapter_layer.linear_1: 102" in training.train().out
    trained = training.checkpoints / "checkpoint_last.pt"
    out = mms / "adapter.xyz.safetensors"
    run("checkpoint", "export", trained, "--format", "adapter", "--out", out)
    ours = our_features(trained, tmp_path)
    assert_agree(ours, with_language(mms, "xyz"))
    assert_agree(ours, our_features(f"{mms}:xyz", tmp_path))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(mms / "adapter.xyz.vocab.json", target_lang="xyz")
    assert tokenizer.convert_tokens_to_ids(LETTERS) == list(range(4, 4 + len(LETTERS)))


def test_trained_adapters_outlast_a_reset_of_the_optimizer(mms, tmp_path):
    training = Run(tmp_path / "run", f"model.w2v_path={mms}", "model.new_adapters=3")
    training.train("optimization.lr=0.05")
    restore = f"checkpoint.restore_file={training.checkpoints / 'checkpoint_last.pt'}"
    again = Run(tmp_path / "again", *training.overrides, restore, "checkpoint.reset_optimizer=true")
    again.train("optimization.lr=0", "optimization.max_update=1")
    torch.testing.assert_close(again.weights(), training.weights(), rtol=0, atol=0)


def test_new_adapters_change_nothing_at_first(tmp_path):
    folder = save_model(tmp_path / "model", **LARGE_STYLE)
    still = [f"model.w2v_path={folder}", "optimization.max_update=1", "optimization.lr=0"]
    runs = [Run(tmp_path / str(n), *still, f"model.new_adapters={n}") for n in (0, 4)]
    for training in runs:
        training.train()
    plain, adapted = (training.metrics("valid")[0]["loss"] for training in runs)
    assert adapted == pytest.approx(plain, rel=1e-6)
    assert len(runs[1].weights()) == len(runs[0].weights()) + 12
    out = folder / "adapter.xyz.safetensors"
    run("checkpoint", "export", runs[1].folder, "--format", "adapter", "--out", out)
    assert our_features(f"{folder}:xyz", tmp_path).equal(our_features(runs[1].folder, tmp_path))


def test_mms_in_fairseqs_layout(mms, tmp_path):
    """There each adapter's tensor has a first dimension of one, and a language is a checkpoint."""
    training = Run(tmp_path / "run", f"model.w2v_path={mms}", "optimization.max_update=1")
    training.train()
    ours, theirs = training.checkpoint(), {}
    names = {"linear_1.weight": "W_a", "linear_1.bias": "b_a", "norm.weight": "ln_W"}
    names |= {"linear_2.weight": "W_b", "linear_2.bias": "b_b", "norm.bias": "ln_b"}
    for name, weight in ours["model"].items():
        layer, _, part = name.partition(".adapter_layer.")
        theirs[f"{layer}.adapter_layer.{names[part]}" if part else name] = (
            weight[None] if part else weight
        )
    own = {n: w for n, w in theirs.items() if "adapter" in n or n.startswith("w2v_encoder.proj")}
    symbols = {"target_dictionary": {"symbols": ours["fairtrain"]["dictionaries"]["target"]}}
    content = {
        "cfg": ours["fairtrain"]["config"],
        "model": theirs | {name: torch.zeros_like(weight) for name, weight in own.items()},
        "adapter": {"xyz": {"model": own, "task_state": symbols}},
    }
    torch.save(content, tmp_path / "mms.pt")
    expected = our_features(training.checkpoints / "checkpoint_last.pt", tmp_path)
    assert our_features(f"{tmp_path / 'mms.pt'}:xyz", tmp_path).equal(expected)


@pytest.mark.parametrize(
    "mix",
    [
        "pos_enc_type=gated_buckets pos_conv_depth=2",
        "layer_type=conformer attn_type=espnet pos_enc_type=relative_key layer_norm_first=true",
    ],
)
def test_a_mix_of_variants_that_transformers_lacks_is_not_exported(mix, new_run, tmp_path):
    shape = [*mix.split(), "encoder_layers=1", "conv_pos=8"]
    shape += ["encoder_embed_dim=16", "encoder_ffn_embed_dim=8", "encoder_attention_heads=2"]
    shape += ["conv_feature_layers='[(8,320,320)]'"]
    training = new_run("model.w2v_path=null", *(f"model.w2v_args.model.{key}" for key in shape))
    training.train("optimization.max_update=1")
    export = ("export", training.checkpoints / "checkpoint_last.pt", "--out", tmp_path / "out")
    assert "has no model" in run("checkpoint", *export, "--format", "huggingface", status=2).err
    assert "only plain" in run("checkpoint", *export, "--format", "fairseq", status=2).err


def test_a_conformers_additional_layers_are_loaded(tmp_path):
    folder = save_model(tmp_path / "model", normalize=False, **VARIANTS["conformer_relative"])
    training = Run(tmp_path / "run", f"model.w2v_path={folder}", "model._name=wav2vec_ctc3")
    training.train("optimization.max_update=1")
    assert "wav2vec_ctc3" in run("checkpoint", "info", training.folder).out
    assert "@ 1 updates" in training.train("optimization.max_update=2").out


def test_filter_banks_ignore_fairseq_padding(tmp_path):
    folder = save_model(tmp_path / "model", normalize=False, **VARIANTS["w2v_bert"])
    options = (f"model.w2v_path={folder}", "model._name=hubert_ctc", "optimization.max_update=2")
    plain, padded = (
        Run(tmp_path / on, *options, f"common.fairseq_padding={on}") for on in ("false", "true")
    )
    plain.train()
    padded.train()
    assert padded.losses() == plain.losses()


@pytest.mark.parametrize("variant", ["data2vec", "conformer_relative", "w2v_bert"])
def test_a_length_adapter_lowers_the_rate_of_the_logits_alone(variant, tmp_path):
    shape = {"num_adapter_layers": 2, "adapter_kernel_size": 5, "adapter_stride": 2}
    shape |= VARIANTS[variant]
    folder = save_model(tmp_path / "model", normalize=False, add_adapter=True, **shape)
    model = transformers.AutoModelForCTC.from_pretrained(folder).eval()
    with torch.no_grad():
        theirs = model(**inputs_for(folder), output_hidden_states=True)
    assert_agree(our_features(folder, tmp_path), theirs.logits[0])
    assert_agree(our_features(folder, tmp_path, 1), theirs.hidden_states[1][0])

    soundfile.write(long := tmp_path / "long.wav", np.tile(read_audio(VALID[0]), 9), 16000)
    windowed = our_features(folder, tmp_path, "logits", "--window-seconds=3", file=long)
    assert windowed.shape == their_logits(folder, file=long).shape
    words = json.loads(run("transcribe", folder, long, "--format=json").out)["words"]
    assert 0.8 < words[-1]["end"] / soundfile.info(long).duration <= 1


def test_no_word_ends_after_the_recording(tmp_path):
    """Three layers make one frame of 160 ms of this recording of 50 ms."""
    folder = save_model(tmp_path / "model", add_adapter=True)
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights["lm_head.bias"][USUAL_VOCABULARY.index("A")] = 100
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    soundfile.write(short := tmp_path / "short.wav", read_audio(VALID[0])[:800], 16000)
    (word,) = json.loads(run("transcribe", folder, short, "--format=json").out)["words"]
    assert (word["start"], word["end"]) == (0, 0.05)


def test_a_window_without_a_frame_is_refused(tmp_path):
    folder = save_model(
        tmp_path / "model", add_adapter=True, num_adapter_layers=4, adapter_kernel_size=7
    )
    soundfile.write(long := tmp_path / "long.wav", np.tile(read_audio(VALID[0]), 9), 16000)
    assert "raise --window" in run("transcribe", folder, long, "--window-seconds=1", status=2).err


def test_a_length_adapter_is_refused_where_it_has_no_place(tmp_path):
    start = f"model.w2v_path={save_model(tmp_path / 'model', add_adapter=True)}"
    assert "a classifier cannot" in ClassifierRun(tmp_path / "a", start).train(status=2).err
    pre_training = PreTraining(tmp_path / "b", "wav2vec2_base", "model.length_adapter_layers=1")
    assert "pre-training cannot" in pre_training.train(status=2).err
    without = Run(tmp_path / "c", start, "model.w2v_args.model.length_adapter_layers=0")
    assert "shape cannot change" in without.train(status=2).err


def test_layers_after_a_length_adapter_are_not_exported_as_the_encoders(tmp_path):
    folder = save_model(tmp_path / "model", add_adapter=True, num_adapter_layers=1)
    training = Run(tmp_path / "run", f"model.w2v_path={folder}", "model._name=wav2vec_ctc3")
    training.train("optimization.max_update=1")
    export = ("export", training.folder, "--format", "huggingface", "--out", tmp_path / "out")
    assert "a length adapter between" in run("checkpoint", *export, status=2).err
