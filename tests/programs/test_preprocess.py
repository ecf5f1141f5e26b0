"""fairtrain-preprocess on raw, untidy and wrong text. test_text_parity.py has fairseq's cases."""

import re
import shutil

import pytest
from running import run
from text_reference import GPT2, TEXT, read_rows

PAIR = ("-s", "xx", "-t", "yy")


def outputs(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".log")
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.fixture
def raw(tmp_path):
    return shutil.copytree(TEXT / "corpus/translation", tmp_path / "raw")


def binarize(raw, out, *more, **options):
    texts = [f"--{split}pref={raw / split}" for split in ("train", "valid", "test")]
    return run(
        "preprocess", *PAIR, *texts, "--joined-dictionary", "--destdir", out, *more, **options
    )


def test_gpt2_bpe_on_raw_text_gives_the_data_of_fairseqs_script(out):
    texts = [
        f"--{split}pref={TEXT}/corpus/summaries/{split}" for split in ("train", "valid", "test")
    ]
    dictionary = ("--srcdict", TEXT / "corpus/bpe/dict.txt", "--joined-dictionary")
    run("preprocess", "-s", "source", "-t", "target", *texts, *dictionary, *GPT2, "--destdir", out)
    ours = outputs(out)
    assert ours.pop("tokenizer/vocab.bpe") and ours.pop("tokenizer/encoder.json")
    assert ours == outputs(TEXT / "corpus/summaries-bin")


def test_sentencepiece_gives_the_pieces_of_its_own_library(tmp_path, out):
    import sentencepiece

    text = TEXT / "corpus/summaries/train.source"
    sentencepiece.SentencePieceTrainer.train(
        input=text, model_prefix=tmp_path / "m", vocab_size=40, minloglevel=2
    )
    model = ("--bpe", "sentencepiece", "--sentencepiece-model", tmp_path / "m.model")
    run("preprocess", "--only-source", "--trainpref", text, *model, "--destdir", out)
    symbols = [row.split()[0] for row in (out / "dict.txt").read_text().splitlines()]
    ours = [[symbols[token - 4] for token in row[:-1]] for row in read_rows(out / "train")]
    processor = sentencepiece.SentencePieceProcessor(str(tmp_path / "m.model"))
    assert ours == processor.encode(text.read_text().splitlines(), out_type=str)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.removesuffix(b"\n"),
    ],
    ids=["windows", "no_last_newline"],
)
def test_text_as_editors_save_it_gives_the_same_files(raw, out, save):
    for file in raw.iterdir():
        file.write_bytes(save(file.read_bytes()))
    binarize(raw, out)
    assert outputs(out) == outputs(TEXT / "corpus/joined-bin")


def test_many_blocks_keep_their_order_on_any_number_of_threads(tmp_path):
    (tmp_path / "text").write_text("".join(f"w{i % 997} " * (i % 7) + "\n" for i in range(80_000)))
    for workers in (1, 8):
        run(
            "preprocess",
            "--only-source",
            "--trainpref=text",
            f"--workers={workers}",
            f"--destdir={workers}",
            cwd=tmp_path,
        )
    assert outputs(tmp_path / "1") == outputs(tmp_path / "8")
    assert [len(row) for row in read_rows(tmp_path / "8/train")] == [
        i % 7 + 1 for i in range(80_000)
    ]


def test_several_validation_sets_and_a_source_alone_get_fairseqs_names(raw, out):
    both = f"{raw / 'valid'},{raw / 'test'}"
    run(
        "preprocess",
        "-s",
        "xx",
        "--only-source",
        "--trainpref",
        raw / "train",
        "--validpref",
        both,
        "--destdir",
        out,
    )
    splits = [
        f"{split}.xx-None.xx.{kind}"
        for split in ("train", "valid", "valid1")
        for kind in ("bin", "idx")
    ]
    assert sorted(outputs(out)) == ["dict.xx.txt", *splits]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("test.yy", lambda text: text + b"one more\n", "source lines but"),
        ("valid.xx", lambda text: b"ok\ncaf\xe9\n", "not UTF-8\n  at: .*valid.xx:2"),
        ("valid.xx", lambda text: text.decode().encode("utf-16"), "UTF-16"),
        ("test.xx", lambda text: b"", "this file is empty"),
    ],
)
def test_wrong_text_is_named_and_leaves_nothing_behind(raw, out, name, spoil, message):
    (raw / name).write_bytes(spoil((raw / name).read_bytes()))
    assert re.search(message, binarize(raw, out, status=2).err)
    assert [file.name for file in out.iterdir()] == ["preprocess.log"]


def test_a_dictionary_is_never_replaced_by_another(raw, out):
    binarize(raw, out)
    before = outputs(out)
    assert "a dictionary already" in binarize(raw, out, status=2).err
    other = TEXT / "corpus/separate-bin/dict.xx.txt"
    assert "a dictionary already" in binarize(raw, out, "--srcdict", other, status=2).err
    binarize(raw, out, "--srcdict", out / "dict.xx.txt")
    assert outputs(out) == before


def test_text_that_is_already_in_subwords_is_not_cut_again(out):
    cut = (
        "--only-source",
        "--trainpref",
        TEXT / "corpus/summaries/train.bpe.source",
        "--destdir",
        out,
    )
    assert "already in subwords" in run("preprocess", *cut, *GPT2, status=2).err
    assert (
        "needs --sentencepiece-model"
        in run("preprocess", *cut, "--bpe=sentencepiece", status=2).err
    )


def test_a_folder_keeps_to_its_tokenizer(out):
    texts = ("--only-source", "--destdir", out, "--srcdict", TEXT / "corpus/bpe/dict.txt")
    raw = TEXT / "corpus/summaries/test.source"
    run("preprocess", *texts, "--trainpref", raw, *GPT2)
    assert "add --bpe gpt2" in run("preprocess", *texts, "--testpref", raw, status=2).err
    run("preprocess", *texts, "--testpref", raw, "--bpe=gpt2")
    run("preprocess", *texts, "--validpref", raw.with_name("test.bpe.source"), "--bpe=none")
    assert read_rows(out / "train") == read_rows(out / "test") == read_rows(out / "valid")


def test_a_file_that_holds_no_merges_is_refused(raw, out, tmp_path):
    (tmp_path / "empty").touch()
    for file, message in [
        (tmp_path / "empty", "is empty"),
        (TEXT / "corpus/bpe/dict.txt", "counts"),
    ]:
        assert message in binarize(raw, out, "--bpe=subword_nmt", "--bpe-codes", file, status=2).err


def test_a_joined_dictionary_has_both_languages_even_for_the_source_alone(raw, out):
    binarize(raw, out, "--only-source")
    assert outputs(out)["dict.xx.txt"] == outputs(TEXT / "corpus/joined-bin")["dict.xx.txt"]
