"""Published models and real corpora. They download 2 GB, so only `make test-text` runs them."""

import gzip
import hashlib
import json

import pytest
import torch
from running import mebibytes, read_metrics, run
from test_text_export import assert_same_score, export, load_strictly
from text_reference import REAL_TEXT, answers, logits_in_fairseq, read_rows, run_recorded

pytestmark = [
    pytest.mark.text,
    pytest.mark.skipif(not REAL_TEXT.is_dir(), reason=f"no real text in {REAL_TEXT}"),
]
BART, ROBERTA = "hf://facebook/bart-large-cnn", "hf://FacebookAI/roberta-base"


def published(name):
    return json.loads((REAL_TEXT / f"pretrained/{name}.json").read_text())


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def test_gpt2s_dictionary_and_ids_are_fairseqs(tmp_path, out):
    theirs = published("gpt2_bpe")
    cases = [
        case
        for case in theirs["cases"]
        if case["text"] == case["text"].strip() and "\n" not in case["text"]
    ]
    (tmp_path / "text").write_text("".join(case["text"] + "\n" for case in cases))
    run(
        "preprocess",
        "--only-source",
        "--trainpref",
        tmp_path / "text",
        "--bpe=gpt2",
        "--srcdict",
        ROBERTA,
        "--destdir",
        out,
    )
    symbols = [row.split()[0] + "\n" for row in (out / "dict.txt").read_text().splitlines()]
    assert sha256("".join(symbols).encode()) == theirs["sha256_of_symbols"]
    assert len(cases) > 6 and read_rows(out / "train") == [case["tokens"][1:] for case in cases]


def test_roberta_fills_masks_as_in_fairseq_and_so_do_its_exports(tmp_path):
    cases = published("roberta-base")["fill_mask"]
    ours = answers(ROBERTA, [case["text"] for case in cases], tmp_path, "--nbest=5")
    for answer, case in zip(ours, cases, strict=True):
        assert answer["source"] == case["tokens"]
        assert [choice["token"] for choice in answer["masks"][0]] == case["top_ids"]
        assert [choice["score"] for choice in answer["masks"][0]] == pytest.approx(
            case["top_log_probs"], abs=1e-4
        )

    run("preprocess", "--only-source", "--dict-only", "--srcdict", ROBERTA, "--destdir", tmp_path)
    tokens = torch.tensor([cases[0]["tokens"]])
    jobs = [(export(ROBERTA, "fairseq", tmp_path / "model.pt"), tmp_path, {"src_tokens": tokens})]
    exported = load_strictly(export(ROBERTA, "huggingface", tmp_path / "model"))
    for logits in (*logits_in_fairseq(jobs, tmp_path), exported(tokens).logits):
        scores = logits[tokens == 50264].log_softmax(1)[0, cases[0]["top_ids"]]
        assert scores.tolist() == pytest.approx(cases[0]["top_log_probs"], abs=1e-4)


def test_bart_summarises_as_in_fairseq_and_so_do_its_exports(tmp_path):
    theirs = published("bart-large-cnn")
    abstracts = (REAL_TEXT / "scitldr/test.source").read_text().splitlines()
    lines = [abstracts[case["line"]] for case in theirs["cases"]]
    # The beam, the length penalty and the n-gram ban are the model's own.
    limits = [
        f"--max-len-b={theirs['settings']['max_len_b']}",
        f"--min-len={theirs['settings']['min_len']}",
    ]
    for answer, case in zip(
        answers(BART, lines, tmp_path, *limits, "--nbest=4"), theirs["cases"], strict=True
    ):
        assert (answer["source"], answer["text"]) == (case["source"], case["text"])
        for mine, other in zip(answer["hypotheses"], case["hypotheses"], strict=True):
            assert mine["tokens"] == other["tokens"]
            assert mine["score"] == pytest.approx(other["score"], abs=2e-6)

    case = theirs["cases"][0]
    source, target = torch.tensor([case["source"]]), torch.tensor([case["target"]])
    inputs = {"src_tokens": source, "src_lengths": None, "prev_output_tokens": target.roll(1)}
    file = export(BART, "fairseq", tmp_path / "model.pt")
    (logits,) = logits_in_fairseq([(file, binarize_scitldr(tmp_path), inputs)], tmp_path)
    loss = torch.nn.functional.cross_entropy(logits[0], target[0], reduction="sum")
    assert loss.item() == pytest.approx(case["target_nll_sum"], rel=1e-5)
    (answer,) = answers(file, lines[:1], tmp_path, "--max-len-b=20")
    assert_same_score(load_strictly(export(BART, "huggingface", tmp_path / "model")), answer)


def binarize_scitldr(folder, repeats=1):
    """Each source is its abstract so many times over."""
    for split in ("train", "valid"):
        for side, times in [("source", repeats), ("target", 1)]:
            lines = (REAL_TEXT / f"scitldr/{split}.{side}").read_text().splitlines()
            (folder / f"{split}.{side}").write_text(
                "".join(" ".join([line] * times) + "\n" for line in lines)
            )
    texts = ("--trainpref=train", "--validpref=valid", "--joined-dictionary")
    run(
        "preprocess",
        "-s",
        "source",
        "-t",
        "target",
        *texts,
        "--bpe=gpt2",
        "--srcdict",
        BART,
        cwd=folder,
    )
    return folder / "data-bin"


def test_bart_trains_on_full_length_sources_within_12_gib(tmp_path):
    data = binarize_scitldr(tmp_path, repeats=20)
    command = f"""fairseq-train {data} --restore-file {BART} --max-tokens 2048 --task translation
        --source-lang source --target-lang target --truncate-source --layernorm-embedding
        --share-all-embeddings --share-decoder-input-output-embed --reset-optimizer
        --reset-dataloader --reset-meters --required-batch-size-multiple 1 --arch bart_large
        --criterion label_smoothed_cross_entropy --label-smoothing 0.1 --dropout 0.1
        --attention-dropout 0.1 --weight-decay 0.01 --optimizer adam --adam-betas "(0.9, 0.999)"
        --adam-eps 1e-08 --clip-norm 0.1 --lr-scheduler polynomial_decay --lr 3e-05
        --total-num-update 20000 --warmup-updates 500 --fp16 --update-freq 4
        --skip-invalid-size-inputs-valid-test --find-unused-parameters"""
    more = (
        "common.memory_limit_gb=12",
        "--max-update=2",
        "--log-interval=1",
        "--disable-validation",
        "--no-save",
    )
    printed = run_recorded(command, *more, cwd=tmp_path, timeout=1800).out
    print(printed)
    assert mebibytes(printed, "peak memory of tensors on this rank:") < 12 * 1024
    for row in read_metrics(tmp_path / "checkpoints", "train_inner"):
        assert row["tokens_per_second"] / row["ups"] == pytest.approx(8 * 1024)
    assert row["num_updates"] == 2


def test_multi30k_is_binarized_as_by_fairseq(tmp_path, out):
    for language in ("en", "de"):
        (tmp_path / f"train.{language}").write_bytes(
            gzip.decompress((REAL_TEXT / f"multi30k/train.{language}.gz").read_bytes())
        )
    run(
        "preprocess",
        "-s",
        "en",
        "-t",
        "de",
        "--trainpref",
        tmp_path / "train",
        "--joined-dictionary",
        "--destdir",
        out,
    )
    names = [
        "dict.en.txt",
        *(f"train.en-de.{language}.{kind}" for language in ("en", "de") for kind in ("bin", "idx")),
    ]
    theirs = [
        "7d54a1b2a2044066",
        "1ad1b657336bbbbb",
        "6ebecd424f9e764f",
        "d269248633639d7a",
        "e1368ebfbb885372",
    ]
    assert [sha256((out / name).read_bytes())[:16] for name in names] == theirs
