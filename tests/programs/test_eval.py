"""fairtrain-eval's numbers, against jiwer's."""

import json
import random
import re

import jiwer
import pytest
from dictating import write_subset
from running import CORPUS, run


def read_trn(file):
    return [
        re.fullmatch(r"(.*) \((\w+-\d+)\)", line).groups()
        for line in file.open().read().splitlines()
    ]


def test_counts_equal_jiwers(dictated, tmp_path):
    choose = random.Random(1)

    def sentence(words):
        return " ".join(choose.choices(words, k=choose.randrange(9)))

    # Few words, so that many alignments tie.
    pairs = [(sentence(["A", "BE", "SEE"]), sentence(["A", "BE", "SÉE"])) for _ in range(200)]
    subset = write_subset(tmp_path, "dev-other", pairs)
    ours = json.loads(run("eval", dictated, *subset, "--json", "--out", tmp_path / "out").out)

    heard, said = map(list, zip(*pairs, strict=True))
    theirs = jiwer.process_words(said, heard)
    del ours["swer"]  # jiwer has none; see test_korean.py.
    assert ours == {
        "wer": pytest.approx(100 * theirs.wer, rel=1e-12),
        "cer": pytest.approx(100 * jiwer.cer(said, heard), rel=1e-12),
        "utterances": 200,
        "words": theirs.hits + theirs.substitutions + theirs.deletions,
        "substitutions": theirs.substitutions,
        "insertions": theirs.insertions,
        "deletions": theirs.deletions,
    }
    ids = [f"devother-{line}" for line in range(1, 201)]
    for kind, texts in {"hyp": heard, "ref": said}.items():
        lines = read_trn(tmp_path / f"out/dev-other.{kind}.trn")
        assert lines == list(zip(texts, ids, strict=True))


def test_the_worst_utterances_are_aligned(dictated, tmp_path):
    pairs = [("A CAT", "A CAT"), ("A DOG", "A FROG"), ("SO THE CUT SAT", "THE CAT SAT DOWN")]
    subset = write_subset(tmp_path, "dev", pairs)
    lines = run("eval", dictated, *subset, "--worst", 1).out.splitlines()
    assert lines[0].endswith("dev2.wav: errors 3, words 4")
    assert lines[1:] == [
        "REF: ** THE CAT SAT DOWN",
        "HYP: SO THE CUT SAT ****",
        "     I      S       D",
        "",
        "WER 50.00% (4 errors in 8 words), CER 40.74%, 3 utterances",
        "substitutions 2, insertions 1, deletions 1; sWER 50.00%",
    ]
    assert "dev0.wav" not in run("eval", dictated, *subset).out


def test_letters_serve_as_references(dictated, tmp_path):
    subset = write_subset(tmp_path, "dev", [("A DOG", "A FROG")])
    (tmp_path / "dev.wrd").rename(tmp_path / "dev.txt")
    assert json.loads(run("eval", dictated, *subset, "--json").out)["wer"] == 50
    (tmp_path / "dev.txt").write_text("A DOG\n")
    assert json.loads(run("eval", dictated, *subset, "--json", "--labels", "txt").out)["wer"] == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--beam", 0), "--beam is 0"),
        (("--worst", -1), "--worst is -1"),
        (("--window-seconds", "nan"), "--window-seconds is nan"),
        (("--lm-weight", 1), "need a language model"),
        (("--labels", "phn"), "valid.phn"),
    ],
)
def test_bad_flags_are_refused(flags, message, dictated):
    subset = ("--data", CORPUS, "--subset", "valid")
    assert message in run("eval", dictated, *subset, *flags, status=2).err


@pytest.mark.parametrize(("said", "noticed"), [("Bee", True), ("BEE", False)])
def test_references_in_another_case(said, noticed, dictated, tmp_path):
    result = run("eval", dictated, *write_subset(tmp_path, "dev", [("BEE", said)]))
    assert ("the model writes only upper case" in result.err) == noticed
