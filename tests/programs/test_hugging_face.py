"""Folders that transformers saved give transformers' results."""

import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers
from running import MODELS, ROOT, WORLD, PreTraining, run
from tiny_transformers import (
    LARGE_STYLE,
    PAD_LAST_VOCABULARY,
    SIZES,
    USUAL_VOCABULARY,
    VALID,
    loss_in_bits,
    save_model,
    transcripts,
)

KINDS = {
    "base": {"normalize": False},
    "large": LARGE_STYLE,
    "hubert": {"kind": "Hubert"},
    "pickled": LARGE_STYLE | {"kind": "Hubert"},
    "pad_last": {"vocabulary": PAD_LAST_VOCABULARY},
}
ONE_STILL_UPDATE = ("optimization.max_update=1", "optimization.lr=0")
# We normalise with fairseq's epsilon, 1e-5, and transformers with 1e-7.
RELATIVE = {False: 1e-5, True: 1e-3}


@pytest.fixture(scope="module", params=KINDS)
def saved(request, tmp_path_factory):
    """A folder, and the options that it was saved with."""
    folder = save_model(tmp_path_factory.mktemp(request.param), **KINDS[request.param])
    if request.param == "pickled":
        torch.save(
            safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin"
        )
        (folder / "model.safetensors").unlink()
    return folder, {"vocabulary": USUAL_VOCABULARY, "normalize": True, **KINDS[request.param]}


def test_transcripts_are_transformers(saved):
    folder, _ = saved
    expected = transcripts(folder)
    assert len(set(expected)) == len(VALID)
    assert [
        line.split("\t")[1] for line in run("transcribe", folder, *VALID).out.splitlines()
    ] == expected


def test_the_loss_is_transformers_with_a_dictionary_in_another_order(saved, new_run):
    folder, options = saved
    training = new_run(f"model.w2v_path={folder}", *ONE_STILL_UPDATE)
    assert "remapped" in training.train().text
    model = transformers.AutoModelForCTC.from_pretrained(folder)
    expected = loss_in_bits(model, options["vocabulary"], options["normalize"])
    assert training.metrics("valid")[-1]["loss"] == pytest.approx(
        expected, rel=RELATIVE[options["normalize"]]
    )


def test_a_tokenizer_that_decodes_in_lower_case(new_run, tmp_path):
    plain, lower = (save_model(tmp_path / name) for name in ("plain", "lower"))
    shutil.copy(plain / "model.safetensors", lower)
    file = lower / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"do_lower_case": True}))
    expected = transcripts(lower)
    assert expected != transcripts(plain)
    lines = run("transcribe", lower, *VALID).out.splitlines()
    assert [line.split("\t")[1] for line in lines] == expected

    # Its output layer still serves labels in upper case.
    runs = [new_run(f"model.w2v_path={folder}", *ONE_STILL_UPDATE) for folder in (plain, lower)]
    for training in runs:
        training.train()
    assert runs[0].results() == runs[1].results()


def test_a_missing_mask_embedding_is_initialised(new_run, tmp_path):
    folder = save_model(tmp_path / "model", mask_time_prob=0)
    assert not [
        name for name in safetensors.torch.load_file(folder / "model.safetensors") if "mask" in name
    ]
    training = new_run(f"model.w2v_path={folder}", *ONE_STILL_UPDATE)
    training.train()
    embedding = training.weights()["w2v_encoder.w2v_model.mask_emb"]
    assert 0 <= embedding.min() < embedding.max() <= 1


@pytest.mark.parametrize("own", [True, False])
def test_the_folders_normalisation_wins_over_the_recipes(own, new_run, tmp_path):
    model = f"model.w2v_path={save_model(tmp_path / 'model', normalize=own, **LARGE_STYLE)}"
    agreeing, differing = (new_run(model, f"+task.normalize={value}") for value in (own, not own))
    notice = f"task.normalize={str(own).lower()}, the model's own normalisation, in place of"
    assert notice not in agreeing.train("optimization.max_update=2").text
    assert notice in differing.train("optimization.max_update=1").text
    assert notice in differing.train("optimization.max_update=2").text
    assert len(differing.losses()) == 2
    assert differing.losses() == agreeing.losses()
    assert differing.checkpoint()["fairtrain"]["config"]["task"]["normalize"] is own


@pytest.fixture
def exported(tmp_path):
    """A trained Large-style model, and what it hears with a beam search."""
    folder = tmp_path / "run/checkpoint-500"
    model = MODELS / "wav2vec_ctc_large.pt"
    run("checkpoint", "export", model, "--format", "huggingface", "--out", folder)
    return folder, search(folder).out


def search(folder, **options):
    return run("transcribe", folder, *VALID, "--beam", 10, **options)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("blank", ["<s>", "<pad>"])
def test_the_blank_is_found_where_the_symbols_are_in_fairseqs_order(blank, exported):
    folder, expected = exported
    edit(folder / "vocab.json", **{"<s>": 0, "<pad>": 1})
    edit(folder / "config.json", bos_token_id=0, pad_token_id=1)
    if blank == "<pad>":
        weights = safetensors.torch.load_file(folder / "model.safetensors")
        for name in ("lm_head.weight", "lm_head.bias"):
            weights[name][[0, 1]] = weights[name][[1, 0]]
        safetensors.torch.save_file(weights, folder / "model.safetensors")
    result = search(folder)
    assert result.out == expected
    assert ("the CTC blank is taken to be row 0" in result.err) == (blank == "<s>")


def test_an_unknown_normalisation_is_reported(exported):
    folder, expected = exported
    (folder / "preprocessor_config.json").unlink()
    result = search(folder)
    assert (result.out, "it is normalised, as for" in result.err) == (expected, True)


def test_a_trainers_checkpoint_takes_the_tokenizer_above_it(exported):
    folder, expected = exported
    for file in folder.glob("*.json"):
        if file.name != "config.json":
            file.rename(folder.parent / file.name)
    assert search(folder).out == expected
    (folder.parent / "vocab.json").unlink()
    assert "vocab.json beside the weights" in search(folder, status=2).err


def test_finetune_from_model_takes_a_folder(saved, new_run):
    folder, _ = saved
    usual = new_run(f"model.w2v_path={folder}")
    other = new_run("model.w2v_path=null", f"checkpoint.finetune_from_model={folder}")
    usual.train()
    other.train()
    assert other.losses() == usual.losses()


def test_pre_training_goes_on_with_the_models_own_quantiser(tmp_path):
    sizes = {"num_codevector_groups": 3, "num_codevectors_per_group": 5}
    sizes |= {"codevector_dim": 18, "proj_codevector_dim": 10}
    model = transformers.Wav2Vec2ForPreTraining(transformers.Wav2Vec2Config(**SIZES, **sizes))
    model.save_pretrained(tmp_path / "model")
    recipe = ("--config-dir", ROOT / "configs/pretrain", "--config-name", "wav2vec2_base")
    training = PreTraining(tmp_path / "run", "")
    command = [*recipe, *training.arguments()[4:], "task.min_sample_size=null", f"{WORLD}=1"]
    command += [f"checkpoint.finetune_from_model={tmp_path / 'model'}", "optimization.lr=0"]
    first = run("train", *command, "optimization.max_update=1").text
    assert "model.latent_groups=3, model.latent_vars=5" in first and "at random" not in first
    run("train", *command, "optimization.max_update=2")
    assert training.weights()["quantizer.vars"].equal(model.quantizer.codevectors)
