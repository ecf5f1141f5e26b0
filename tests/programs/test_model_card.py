"""The card and the language model that an export for transformers gets."""

import gzip
import json
import math
import re
import shlex
import shutil

import pytest
import yaml
from dictating import frames_of, write_audio
from running import MODELS, ROOT, LoraRun, Run, run
from test_beam_search import ARPA, needs_kenlm
from text_reference import TEXT


def export(model, out, *flags, form="huggingface", **options):
    return run("checkpoint", "export", model, "--format", form, "--out", out, *flags, **options)


def read_card(folder):
    """Its front matter, its text, and its recipe."""
    _, facts, text = (folder / "README.md").read_text().split("---\n", 2)
    recipe = re.search(r"^(`{3,})yaml\n(.*)^\1$", text, re.MULTILINE | re.DOTALL)
    return yaml.safe_load(facts), text, recipe and yaml.safe_load(recipe[2])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    training = Run(tmp_path_factory.mktemp("run"), "dataset.validate_interval_updates=3")
    training.train("checkpoint.save_interval_updates=3")
    return training


def test_the_card_has_the_scores_of_its_own_weights_and_the_recipe(trained, out):
    for row in trained.metrics("valid"):
        export(trained.checkpoints / f"checkpoint_1_{row['num_updates']}.pt", out, "--overwrite")
        facts, text, recipe = read_card(out)
        assert f"after {row['num_updates']} updates" in text
        assert f"valid: loss {row['loss']:.2f}, uer {row['uer']:.2f}, wer {row['wer']:.2f}" in text
    assert facts["pipeline_tag"] == "automatic-speech-recognition"
    assert recipe["optimization"]["max_update"] == 6
    assert recipe["task"]["data"] == "corpus"
    assert str(ROOT) not in text


def test_a_score_that_may_belong_to_other_weights_is_called_so(trained, tmp_path):
    export(shutil.copy(trained.checkpoints / "checkpoint_last.pt", tmp_path), tmp_path / "moved")
    assert "may be that of earlier weights" in read_card(tmp_path / "moved")[1]
    run("checkpoint", "average", trained.checkpoints, "--last=2", "--out", tmp_path / "mean.pt")
    export(tmp_path / "mean.pt", tmp_path / "mean")
    assert "average over 2 checkpoints, and have not been scored" in read_card(tmp_path / "mean")[1]
    export(tmp_path / "mean", tmp_path / "again")
    assert "No score was stored" in read_card(tmp_path / "again")[1]


def test_a_users_text_stays_in_its_block(corpus, tmp_path):
    data = corpus.rename(tmp_path / "```<b>x")
    training = Run(tmp_path / "run", f"task.data='{data}'", "optimization.max_update=1")
    training.train()
    export(training.folder, tmp_path / "out")
    _, text, recipe = read_card(tmp_path / "out")
    assert recipe["task"]["data"] == data.name
    assert "\n````yaml\n" in text


def test_other_kinds_of_export_have_cards(trained, tmp_path):
    export(trained.folder, tmp_path / "base")
    adapted = LoraRun(tmp_path / "lora", f"model.w2v_path={tmp_path / 'base'}")
    adapted.train("optimization.max_update=1")
    export(adapted.folder, tmp_path / "peft", form="peft")
    facts, _, recipe = read_card(tmp_path / "peft")
    assert (facts["library_name"], recipe["optimization"]["lora_rank"]) == ("peft", 2)
    export(MODELS / "hubert_ctc.pt", tmp_path / "fairseq")
    assert read_card(tmp_path / "fairseq")[2]["model"]["_name"] == "hubert_ctc"


def test_an_edited_card_is_never_replaced(trained, out):
    export(trained.folder, out)
    card = out / "README.md"
    card.write_text(card.read_text().replace("# Model card", "# My model"))
    assert "would lose 'README.md'" in export(trained.folder, out, "--overwrite", status=2).err


@needs_kenlm
def test_the_language_model_goes_along_with_its_weights(dictated, out, tmp_path):
    (tmp_path / "lm.gz").write_bytes(gzip.compress(ARPA.encode()))
    for _ in range(2):
        export(dictated, out, "--lm", tmp_path / "lm.gz", "--lm-weight=1.5", "--overwrite")
    assert (out / "language_model/words.arpa").read_text() == ARPA
    assert (out / "language_model/unigrams.txt").read_text().split() == ["THE", "WE", "CAT", "CUT"]
    weights = json.loads((out / "language_model/attrs.json").read_text())
    assert (weights["alpha"], weights["beta"]) == (pytest.approx(1.5 / math.log(10)), -1)
    labels = json.loads((out / "alphabet.json").read_text())["labels"]
    vocabulary = json.loads((out / "vocab.json").read_text())
    assert [labels[vocabulary[token]] for token in ("<pad>", "|", "A")] == ["", " ", "A"]

    write_audio(out / "speech.wav", frames_of("THE C[UA]T "))
    words = shlex.split(re.search("^fairtrain-(.*)", read_card(out)[1], re.MULTILINE)[1])
    assert run(*words, cwd=out).out == "speech.wav\tTHE CAT\n"
    assert run(*words[:3], cwd=out).out == "speech.wav\tTHE CUT\n"


@needs_kenlm
def test_a_language_model_that_cannot_go_along_leaves_no_export(dictated, out, tmp_path):
    (tmp_path / "lm").write_text(ARPA[:60])
    lm = ("--lm", tmp_path / "lm")
    assert "KenLM cannot read" in export(dictated, out, *lm, status=2).err
    assert "no place for a language" in export(dictated, out, *lm, form="fairseq", status=2).err
    text_model = TEXT / "checkpoints/transformer_postln.pt"
    assert "no place for a language" in export(text_model, out, *lm, status=2).err
    assert "need a language model" in export(dictated, out, "--lm-weight=1", status=2).err
    assert [file.name for file in tmp_path.iterdir()] == ["lm"]
