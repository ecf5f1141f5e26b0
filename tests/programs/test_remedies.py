"""The remedy that an error suggests works when it is followed to the letter."""

import re
import shlex

import pytest


def suggested_overrides(errors):
    """Each KEY=VALUE in the `fix:` lines, as a shell would pass it on."""
    fixes = "\n".join(re.findall(r"^  fix: (.*)", errors, re.M))
    fixes = re.sub(r"raise (\w+\.\w+) to (\d+)", r"\1=\2", fixes)
    written = re.findall(r"""'[\w.]+=[^']+'|"[\w.]+=[^"]+"|\b\w+\.[\w.]+=[^\s,;]+""", fixes)
    return [shlex.split(text)[0] for text in written]


@pytest.mark.parametrize(
    "mistake",
    [
        "dataset.valid_subset=valid,train",
        "optimization.update_freq=1,2",
        "optimizer.adam_betas=0.9,0.98",
        "dataset.valid_subset=''",
        "dataset.max_tokens_valid=1",
        "task.labels=null",
    ],
)
def test_each_suggested_override_mends_the_command(mistake, new_run):
    short = "optimization.max_update=1"
    remedies = suggested_overrides(new_run(short, mistake).train(status=2).err)
    assert remedies
    for remedy in remedies:
        replaces = remedy.split("=")[0] == mistake.split("=")[0]
        new_run(short, *([] if replaces else [mistake]), remedy).train()


@pytest.mark.parametrize("values", ["common.seed=1,2", "task.labels=ltr,wrd", "model.dropout=0,1"])
def test_no_list_is_suggested_for_an_option_that_takes_one_value(values, new_run):
    errors = new_run(values).train(status=2).err
    assert "add --multirun" in errors
    assert suggested_overrides(errors) == []


def test_a_list_of_subsets_is_the_same_experiment_as_their_names_with_commas(new_run):
    run = new_run("optimization.max_update=1")
    run.train("dataset.valid_subset=[valid,train]")
    assert "valid,train" in (run.folder / ".hydra/config.yaml").read_text()
    assert "changed since" not in run.train("dataset.valid_subset='valid,train'").out
