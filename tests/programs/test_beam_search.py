"""Language models and lexicons, through the programs. tests/decode has the search itself."""

import gzip
import json
import shutil
import subprocess

import pytest
from dictating import frames_of, write_audio, write_subset
from running import BIN, CORPUS, run

BUILD_BINARY = BIN / "kenlm-build-binary"
needs_kenlm = pytest.mark.skipif(not BUILD_BINARY.exists(), reason="built without KenLM")

# CAT is likelier than CUT after THE, by 1 in log10, and the other way round after WE.
ARPA = """\
\\data\\
ngram 1=7
ngram 2=2

\\1-grams:
-3\t<unk>
-99\t<s>\t0
-1\t</s>
-1\tTHE\t0
-1\tWE\t0
-1.5\tCAT\t0
-1.5\tCUT\t0

\\2-grams:
-0.5\tTHE CAT
-0.5\tWE CUT

\\end\\
"""
LEXICON = "THE\tT H E |\nWE W E |\nCAT C A T |\nCUT C U T |\nCUT K U T |\n"
PAIRS = [("THE C[UA]T ", "THE CAT"), ("WE C[AU]T", "WE CUT")]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "words.arpa").write_text(ARPA)
    (tmp_path / "lexicon.txt").write_text(LEXICON)
    write_subset(tmp_path, "dev", PAIRS)
    return tmp_path


def evaluate(model, folder, *flags, **options):
    subset = ("--data", ".", "--subset", "dev", "--json")
    return run("eval", model, *subset, *flags, cwd=folder, **options)


def wer(model, folder, *flags):
    return json.loads(evaluate(model, folder, *flags).out)["wer"]


def hear(model, folder, text, *flags):
    write_audio(folder / "x.wav", frames_of(text))
    return run("transcribe", model, "x.wav", *flags, cwd=folder).out.split("\t")[1].strip()


@needs_kenlm
@pytest.mark.parametrize("lexicon", [(), ("--lexicon", "lexicon.txt")])
def test_context_corrects_a_near_miss(lexicon, dictated, files):
    assert wer(dictated, files, *lexicon) == 50
    assert wer(dictated, files, "--lm", "words.arpa", *lexicon) == 0
    assert wer(dictated, files, "--lm", "words.arpa", "--lm-weight", 0, *lexicon) == 50


@needs_kenlm
@pytest.mark.parametrize("kind", ["gzip", "probing", "trie"])
def test_other_forms_of_the_model_load(kind, dictated, files):
    if kind == "gzip":
        (files / "model").write_bytes(gzip.compress(ARPA.encode()))
    else:
        subprocess.run([BUILD_BINARY, kind, "words.arpa", "model"], cwd=files, check=True)
    assert wer(dictated, files, "--lm", "model") == 0

    content = (files / "model").read_bytes()
    (files / "model").write_bytes(content[: len(content) // 2])
    assert "KenLM cannot read" in evaluate(dictated, files, "--lm", "model", status=2).err


@needs_kenlm
def test_only_a_lexicon_forbids_other_words(dictated, files):
    assert hear(dictated, files, "THE DOG", "--lm", "words.arpa") == "THE DOG"
    flags = ("--lm", "words.arpa", "--lexicon", "lexicon.txt")
    assert hear(dictated, files, "WE KUT THE CA[BT]", *flags) == "WE CUT THE CAT"


@needs_kenlm
def test_the_word_score_trades_in_words(dictated, files):
    flags = ("--lm", "words.arpa", "--lm-weight", 0, "--word-score")
    assert hear(dictated, files, "THE[_ ]CAT", *flags, 5) == "THE CAT"
    assert hear(dictated, files, "THE[ _]CAT", *flags, -5) == "THECAT"


@needs_kenlm
@pytest.mark.parametrize(
    "options",
    [
        ("wer_kenlm_model=words.arpa",),
        ("wer_kenlm_model=words.arpa", "wer_lexicon=lexicon.txt", "wer_lm_weight=3"),
        ("""wer_args='("words.arpa","lexicon.txt",2,-1)'""",),
        ("wer_args=[words.arpa, lexicon.txt, 2.5, -1]",),
    ],
)
def test_validation_decodes_wer_with_it_and_raw_wer_without(options, dictated, files, new_run):
    shutil.copy(CORPUS / "dict.ltr.txt", files)
    one = new_run(f"task.data={files}", f"model.w2v_path={dictated}", "optimization.lr=0")
    subsets = ("+dataset.train_subset=dev", "+dataset.valid_subset=dev")
    options = (f"+criterion.{option}" for option in options)
    result = one.train("optimization.max_update=1", *subsets, *options, cwd=files)
    (row,) = one.metrics("dev")
    assert (row["wer"], row["raw_wer"]) == (0, 50)
    assert "dev: HYP: THE CAT" in result.out


def test_a_malformed_tuple_is_refused(new_run):
    assert "not a tuple" in new_run().train("+criterion.wer_args='(a, 2)'", status=2).err


@needs_kenlm
@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", (), "missing, empty or unreadable"),
        ("THE CAT\n", (), "KenLM cannot read"),
        (ARPA.lower(), (), "cannot spell 4 of the language model's 4 words, such as 'the'"),
        (ARPA.lower(), ("--lexicon", "lexicon.txt"), "knows none of the lexicon's words"),
        (ARPA.replace("WE", "|"), (), "a language model of symbols"),
    ],
)
def test_an_unfit_model_is_refused(content, flags, message, dictated, files):
    (files / "words.arpa").write_text(content)
    assert message in evaluate(dictated, files, "--lm", "words.arpa", *flags, status=2).err


@pytest.mark.parametrize(
    ("content", "message"),
    [("\n", "has no words"), ("A A |\nCAT\n", "lexicon.txt:2"), ("CAT c a t |\n", "with 'c'")],
)
def test_an_unfit_lexicon_is_refused(content, message, dictated, files):
    (files / "lexicon.txt").write_text(content)
    assert message in evaluate(dictated, files, "--lexicon", "lexicon.txt", status=2).err


@pytest.mark.skipif(BUILD_BINARY.exists(), reason="built with KenLM")
def test_a_build_without_kenlm_says_so(dictated, files):
    assert "built without KenLM" in evaluate(dictated, files, "--lm", "words.arpa", status=2).err


@needs_kenlm
@pytest.mark.parametrize("window", [40, 1])
def test_lists_of_weights_and_subsets_score_as_each_alone(window, dictated, files):
    write_subset(
        files, "long", [(" ".join(text.strip() for text, _ in PAIRS * 4), "THE CAT WE CUT")]
    )
    search = ("--data", ".", "--lm", "words.arpa", "--window-seconds", window)
    lists = ("--subset", "dev,long", "--lm-weight", "0,2", "--word-score", "-1,-100")
    lines = run("eval", dictated, *search, *lists, "--json", cwd=files).out.splitlines()
    rows = [json.loads(line) for line in lines]
    assert len(rows) == 8 and len({row["wer"] for row in rows}) > 3
    for row in rows:
        alone = [f"--{key.replace('_', '-')}={row.pop(key)}" for key in list(row)[-3:]]
        assert json.loads(run("eval", dictated, *search, *alone, "--json", cwd=files).out) == row
    text = run("eval", dictated, *search, *lists, cwd=files).out
    assert "--lm-weight 2     --word-score -1    WER 0.00%, the best" in text
