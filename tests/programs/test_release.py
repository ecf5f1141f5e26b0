"""What users typed, read and stored under each release keeps working.

tests/fixtures/release-VERSION holds what that release did. It is never recorded again.
"""

import json
import shutil

import public_names
import pytest
from public_names import FIXTURES
from running import read_metrics, run

# Kernels and the order of sums may change between releases, and differ between processors. These
# are the tolerances for fp32 rounding of tests/fixtures/fairseq/README.md.
TOLERANCES = {"loss": 1e-4, "gnorm": 1e-3, "lr": 1e-9}
COUNTS = ["split", "num_updates", "epoch", "ntokens", "nsentences"]
RELEASES = sorted(FIXTURES.glob("release-*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def each_entry(name):
    """Runs a test on each key and value of every release's NAME.json."""
    cases = [
        pytest.param(release, key, value, id=f"{release.name}:{key}")
        for release in RELEASES
        for key, value in recorded(release, name).items()
    ]
    return pytest.mark.parametrize(("release", "command", "then"), cases)


@each_entry("stopped_runs")
def test_the_same_command_carries_on_a_stopped_run(release, command, then, tmp_path):
    recipe, checkpoints = command, tmp_path / then / "checkpoints"
    shutil.copytree(release / recipe, checkpoints, ignore=shutil.ignore_patterns("finished.*"))
    before = read_metrics(checkpoints)
    public_names.link_inputs(tmp_path, release)
    run("train", "--config-dir", "recipes", "--config-name", recipe, cwd=tmp_path)

    found = read_metrics(checkpoints)
    # These lines hold times, so a run that began afresh would not repeat them.
    assert found[: len(before)] == before
    expected = map(json.loads, (release / recipe / "finished.jsonl").read_text().splitlines())
    for ours, theirs in zip(found, expected, strict=True):
        assert theirs.keys() <= ours.keys()
        assert [ours.get(key) for key in COUNTS] == [theirs.get(key) for key in COUNTS]
        for key in TOLERANCES.keys() & theirs.keys():
            assert ours[key] == pytest.approx(theirs[key], rel=TOLERANCES[key]), (key, ours)


@each_release
def test_no_option_or_choice_is_gone(release):
    today = public_names.options()
    assert recorded(release, "options").keys() <= today.keys()
    for key, option in recorded(release, "options").items():
        assert set(option["choices"]) <= set(today[key]["choices"]), key
        # An option that names no components is for all of its group.
        assert set(option["components"]) <= set(today[key]["components"] or option["components"])


@each_release
def test_each_options_flag_sets_the_same_key(release):
    """A new option with the same last name could take the flag over."""
    expected = recorded(release, "option_flags")
    assert public_names.keys_set_by(list(expected)) == expected


@each_entry("flags")
def test_no_flag_is_gone(release, command, then):
    assert set(then) <= set(public_names.flags(command))


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("release-*/library.json")))
def test_no_function_of_the_library_is_gone(file):
    then = json.loads(file.read_text())["functions"]
    assert then and set(then) <= set(public_names.exported_functions())


@each_entry("output_fields")
def test_no_output_field_is_gone(release, command, then):
    assert set(then) <= set(public_names.output_fields(command, release))


@each_entry("run_folders")
def test_a_command_finds_the_same_folder(release, command, then):
    """Another name would start users' unfinished runs afresh."""
    assert public_names.default_folder(command, release) == then


def test_a_folder_that_the_first_release_prepared_passes_the_check_and_trains(new_run):
    prepared = FIXTURES / "release-0.1.0/prepared"
    assert "is fit for training" in run("prepare", "--check", prepared).out
    training = new_run(f"task.data={prepared}")
    assert "skipped" not in training.train().text
    assert len(training.losses()) == 6
