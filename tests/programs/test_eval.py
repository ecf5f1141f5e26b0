"""fairtrain-eval's numbers, against jiwer's."""

import json
import random
import re

import jiwer
import pytest
from dictating import write_subset
from running import CORPUS, peak_megabytes, run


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
        "substitutions 2, insertions 1, deletions 1",
    ]
    assert "dev0.wav" not in run("eval", dictated, *subset).out


def test_the_same_rules_apply_to_both_sides(dictated, tmp_path):
    subset = write_subset(tmp_path, "dev", [("A CAT SAT", "A\u00a0cat, [cough] sat.")])

    def score(*flags):
        found = json.loads(run("eval", dictated, *subset, "--json", *flags).out)
        return found["words"], found["wer"]

    assert score() == (4, 75)
    assert score("--normalize") == score("--case", "lower") == (3, 0)
    assert score("--keep", ",") == (3, pytest.approx(100 / 3))


def test_results_by_speaker(dictated, tmp_path):
    pairs = [("A CAT", "A CAT"), ("A DOG", "A FROG"), ("SO", "GO")]
    subset = [*write_subset(tmp_path, "dev", pairs), "--by-speaker"]
    assert "dev.spk" in run("eval", dictated, *subset, status=2).err
    (tmp_path / "dev.spk").write_text("ann-1\nann-1\nbo\x1b\n")
    found = json.loads(run("eval", dictated, *subset, "--json", "--out", tmp_path).out)
    assert {name: one["wer"] for name, one in found["speakers"].items()} == {
        "ann-1": 25,
        "bo\x1b": 100,
    }
    assert [name for _, name in read_trn(tmp_path / "dev.ref.trn")] == ["ann1-1", "ann1-2", "bo-3"]
    assert (
        " 100.00%   50.00%           1         1  bo\\x1b\n" in run("eval", dictated, *subset).out
    )


def test_the_terminal_gets_no_control_codes_and_swer_only_for_korean(dictated, tmp_path):
    shown = run("eval", dictated, *write_subset(tmp_path, "dev", [("A", "두 \x1b[2J")])).out
    assert "REF: 두 \\x1b[2J" in shown and "sWER" in shown


def test_an_hour_of_text_is_scored_in_little_memory(dictated, tmp_path):
    def peak(words):
        pair = ("SO THE CAT " * (words // 3), "A DOG SAT " * (words // 3))
        return peak_megabytes("eval", dictated, *write_subset(tmp_path, f"d{words}", [pair]))

    # A whole table of the letters would take 450 MB more.
    assert peak(9000) < peak(900) + 150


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
        (("--language", "Turkish"), "ISO 639"),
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
