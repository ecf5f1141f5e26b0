"""fairtrain-generate beyond fairseq's recorded commands: raw text, scores, ensembles and errors."""

import json
import os
import random
import re
import shutil
import subprocess

import pytest
import sacrebleu
from running import DEADLINE_SECONDS, MODELS, command, run
from text_reference import GPT2, TEXT, TextRun, answers, read_rows

JOINED, PAIRS = TEXT / "corpus/joined-bin", TEXT / "corpus/pairs-bin"
MODEL = TEXT / "checkpoints/transformer_postln.pt"


def printed(kind, *arguments):
    """The text of fairseq-generate's lines of one kind, by id."""
    found = re.findall(
        rf"^{kind}-(\d+)\t(?:.*\t)?(.*)$", run("generate", *arguments).out, re.MULTILINE
    )
    return [text for _, text in sorted((int(row), text) for row, text in found)]


def test_raw_lines_give_the_translations_of_the_binarized_subset_in_their_order(tmp_path):
    lines = (TEXT / "corpus/translation/test.xx").read_text().splitlines()
    expected = printed("D", JOINED, "--path", MODEL, "--remove-bpe")
    (tmp_path / "in").write_bytes(("\ufeff" + "\r\n".join([*lines[:3], " ", *lines[3:]])).encode())
    for flags in ([], ["--buffer-size=4", "--batch-size=3"]):
        ours = run(
            "generate", JOINED, "--path", MODEL, "--input", tmp_path / "in", *flags, "--remove-bpe"
        )
        assert ours.out.splitlines() == [*expected[:3], "", *expected[3:]]


def test_standard_input_is_answered_line_by_line_on_request():
    words = command("generate", JOINED, "--path", MODEL, "--input", "-", "--buffer-size=1")
    lines = (TEXT / "corpus/translation/test.xx").read_text().splitlines(keepends=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["timeout", str(DEADLINE_SECONDS), *words], **pipes) as process:
        for line, expected in zip(lines[:2], printed("H", JOINED, "--path", MODEL), strict=False):
            process.stdin.write(line)
            process.stdin.flush()
            assert process.stdout.readline() == expected + "\n"
    assert process.returncode == 0


def test_a_checkpoint_needs_no_other_file_to_read_raw_text(tmp_path):
    data, raw = tmp_path / "data", TEXT / "corpus/summaries"
    texts = ("--trainpref", raw / "train", "--validpref", raw / "valid", "--testpref", raw / "test")
    run(
        "preprocess",
        "-s",
        "source",
        "-t",
        "target",
        *texts,
        "--joined-dictionary",
        *GPT2,
        "--destdir",
        data,
    )
    trained = TextRun(tmp_path / "run", "bart", f"task.data={data}", "optimization.max_update=30")
    trained.train()
    model, search = trained.checkpoints / "checkpoint_last.pt", ("--max-len-b=8", "--min-len=3")
    expected = printed("D", data, "--path", model, "--bpe=gpt2", "--truncate-source", *search)
    shutil.rmtree(data)
    run(
        "checkpoint",
        "average",
        model,
        shutil.copy(model, tmp_path / "copy.pt"),
        "--out",
        tmp_path / "mean.pt",
    )
    for file in (model, tmp_path / "mean.pt"):
        result = run("generate", "--path", file, "--input", raw / "test.source", *search)
        assert result.out.splitlines() == expected
        assert "cut to the model's 26 positions" in result.err


def test_pairs_of_sentences_get_the_names_of_their_labels(tmp_path):
    first, second, labels = (
        (TEXT / f"corpus/pairs/train.{part}").read_text().splitlines()
        for part in ("input0", "input1", "label")
    )
    lines = [f"{one}\t{two}" for one, two in zip(first, second, strict=True)]
    ours = answers(TEXT / "checkpoints/roberta_classifier.pt", lines, tmp_path, PAIRS, *GPT2)
    rows = zip(read_rows(PAIRS / "input0/train"), read_rows(PAIRS / "input1/train"), strict=True)
    for answer, (one, two) in zip(ours, rows, strict=True):
        assert answer["source"][:21] == [0, *one, 2, *two][:21]
    # fairseq's accuracy on these was 50 of 60. The labels are digits, but not their classes.
    right = sum(answer["text"] == label for answer, label in zip(ours, labels, strict=True))
    assert right == 50


def test_an_ensemble_of_twins_is_one_model_and_shards_share_the_work(tmp_path):
    alone = printed("H", JOINED, "--path", MODEL)
    assert printed("H", JOINED, "--path", f"{MODEL}:{MODEL}") == alone
    shards = ("--batch-size=2", "--num-shards=2")
    halves = [printed("H", JOINED, "--path", MODEL, *shards, f"--shard-id={i}") for i in (0, 1)]
    assert all(halves) and sorted(halves[0] + halves[1]) == sorted(alone)
    assert run("generate", JOINED, "--path", MODEL, "--results-path", tmp_path).out == ""
    assert "Generate test with beam=5" in (tmp_path / "generate-test.txt").read_text()


@pytest.fixture(scope="module")
def punctuated(tmp_path_factory):
    """Data in which every word is awkward for a tokenizer, and a model that copies some of it."""
    folder = tmp_path_factory.mktemp("punctuated")
    words = [
        *(
            "Dog",
            "dogs",
            "1.5",
            "3,",
            ",a",
            "2-3",
            "a-b",
            "é.",
            "...",
            "&amp;",
            "&quot;",
            "&apos;s",
        ),
        *(
            "&apos;",
            "(",
            ")",
            "$",
            "%",
            "?",
            ",",
            ".",
            "@-@",
            "l&apos;",
            "ÉTÉ",
            "中",
            "文",
            "<b>",
            "„",
            "“",
        ),
    ]
    choose = random.Random(0).choices
    lines = "".join(" ".join(choose(words, k=9)) + "\n" for _ in range(80))
    for name in ("text.en", "text.fr"):
        (folder / name).write_text(lines)
    texts = [f"--{split}pref={folder / 'text'}" for split in ("train", "valid", "test")]
    run("preprocess", "-s", "en", "-t", "fr", *texts, "--joined-dictionary", "--destdir", folder)
    trained = TextRun(folder, "transformer", f"task.data={folder}", "optimization.max_update=1")
    trained.train()
    return (
        folder,
        "--path",
        trained.checkpoints / "checkpoint_last.pt",
        "--prefix-size=5",
        "--max-len-b=8",
    )


@pytest.mark.parametrize(
    ("tokenizer", "lower"), [("13a", False), ("13a", True), ("none", False), ("char", False)]
)
def test_the_score_is_sacrebleus(punctuated, tokenizer, lower):
    flags = [
        "--scoring=sacrebleu",
        f"--sacrebleu-tokenizer={tokenizer}",
        *["--sacrebleu-lowercase"] * lower,
    ]
    ours = run("generate", *punctuated, *flags, "--quiet").out
    theirs = sacrebleu.corpus_bleu(
        printed("D", *punctuated), [printed("T", *punctuated)], tokenize=tokenizer, lowercase=lower
    )
    assert ours == f"Generate test with beam=5: {theirs}\n"


@pytest.mark.parametrize("languages", [("en", "fr"), ("fr", "en")])
def test_moses_is_undone_as_by_sacremoses(punctuated, languages):
    from sacremoses import MosesDetokenizer

    flags = ("-s", languages[0], "-t", languages[1])
    theirs = MosesDetokenizer(languages[1])
    expected = [theirs.detokenize(line.split()) for line in printed("T", *punctuated, *flags)]
    assert printed("T", *punctuated, *flags, "--tokenizer=moses") == expected


def test_a_pipe_gets_the_text_itself_and_a_terminal_is_never_steered_by_it(tmp_path):
    model = TEXT / "checkpoints/roberta.pt"
    (tmp_path / "in").write_text("Ma \x1b[2J <mask> lö.\n")
    dictionary = (TEXT / "corpus/bpe/dict.txt").read_text().splitlines()
    # A rare symbol gives way to the escape character's.
    dictionary[-1] = f"{json.loads((TEXT / 'corpus/bpe/encoder.json').read_text())['ě']} 1"
    (tmp_path / "dict.txt").write_text("\n".join(dictionary))
    arguments = ("generate", tmp_path, "--path", model, "--input", tmp_path / "in", *GPT2)
    piped = run(*arguments).out
    assert piped.startswith("Ma \x1b") and "<mask>" not in piped
    reader, terminal = os.openpty()
    subprocess.run(command(*arguments), stdout=terminal, check=True, timeout=DEADLINE_SECONDS)
    assert os.read(reader, 1000).decode().strip() == piped.strip().replace("\x1b", "\\x1b")
    os.close(reader)
    os.close(terminal)


def test_text_that_is_already_cut_gets_a_warning_and_a_way_out(tmp_path):
    cut = TEXT / "corpus/summaries/test.bpe.source"
    model = (
        TEXT / "corpus/summaries-bin",
        "--path",
        TEXT / "checkpoints/bart_summaries.pt",
        "--input",
        cut,
    )
    assert "--bpe none" in run("generate", *model, *GPT2).err
    assert "subwords" not in run("generate", *model, *GPT2, "--bpe=none").err


def test_flags_that_change_nothing_in_fairseq_are_taken():
    harmless = ("--left-pad-source", "False", "--distributed-world-size", 1, "--beam=9", "--beam=5")
    assert printed("H", JOINED, "--path", MODEL, *harmless) == printed("H", JOINED, "--path", MODEL)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([JOINED, "--path", MODEL, "--beam=0"], "between 1 and 1000, not 0\n  at: --beam 0"),
        ([JOINED, "--path", MODEL, "--sampling"], "lacks fairseq's --sampling"),
        ([JOINED, "--path", MODEL, "--iter-decode-max-iter=3"], "lacks fairseq's --iter-decode"),
        ([JOINED, "--path", MODEL, "--gen-subset=dev"], "no subset 'dev'"),
        ([JOINED, "--path", MODEL, "--max-source-positions=4"], "too long.*--truncate-source"),
        ([TEXT / "corpus/separate-bin", "--path", MODEL], "symbols, but the model has 80"),
        (["--path", MODEL], "--input FILE"),
        (["--path", MODEL, "--input", MODEL], "does not carry its dictionary"),
        ([JOINED, "--path", MODEL, "--input", MODEL], "not UTF-8"),
        (["--path", MODELS / "wav2vec_ctc_base.pt", "--input", MODEL], "fairtrain-transcribe"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    assert re.search(message, run("generate", *arguments, status=2).err, re.DOTALL)
