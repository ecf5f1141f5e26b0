"""Folders that transformers saved give transformers' results."""

import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers
from running import run
from tiny_transformers import (
    LARGE_STYLE,
    PAD_LAST_VOCABULARY,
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
