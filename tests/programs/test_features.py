"""fairtrain-features, and the inference options that it shares."""

import json

import numpy as np
import pytest
import torch
import transformers
from preparing import noise, record, write
from running import CORPUS, MODELS, run
from tiny_transformers import (
    PAD_LAST_VOCABULARY,
    VALID,
    assert_agree,
    inputs_for,
    our_features,
    save_model,
    their_logits,
)
from zipformer_runs import CAUSAL, ICEFALL

MODEL = MODELS / "wav2vec_ctc_large.pt"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    return save_model(folder, vocabulary=PAD_LAST_VOCABULARY, normalize=False)


def test_each_layer_is_transformers_hidden_state(saved, tmp_path):
    model = transformers.AutoModel.from_pretrained(saved).eval()
    with torch.no_grad():
        states = model(**inputs_for(saved), output_hidden_states=True).hidden_states
    assert len(states) == 3
    for layer, expected in enumerate(states):
        assert_agree(our_features(saved, tmp_path, layer), expected[0])


def test_logits_are_in_the_order_of_the_models_vocabulary(saved, tmp_path):
    assert_agree(our_features(saved, tmp_path), their_logits(saved))


def test_half_precision_is_near_and_is_saved_as_float32(saved, tmp_path):
    full, half = (our_features(saved, tmp_path, 2, *flags) for flags in ([], ["--half"]))
    assert half.dtype == torch.float32 and 0 < (half - full).norm() < 20 * 2**-8 * full.norm()
    scored = ("eval", MODEL, "--data", CORPUS, "--subset", "train", "--json")
    full, half = (json.loads(run(*scored, *flags).out)["cer"] for flags in ([], ["--half"]))
    assert half == pytest.approx(full, abs=3)


def test_a_folder_with_long_short_and_bad_files(saved, tmp_path):
    record(tmp_path / "in/deep/long.flac", noise(7))
    record(tmp_path / "in/short.wav", noise(0.01))
    write(tmp_path / "in/bad.wav", "no audio")
    command = ("features", saved, tmp_path / "in", "--layer", 1, "--out", tmp_path / "out")
    assert "bad.wav" in run(*command, "--window-seconds", 2, status=2).err
    shapes = {file.name: np.load(file).shape for file in (tmp_path / "out").rglob("*.*")}
    assert shapes == {"long.npy": (349, 16), "short.npy": (0, 16)}
    assert "--overwrite" in run(*command, status=2).err


@pytest.mark.parametrize(("layer", "message"), [("3", "no layer 3"), ("last", "or logits")])
def test_a_layer_that_does_not_exist(layer, message, saved, tmp_path):
    assert (
        message
        in run("features", saved, VALID[0], "--layer", layer, "--out", tmp_path, status=2).err
    )


def test_a_words_confidence_is_the_geometric_mean_over_its_letters_frames(tmp_path):
    best, symbols = our_features(MODEL, tmp_path).log_softmax(1).max(1)
    words = json.loads(run("transcribe", MODEL, VALID[0], "--format", "json").out)["words"]
    hop = 0.02
    assert words
    for word in words:
        frames = slice(round(word["start"] / hop), round(word["end"] / hop))
        expected = best[frames][symbols[frames] != 0].mean().exp().item()
        assert word["confidence"] == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize("flags", [[], ["--decoder", "ctc"], ["--half"]])
def test_a_zipformers_words_have_a_confidence(flags):
    tokens = ("--tokens", ICEFALL / "lang/tokens.txt")
    out = run(
        "transcribe",
        CAUSAL,
        *tokens,
        *sorted(CORPUS.glob("audio/train_0*")),
        "--format=json",
        *flags,
    ).out
    values = [word["confidence"] for line in out.splitlines() for word in json.loads(line)["words"]]
    assert len(set(values)) > 3 and all(0 < value <= 1 for value in values)
