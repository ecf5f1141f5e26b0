"""Runs that fairseq has recorded. tests/fixtures/fairseq/README.md has the tolerances."""

import json
import shutil

import pytest
import torch
from comparing import error_over_travel
from running import CORPUS, REFERENCE, TIMED, load_checkpoint, read_metrics, run
from safetensors.torch import load_file

TRAJECTORIES = sorted(file.stem for file in (REFERENCE / "trajectories").glob("*.json"))


def follow(name, folder, *overrides):
    recorded = json.loads((REFERENCE / f"trajectories/{name}.json").read_text())
    copy = shutil.copytree(REFERENCE, folder / "reference")
    arguments = [*recorded["arguments"], "common.fairseq_padding=true", *overrides]
    return recorded, run("train", *arguments, cwd=copy / recorded["cwd"]), copy / "run"


def logged(output, tag):
    lines = [line.split(" - ", 1)[1] for line in output.splitlines() if f"][{tag}][INFO]" in line]
    rows = map(json.loads, lines)
    return [
        {k: v for k, v in row.items() if k.removeprefix(f"{tag}_") not in TIMED} for row in rows
    ]


def assert_follows_fairseq(name, recorded, result, folder):
    """Takes what follow() returned for the trajectory `name`."""
    updates = read_metrics(folder, "train_inner")
    assert [row["num_updates"] for row in updates] == [row["update"] for row in recorded["updates"]]
    for ours, theirs in zip(updates, recorded["updates"], strict=True):
        assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-4)
        assert ours["gnorm"] == pytest.approx(theirs["gnorm"], rel=1e-3)
        assert ours["ntokens"] == theirs["ntokens"]
    # A log line has the rate of the next update.
    rates = [row["lr"] for row in recorded["updates"][1:]]
    assert [row["lr"] for row in updates[:-1]] == pytest.approx(rates, rel=1e-12)

    for ours, theirs in zip(read_metrics(folder, "valid"), recorded["validations"], strict=True):
        assert ours["num_updates"] == theirs["update"]
        assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-4)
        assert (ours["uer"], ours["wer"]) == pytest.approx((theirs["uer"], theirs["wer"]))

    # The console has fairseq's keys in its order. Rounding may tip a last printed digit.
    for tag, lines in recorded["logged"].items():
        for ours, theirs in zip(logged(result.out, tag), lines, strict=True):
            assert list(ours) == list(theirs)
            for key, value in theirs.items():
                assert type(ours[key]) is type(value)
                assert float(ours[key]) == pytest.approx(float(value), rel=1e-3, abs=1.1e-3), key

    saved = load_checkpoint(folder / "checkpoint_last.pt")
    final = load_file(REFERENCE / f"trajectories/{name}.final.safetensors")
    assert sorted(saved["model"]) == sorted(final)
    start = starting_weights(recorded)
    assert error_over_travel(saved["model"], final, start) < 2e-3
    state = saved["fairtrain"]["optimizer"]["state"]
    steps = {name: state[name]["step"] if name in state else None for name in saved["model"]}
    assert list(steps.items()) == list(recorded["adam_steps"].items())


class Opaque:
    """Stands in for fairseq's classes, so that its checkpoints open without it."""

    def __setstate__(self, state):
        self.__dict__.update(state if isinstance(state, dict) else {"state": state})


def load_fairseq(file):
    names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
    with torch.serialization.safe_globals([(Opaque, name) for name in names]):
        return torch.load(file, weights_only=True)


def starting_weights(recorded):
    keys = ("checkpoint.finetune_from_model=", "checkpoint.restore_file=")
    (argument,) = (text for text in recorded["arguments"] if text.startswith(keys))
    return load_fairseq(CORPUS / argument.split("=")[1])["model"]
