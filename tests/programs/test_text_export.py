"""Text models to and from transformers, and back to fairseq, with the same logits."""

import json
import shutil

import pytest
import torch
import transformers
from running import run
from safetensors.torch import load_file
from text_reference import GPT2, TEXT, TextRun, answers, logits_in_fairseq, names_in, recorded


def export(model, kind, out, **options):
    run("checkpoint", "export", model, "--format", kind, "--out", out, **options)
    return out


def load_strictly(folder):
    name = json.loads((folder / "config.json").read_text())["architectures"][0]
    model, report = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    # Sinusoids are computed, and not stored.
    assert [key for keys in report.values() for key in keys if "embed_positions" not in key] == []
    return model.eval()


def assert_recorded_logits(name, logits, tensors):
    wanted = tensors["target"] != 1
    if name == "roberta":
        logits = logits[wanted]
    expected = tensors["logits"]
    if expected.dim() == 3:
        logits, expected = logits[wanted], expected[wanted]
    torch.testing.assert_close(logits, expected, rtol=0, atol=1e-4)


def test_fairseq_loads_our_exports_strictly_with_the_recorded_logits(tmp_path):
    jobs, steps = (
        [],
        {name: load_file(TEXT / f"steps/{name}.safetensors") for name in names_in("steps")},
    )
    for name, tensors in steps.items():
        step = recorded(f"steps/{name}")
        inputs = {
            key: tensors[key]
            for key in ("src_tokens", "src_lengths", "prev_output_tokens")
            if key in tensors
        }
        if name == "roberta_classifier":
            inputs["classification_head_name"] = "sentence_classification_head"
        jobs.append(
            (
                export(TEXT / step["checkpoint"], "fairseq", tmp_path / f"{name}.pt"),
                TEXT / step["data"],
                inputs,
            )
        )
    for (name, tensors), logits in zip(
        steps.items(), logits_in_fairseq(jobs, tmp_path), strict=True
    ):
        assert_recorded_logits(name, logits, tensors)


@pytest.mark.parametrize(
    "name", ["transformer_postln", "bart_summaries", "roberta", "roberta_classifier"]
)
def test_transformers_loads_our_export_with_the_recorded_logits(name, tmp_path):
    folder = export(
        TEXT / recorded(f"steps/{name}")["checkpoint"], "huggingface", tmp_path / "model"
    )
    tensors = load_file(TEXT / f"steps/{name}.safetensors")
    # transformers pads sources on the right.
    rows = [row[row != 1] for row in tensors["src_tokens"]]
    sources = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=1)
    decoding = (
        {"decoder_input_ids": tensors["prev_output_tokens"], "use_cache": False}
        if "prev_output_tokens" in tensors
        else {}
    )
    with torch.no_grad():
        logits = load_strictly(folder)(
            sources, attention_mask=(sources != 1).long(), **decoding
        ).logits
    assert_recorded_logits(name, logits, tensors)


def assert_same_score(model, answer):
    """transformers gives the best hypothesis the score that we gave it."""
    tokens = answer["hypotheses"][0]["tokens"]
    with torch.no_grad():
        inputs = {"input_ids": [answer["source"]], "decoder_input_ids": [[2, *tokens[:-1]]]}
        logits = model(
            **{key: torch.tensor(ids) for key, ids in inputs.items()}, use_cache=False
        ).logits[0]
    score = logits.log_softmax(1)[range(len(tokens)), tokens].mean().item()
    assert answer["hypotheses"][0]["score"] == pytest.approx(score, abs=1e-4)


def test_a_transformer_with_its_norms_first_is_exported_if_transformers_has_its_like(tmp_path):
    trained = TextRun(tmp_path / "run", "transformer")
    trained.train()
    model = trained.checkpoints / "checkpoint_last.pt"
    lines = (TEXT / "corpus/translation/test.xx").read_text().splitlines()[:3]
    exported = load_strictly(export(model, "huggingface", tmp_path / "model"))
    for answer in answers(model, lines, tmp_path, "--min-len=5", "--max-len-b=9"):
        assert_same_score(exported, answer)
    untied = (
        "export",
        TEXT / "checkpoints/transformer_preln.pt",
        "--format=huggingface",
        "--out",
        tmp_path / "no",
    )
    assert "--format fairseq" in run("checkpoint", *untied, status=2).err
    assert not (tmp_path / "no").exists()


@pytest.fixture(scope="module")
def tokenizer():
    """The reference's BPE, with ids in another order than its numbers."""
    pieces = sorted(json.loads((TEXT / "corpus/bpe/encoder.json").read_text()), reverse=True)
    vocabulary = {
        piece: i for i, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *pieces, "<mask>"])
    }
    merges = [
        tuple(line.split()) for line in (TEXT / "corpus/bpe/vocab.bpe").read_text().splitlines()[1:]
    ]
    return transformers.RobertaTokenizer(vocab=vocabulary, merges=merges)


def save_random(kind, folder, tokenizer, **options):
    torch.manual_seed(0)
    if kind.startswith("Bart"):
        sizes = {
            f"{stack}_{key}": size
            for stack in ("encoder", "decoder")
            for key, size in [("layers", 2), ("attention_heads", 3), ("ffn_dim", 20)]
        }
        config = transformers.BartConfig(
            d_model=18, vocab_size=len(tokenizer), max_position_embeddings=90, **sizes, **options
        )
    else:
        sizes = {
            "hidden_size": 18,
            "num_hidden_layers": 2,
            "num_attention_heads": 3,
            "intermediate_size": 20,
        }
        config = transformers.RobertaConfig(
            vocab_size=len(tokenizer),
            max_position_embeddings=92,
            layer_norm_eps=1e-5,
            **sizes,
            **options,
        )
    model = getattr(transformers, kind)(config).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(torch.randn_like(weight), alpha=0.2)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


LINES = ["Ma gévé lö tamu.", "It's 3.5 km,  naïve 中文!"]


def test_a_bart_of_transformers_generates_trains_and_returns(tokenizer, tmp_path):
    folder = tmp_path / "theirs"
    model = save_random("BartForConditionalGeneration", folder, tokenizer, scale_embedding=True)
    for line, answer in zip(LINES, answers(folder, LINES, tmp_path, "--max-len-b=7"), strict=True):
        assert answer["source"] == tokenizer(line)["input_ids"]
        assert_same_score(model, answer)

    raw = (
        "--trainpref",
        TEXT / "corpus/summaries/train",
        "--validpref",
        TEXT / "corpus/summaries/valid",
    )
    run(
        "preprocess",
        "-s",
        "source",
        "-t",
        "target",
        *raw,
        "--bpe=gpt2",
        "--srcdict",
        folder,
        "--joined-dictionary",
        "--destdir",
        tmp_path / "data",
    )
    sizes = [
        f"model.{stack}_{size}"
        for stack in ("encoder", "decoder")
        for size in ("embed_dim=18", "ffn_embed_dim=20", "attention_heads=3")
    ]
    positions = [f"task.max_{side}_positions=90" for side in ("source", "target")]
    trained = TextRun(
        tmp_path / "run",
        "bart",
        *sizes,
        *positions,
        "model.no_scale_embedding=false",
        f"checkpoint.restore_file={folder}",
    )
    assert "another dictionary" in trained.train(status=2).err
    trained.train(f"task.data={tmp_path / 'data'}")
    checkpoint = trained.checkpoints / "checkpoint_last.pt"
    back = export(checkpoint, "huggingface", tmp_path / "back")
    assert (
        transformers.AutoTokenizer.from_pretrained(back)(LINES)["input_ids"]
        == tokenizer(LINES)["input_ids"]
    )
    for answer in answers(checkpoint, LINES, tmp_path, "--max-len-b=7"):
        assert_same_score(load_strictly(back), answer)


def test_a_roberta_of_transformers_fills_masks_and_classifies(tokenizer, tmp_path):
    model = save_random("RobertaForMaskedLM", tmp_path / "masks", tokenizer)
    (answer,) = answers(tmp_path / "masks", ["Ma <mask> lö <mask>."], tmp_path)
    source = torch.tensor(answer["source"])
    best = model(source[None]).logits[0, source == tokenizer.mask_token_id].log_softmax(1).max(1)
    assert [mask[0]["token"] for mask in answer["masks"]] == best.indices.tolist()
    assert [mask[0]["score"] for mask in answer["masks"]] == pytest.approx(
        best.values.tolist(), abs=1e-4
    )

    labels = {0: "no", 1: "yes", 2: "not sure"}
    model = save_random(
        "RobertaForSequenceClassification", tmp_path / "classes", tokenizer, id2label=labels
    )
    logits = model(**tokenizer(*LINES, return_tensors="pt", return_token_type_ids=False)).logits[0]
    back = export(tmp_path / "classes", "huggingface", tmp_path / "back")
    assert load_strictly(back).config.id2label == labels
    for source in (tmp_path / "classes", back):
        (answer,) = answers(source, ["\t".join(LINES)], tmp_path)
        assert answer["logits"] == pytest.approx(logits.tolist(), abs=1e-4)
        assert answer["text"] == labels[logits.argmax().item()]


def test_fairseqs_checkpoints_average_with_the_dictionary_beside_them(tmp_path):
    shutil.copy(TEXT / "corpus/bpe/dict.txt", tmp_path)
    files = [
        shutil.copy(TEXT / f"checkpoints/roberta{ending}.pt", tmp_path)
        for ending in ("", "_legacy")
    ]
    (tmp_path / "away").mkdir()
    run("checkpoint", "average", *files, "--out", tmp_path / "away/mean.pt")
    mean, first = (
        answers(model, ["Ma <mask> lö."], tmp_path, *GPT2)[0]["masks"][0][0]
        for model in (tmp_path / "away/mean.pt", files[0])
    )
    # The second is the first, rounded to fp16.
    assert mean["token"] == first["token"] and 0 < abs(mean["score"] - first["score"]) < 1e-2


def test_an_encoder_of_transformers_with_no_head_becomes_a_classifier(tokenizer, tmp_path):
    save_random("RobertaModel", tmp_path / "bare", tokenizer)
    data = shutil.copytree(TEXT / "corpus/pairs-bin/label", tmp_path / "data/label").parent
    texts = [f"--{split}pref={TEXT}/corpus/pairs/{split}.input0" for split in ("train", "valid")]
    run(
        "preprocess",
        "--only-source",
        *texts,
        "--bpe=gpt2",
        "--srcdict",
        tmp_path / "bare",
        "--destdir",
        data / "input0",
    )
    sizes = [
        f"model.encoder_{size}"
        for size in ("embed_dim=18", "ffn_embed_dim=20", "attention_heads=3")
    ]
    start = f"checkpoint.finetune_from_model={tmp_path / 'bare'}"
    trained = TextRun(
        tmp_path / "run", "classifier", *sizes, start, f"task.data={data}", "task.max_positions=90"
    )
    assert "starts at random" in trained.train().out
