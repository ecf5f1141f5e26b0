"""What fairtrain-checkpoint exports, as transformers and fairseq themselves see it."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers
from running import CORPUS, DEADLINE_SECONDS, MODELS, REFERENCE, ROOT, Run, run
from tiny_transformers import LARGE_STYLE, LETTERS, VALID, loss_in_bits, save_model, transcripts

FAIRSEQ_MODELS = ["wav2vec_ctc_base", "wav2vec_ctc_large", "hubert_ctc"]
# A few layers of fp32 arithmetic, done in another order.
CLOSE = {"atol": 1e-4, "rtol": 0}


def export(model, form, out, *flags, **options):
    return run("checkpoint", "export", model, "--format", form, "--out", out, *flags, **options)


def our_transcripts(model):
    return [line.split("\t")[1] for line in run("transcribe", model, *VALID).out.splitlines()]


def reference(name):
    """The longest input of the reference batch, which has no padding, and fairseq's logits."""
    tensors = safetensors.torch.load_file(REFERENCE / f"ctc/{name}.safetensors")
    assert not tensors["padding_mask"][0].any()
    return tensors["source"][0], tensors["alone.0.logits"]


def transformers_logits(folder, source):
    model, loading = transformers.AutoModelForCTC.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values()), loading
    with torch.no_grad():
        return model(source[None]).logits[0]


@pytest.fixture(scope="module")
def equal_widths(tmp_path_factory):
    """A run whose convolutions are as wide as its encoder, so that it has no projection."""
    shape = {
        "conv_feature_layers": "'[(16,10,5)] + [(16,8,8)] * 2'",
        "encoder_embed_dim": 16,
        "encoder_ffn_embed_dim": 24,
        "encoder_layers": 2,
        "encoder_attention_heads": 2,
        "activation_fn": "gelu_accurate",
        "conv_pos": 8,
        "conv_pos_groups": 2,
    }
    overrides = [f"+model.w2v_args.model.{key}={value}" for key, value in shape.items()]
    training = Run(tmp_path_factory.mktemp("equal"), "model.w2v_path=null", *overrides)
    training.train("optimization.max_update=4")
    assert not [name for name in training.weights() if "post_extract_proj" in name]
    return training.checkpoints / "checkpoint_last.pt"


@pytest.mark.parametrize("name", FAIRSEQ_MODELS)
def test_transformers_computes_fairseqs_logits(name, tmp_path):
    export(MODELS / f"{name}.pt", "huggingface", tmp_path / "out")
    source, logits = reference(name)
    torch.testing.assert_close(transformers_logits(tmp_path / "out", source), logits, **CLOSE)
    expected = our_transcripts(MODELS / f"{name}.pt")
    assert any(expected)
    assert transcripts(tmp_path / "out") == expected
    assert our_transcripts(tmp_path / "out") == expected
    processor = transformers.AutoProcessor.from_pretrained(tmp_path / "out")
    assert processor.feature_extractor.do_normalize == (name == "wav2vec_ctc_large")
    assert processor(text="A B").input_ids == [4 + LETTERS.index(letter) for letter in "A|B"]


def test_transformers_gets_an_identity_for_a_missing_projection(equal_widths, tmp_path):
    export(equal_widths, "huggingface", tmp_path / "out")
    model = transformers.AutoModelForCTC.from_pretrained(tmp_path / "out")
    validation = Run(equal_widths.parents[1]).metrics("valid")[-1]
    symbols = ["<s>", "<pad>", "</s>", "<unk>", *LETTERS]
    bits = loss_in_bits(model, symbols, normalize=False)
    assert bits == pytest.approx(validation["loss"], rel=1e-5)


@pytest.mark.parametrize("joining", ["sentencepiece", "none"])
def test_pieces_and_phones_are_joined_as_in_training(joining, tmp_path):
    training = Run(tmp_path / "run", "optimization.max_update=1", "optimization.lr=0")
    training.train()
    content = training.checkpoint()
    content["fairtrain"]["config"]["criterion"]["post_process"] = joining
    spellings = {"|": "\u2581", "S": "\u2581sh", "E": "ee"}
    symbols = content["fairtrain"]["dictionaries"]["target"]
    symbols[:] = [spellings.get(symbol, symbol) for symbol in symbols]
    torch.save(content, tmp_path / "model.pt")
    export(tmp_path / "model.pt", "huggingface", tmp_path / "out")
    expected = our_transcripts(tmp_path / "model.pt")
    assert "sh" in " ".join(expected)
    assert transcripts(tmp_path / "out") == expected
    assert our_transcripts(tmp_path / "out") == expected


def test_an_encoder_alone_is_exported_for_transformers_only(tmp_path):
    export(MODELS / "wav2vec2_base_legacy.pt", "huggingface", tmp_path / "out")
    model, loading = transformers.AutoModel.from_pretrained(
        tmp_path / "out", output_loading_info=True
    )
    assert not any(loading.values()), loading
    stored = torch.load(MODELS / "wav2vec2_base_legacy.pt", weights_only=False)["model"]
    assert model.masked_spec_embed.equal(stored["mask_emb"])
    assert (
        "no output layer" in export(tmp_path / "out", "fairseq", tmp_path / "out.pt", status=2).err
    )


@pytest.fixture(scope="module")
def for_fairseq(tmp_path_factory, equal_widths):
    """By name, each source with its export."""
    folder = tmp_path_factory.mktemp("fairseq")
    wide = {"conv_dim": [16] * 7, "mask_time_prob": 0}
    export(equal_widths, "huggingface", folder / "identity")
    sources = {
        **{name: MODELS / f"{name}.pt" for name in FAIRSEQ_MODELS},
        "equal_widths": equal_widths,
        "identity": folder / "identity",
        "projected": save_model(folder / "projected", **wide),
        "projected_large": save_model(folder / "projected_large", "Hubert", **wide, **LARGE_STYLE),
    }
    for name, source in sources.items():
        notices = export(source, "fairseq", folder / f"{name}.pt").err
        assert ("widened" in notices) == name.startswith("projected")
    return {name: (source, folder / f"{name}.pt") for name, source in sources.items()}


def test_an_export_for_fairseq_needs_no_other_file(for_fairseq):
    for source, exported in for_fairseq.values():
        assert our_transcripts(exported) == our_transcripts(source), source


def test_fairseq_loads_the_exports(for_fairseq, tmp_path):
    waveform, _ = reference("wav2vec_ctc_base")
    torch.save(waveform.clone(), tmp_path / "waveform.pt")
    files = [exported for _, exported in for_fairseq.values()]
    script = Path(__file__).with_name("fairseq_logits.py")
    subprocess.run(
        [sys.executable, script, tmp_path / "found.pt", tmp_path / "waveform.pt", *files],
        env={
            **os.environ,
            "PYTHONPATH": str(ROOT / "tools/bench"),
            "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",
        },
        timeout=DEADLINE_SECONDS,
        check=True,
    )
    found = torch.load(tmp_path / "found.pt")
    for name, (source, exported) in for_fairseq.items():
        result = found[str(exported)]
        symbols = result["symbols"]
        assert result["encoded"] == [
            symbols.index(symbol) for symbol in ("A", "|", "<unk>", "</s>")
        ]
        folder = source
        if not source.is_dir():
            folder = tmp_path / name
            export(source, "huggingface", folder)
        vocabulary = json.loads((folder / "vocab.json").read_text())
        assert symbols[4:] == sorted(vocabulary, key=vocabulary.get)[4:]
        normalize = transformers.AutoFeatureExtractor.from_pretrained(folder).do_normalize
        expected = transformers_logits(
            folder, torch.layer_norm(waveform, waveform.shape) if normalize else waveform
        )
        torch.testing.assert_close(
            result["logits"], expected, **CLOSE, msg=lambda text, name=name: f"{name}: {text}"
        )


def test_a_model_without_symbols_takes_the_dictionary_beside_it(tmp_path):
    training = Run(tmp_path / "run", "optimization.max_update=1")
    training.train()
    content = training.checkpoint()
    del content["fairtrain"]["dictionaries"]
    torch.save(content, tmp_path / "old.pt")
    assert (
        "dict.ltr.txt" in export(tmp_path / "old.pt", "huggingface", tmp_path / "out", status=2).err
    )
    shutil.copy(CORPUS / "dict.ltr.txt", tmp_path)
    export(tmp_path / "old.pt", "huggingface", tmp_path / "out")
    assert list(json.loads((tmp_path / "out/vocab.json").read_text()))[4:] == LETTERS


def contents(path):
    return (
        {file.name: file.read_bytes() for file in path.iterdir()}
        if path.is_dir()
        else path.read_bytes()
    )


@pytest.mark.parametrize("form", ["huggingface", "fairseq"])
def test_an_output_is_replaced_only_on_request_and_only_whole(form, tmp_path):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    out, other = tmp_path / "new/out", MODELS / "wav2vec_ctc_large.pt"
    export(MODELS / "wav2vec_ctc_base.pt", form, out)
    before = contents(out)
    assert "add --overwrite" in export(other, form, out, status=2).err
    assert (
        "cannot write"
        in export(other, form, out, "--overwrite", status=1, preexec_fn=fill_the_disk).err
    )
    assert contents(out) == before
    export(other, form, out, "--overwrite")
    assert contents(out) != before
    assert list(out.parent.iterdir()) == [out]


def test_a_folder_with_other_files_is_never_replaced(tmp_path):
    model = MODELS / "wav2vec_ctc_base.pt"
    export(model, "huggingface", f"{tmp_path}/")
    (tmp_path / "README.md").write_text("mine")
    assert (
        "would lose 'README.md'"
        in export(model, "huggingface", tmp_path, "--overwrite", status=2).err
    )
    assert "must name a file" in export(model, "fairseq", tmp_path, "--overwrite", status=2).err
    assert "use huggingface, fairseq" in export(model, "onnx", tmp_path / "x", status=2).err
