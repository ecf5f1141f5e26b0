"""fairseq's recorded commands for text, through the real programs."""

import re
import shlex
import shutil

import pytest
import torch
from running import TIMED, load_checkpoint, read_metrics
from safetensors.torch import load_file
from text_reference import GPT2, TEXT, answers, linked_copy, names_in, recorded, run_recorded
from trajectories import load_fairseq


def flag_value(command, *flags):
    words = shlex.split(command)
    return next(words[i + 1] for i, word in enumerate(words) if word in flags)


@pytest.mark.parametrize(
    "case", recorded("corpus/preprocess"), ids=lambda case: flag_value(case["command"], "--destdir")
)
def test_preprocessing_gives_the_same_bytes_and_counts(case, tmp_path):
    folder = flag_value(case["command"], "--destdir")
    shutil.copytree(TEXT / "corpus", tmp_path / "corpus", ignore=shutil.ignore_patterns("*-bin"))
    printed = run_recorded(case["command"], cwd=tmp_path).out
    assert re.findall(r" - (\[.*)", printed) == case["logged"]
    ours = {file.name: file.read_bytes() for file in (tmp_path / folder).iterdir()}
    del ours["preprocess.log"]
    assert ours == {file.name: file.read_bytes() for file in (TEXT / folder).iterdir()}


def test_a_large_dictionary_gives_ids_of_32_bits(tmp_path):
    (tmp_path / "dict.txt").write_text("".join(f"w{i} 1\n" for i in range(4, 70000)))
    wide = TEXT / "corpus/wide"
    run_recorded(
        f"preprocess --only-source --trainpref {wide}/train.text --srcdict dict.txt", cwd=tmp_path
    )
    for name in ("train.bin", "train.idx"):
        assert (tmp_path / "data-bin" / name).read_bytes() == (wide / name).read_bytes()


def logged_fields(line):
    """A line in fairseq's simple format, as its keys and printed values less the timings."""
    pairs = re.findall(r"(\w+)=([-\d.e]+)", line) or re.findall(r"\| (\w+) ([-\d.e]+)(?= |$)", line)
    return {key: float(value) for key, value in pairs if key not in {*TIMED, "time_left"}}


def assert_logged_as_in_fairseq(output, expected):
    found = re.findall(r"\]\[(train_inner|train|valid)\]\[INFO\] - (epoch .*)", output)
    expected = [line for line in expected if not line.startswith("fairseq")]
    assert [tag for tag, _ in found] == [line.split()[0] for line in expected]
    pairs = list(zip(found, expected, strict=True))
    if "Loaded checkpoint" in output:
        # fairseq's averages of the epoch so far are not taken over.
        del pairs[[tag for tag, _ in found].index("train")]
    for (tag, line), theirs in pairs:
        ours, theirs = logged_fields(f"{tag} | {line}"), logged_fields(theirs)
        assert list(ours) == list(theirs)
        # Rounding may tip a last printed digit.
        assert ours == pytest.approx(theirs, rel=1e-4, abs=1.1e-3), line


def follow_fairseq(name, tmp_path, *overrides):
    """Repeats a recorded run, checks it, and returns what it printed."""
    theirs = recorded(f"trajectories/{name}")
    output = run_recorded(theirs["command"], *overrides, cwd=linked_copy(tmp_path)).out

    updates = read_metrics(tmp_path / "run", "train_inner")
    for ours, update in zip(updates, theirs["updates"], strict=True):
        assert (ours["num_updates"], ours["epoch"]) == (update["update"], update["epoch"])
        assert (ours["wpb"], ours["bsz"]) == (update["ntokens"], update["nsentences"])
        assert ours["loss"] == pytest.approx(update["loss"], rel=2e-5)
        assert ours["gnorm"] == pytest.approx(update["gnorm"], rel=3e-4)
    # A log line has the rate of the next update.
    rates = [update["lr"] for update in theirs["updates"][1:]]
    assert [row["lr"] for row in updates[:-1]] == pytest.approx(rates, rel=1e-12)
    validations = read_metrics(tmp_path / "run", "valid")
    for ours, validation in zip(validations, theirs["validations"], strict=True):
        assert ours["num_updates"] == validation["update"]
        assert ours["loss"] == pytest.approx(validation["loss"], rel=2e-5)
    assert_logged_as_in_fairseq(output, theirs["logged"])

    saved = load_checkpoint(tmp_path / "run/checkpoint_last.pt")
    start = load_fairseq(
        TEXT / flag_value(theirs["command"], "--restore-file", "--finetune-from-model")
    )["model"]
    assert list(saved["model"]) == list(start)
    for key, final in load_file(TEXT / f"trajectories/{name}.final.safetensors").items():
        if not key.endswith("k_proj.bias"):
            error, travel = saved["model"][key] - final, final - start[key][: len(final)]
            assert error.abs().max() < 4e-4 and error.norm() <= 6e-3 * travel.norm(), key
    state = saved["fairtrain"]["optimizer"]["state"]
    assert sorted({entry["step"] for entry in state.values()}) == theirs["adam_steps"]
    assert not state.keys() & set(theirs["never_updated"])
    return output


@pytest.mark.parametrize("name", names_in("trajectories"))
def test_a_run_follows_fairseqs(name, tmp_path):
    follow_fairseq(name, tmp_path)


def lines_by_row(text):
    """fairseq-generate's lines as {id: [(kind, numbers, text)]}, and its closing line."""
    *lines, closing = text.splitlines()
    rows = {}
    for line in lines:
        label, *fields = line.split("\t")
        kind, row = label.split("-")
        numbers = [float(number) for number in fields.pop(0).split()] if kind in "HDP" else []
        rows.setdefault(int(row), []).append((kind, numbers, fields))
    return rows, closing


def assert_prints_as_fairseq(printed, name):
    (ours, our_score), (theirs, score) = map(
        lines_by_row, (printed, (TEXT / f"generate/{name}.txt").read_text())
    )
    assert our_score == score
    assert ours.keys() == theirs.keys()
    for row, lines in theirs.items():
        for (kind, numbers, text), line in zip(ours[row], lines, strict=True):
            assert (kind, text) == (line[0], line[2])
            assert numbers == pytest.approx(line[1], abs=3e-4)
    return list(ours)


@pytest.mark.parametrize(
    "name", [name for name in names_in("generate") if "command" in recorded(f"generate/{name}")]
)
def test_generation_prints_fairseqs_lines(name):
    theirs = recorded(f"generate/{name}")
    order = assert_prints_as_fairseq(run_recorded(theirs["command"], cwd=TEXT).out, name)
    for batch in theirs["batches"]:
        assert {order.pop(0) for _ in batch} == set(batch)

    # All the finished hypotheses, and not only the printed ones.
    command = re.sub(r" --nbest \d+", "", theirs["command"])
    rows, _ = lines_by_row(run_recorded(command, "--nbest", 9, cwd=TEXT).out)
    for row, hypotheses in enumerate(theirs["hypotheses"]):
        scores = [numbers[0] for kind, numbers, _ in rows[row] if kind == "H"]
        lengths = [len(numbers) for kind, numbers, _ in rows[row] if kind == "P"]
        assert lengths == [len(hypothesis["tokens"]) for hypothesis in hypotheses]
        in_bits = [
            hypothesis["score"] / torch.tensor(2.0).log().item() for hypothesis in hypotheses
        ]
        assert scores == pytest.approx(in_bits, abs=3e-4)


def test_an_old_layout_generates_as_the_new_one():
    command = recorded("generate/prefix")["command"].replace("preln.pt", "preln_legacy.pt")
    assert_prints_as_fairseq(run_recorded(command, cwd=TEXT).out, "prefix")


def test_raw_text_goes_through_bart_as_through_its_python_interface(tmp_path):
    theirs = recorded("generate/bart_forced_bos")
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in theirs["settings"].items()]
    lines = (TEXT / theirs["input"]).read_text().splitlines()
    data = TEXT / "corpus/summaries-bin"
    ours = answers(TEXT / theirs["checkpoint"], lines, tmp_path, data, *GPT2, *flags, "--nbest", 9)
    assert [answer["source"] for answer in ours] == theirs["sources"]
    assert [answer["text"] for answer in ours] == theirs["texts"]
    for answer, hypotheses in zip(ours, theirs["hypotheses"], strict=True):
        for mine, other in zip(answer["hypotheses"], hypotheses, strict=True):
            assert mine["tokens"] == other["tokens"]
            assert mine["score"] == pytest.approx(other["score"], abs=2e-4)
