"""What users typed, read and stored under release 0.1.0 keeps working.

tests/fixtures/release-0.1.0 holds what that release did. It is never recorded again.
"""

import json
import shutil

import public_names
import pytest
from public_names import RELEASE
from running import read_metrics, run

# Kernels and the order of sums may change between releases, and differ between processors. These
# are the tolerances for fp32 rounding of tests/fixtures/fairseq/README.md.
TOLERANCES = {"loss": 1e-4, "gnorm": 1e-3, "lr": 1e-9}
COUNTS = ["split", "num_updates", "epoch", "ntokens", "nsentences"]


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


@pytest.mark.parametrize("recipe", recorded("stopped_runs"))
def test_the_same_command_carries_on_a_stopped_run(recipe, tmp_path):
    checkpoints = tmp_path / recorded("stopped_runs")[recipe] / "checkpoints"
    shutil.copytree(RELEASE / recipe, checkpoints, ignore=shutil.ignore_patterns("finished.*"))
    before = read_metrics(checkpoints)
    public_names.link_inputs(tmp_path)
    run("train", "--config-dir", "recipes", "--config-name", recipe, cwd=tmp_path)

    found = read_metrics(checkpoints)
    # These lines hold times, so a run that began afresh would not repeat them.
    assert found[: len(before)] == before
    expected = map(json.loads, (RELEASE / recipe / "finished.jsonl").read_text().splitlines())
    for ours, theirs in zip(found, expected, strict=True):
        assert theirs.keys() <= ours.keys()
        assert [ours.get(key) for key in COUNTS] == [theirs.get(key) for key in COUNTS]
        for key in TOLERANCES.keys() & theirs.keys():
            assert ours[key] == pytest.approx(theirs[key], rel=TOLERANCES[key]), (key, ours)


def test_no_option_or_choice_is_gone():
    today = public_names.options()
    assert recorded("options").keys() <= today.keys()
    for key, option in recorded("options").items():
        assert set(option["choices"]) <= set(today[key]["choices"]), key
        # An option that names no components is for all of its group.
        assert set(option["components"]) <= set(today[key]["components"] or option["components"])


def test_each_options_flag_sets_the_same_key():
    """A new option with the same last name could take the flag over."""
    expected = recorded("option_flags")
    assert public_names.keys_set_by(list(expected)) == expected


@pytest.mark.parametrize("command", recorded("flags"))
def test_no_flag_is_gone(command):
    assert set(recorded("flags")[command]) <= set(public_names.flags(command))


@pytest.mark.parametrize("command", recorded("output_fields"))
def test_no_output_field_is_gone(command):
    assert set(recorded("output_fields")[command]) <= set(public_names.output_fields(command))


@pytest.mark.parametrize("arguments", recorded("run_folders"))
def test_a_command_finds_the_same_folder(arguments):
    """Another name would start users' unfinished runs afresh."""
    assert public_names.default_folder(arguments) == recorded("run_folders")[arguments]


def test_a_folder_that_it_prepared_passes_the_check_and_trains(new_run):
    assert "is fit for training" in run("prepare", "--check", RELEASE / "prepared").out
    training = new_run(f"task.data={RELEASE / 'prepared'}")
    assert "skipped" not in training.train().text
    assert len(training.losses()) == 6
