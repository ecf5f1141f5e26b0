"""The declared options: their help, their reference and their defaults."""

import ast
import json
import re

import pytest
from running import REFERENCE, ROOT, run
from text_reference import recorded as recorded_text

ROW = re.compile(r"^\| `([\w.]+)` \| .*? \| `(.*?)` \| .*?(?: For ([\w, ]+)\.)? \|$", re.MULTILINE)

# Where our default is not fairseq's, and why.
DIFFERENT = {
    "distributed_training.distributed_world_size": "fairseq's is also the GPU count, but a number",
    "distributed_training.nprocs_per_node": "the same",
    "distributed_training.heartbeat_timeout": "a hang should end the job",
    "model.w2v_path": "without one, the weights are random",
    "task.data": "translation cannot do without it in fairseq either",
    "task.num_classes": "fairseq refuses its own default",
    "task.eval_bleu_remove_bpe": "the same, under its name among the choices",
    "task.normalize": "it follows the model",
    "task.sample_rate": "for clips it is the video's rate, which AV-HuBERT's 16000 stands for",
    "task.single_target": "for clips it follows task.fine_tuning, which is all that works",
}


@pytest.fixture(scope="module")
def reference():
    return run("train", "--help", "all").out


def test_the_reference_is_current(reference):
    assert (ROOT / "docs/options.md").read_text() == reference, (
        "to regenerate it: build/bin/fairtrain-train --help all > docs/options.md"
    )


def comparable(value):
    """fairseq keeps some lists as Python text."""
    if isinstance(value, str) and value.startswith(("[", "(")):
        return evaluate(ast.parse(value, mode="eval").body)
    return value


def evaluate(node):
    if not isinstance(node, ast.BinOp):
        value = ast.literal_eval(node)
        return list(value) if isinstance(value, tuple) else value
    left, right = evaluate(node.left), evaluate(node.right)
    return left + right if isinstance(node.op, ast.Add) else left * right


def test_defaults_are_fairseqs(reference):
    recorded = json.loads((REFERENCE / "defaults.json").read_text())
    for group in ("task", "criterion"):
        recorded[group] |= recorded_text("defaults")[group]
    compared, different = set(), {}
    for key, default, owners in ROW.findall(reference):
        group, *_, name = key.split(".")
        if key.startswith("model.w2v_args.model."):
            candidates = [recorded["model"]["wav2vec2"], recorded["model"]["hubert"]]
        elif group in ("task", "model", "criterion", "optimizer", "lr_scheduler"):
            names = re.search(rf"`{group}._name` \| one of ([\w, ]+) \|", reference)[1]
            own = [recorded[group][n] for n in owners.split(", ") if n in recorded[group]]
            candidates = own or [recorded[group].get(n, {}) for n in names.split(", ")]
            if owners == "audio_classification":
                continue  # The recorded release of fairseq lacks it.
            if re.match("transformer|bart|roberta|zipformer|lhotse_cuts|eden", owners):
                continue  # C++ tests compare their defaults with their architectures' or icefall's.
        else:
            candidates = [recorded.get(group, {})]
        ours = default if default == "???" else json.loads(default)
        for option in (options[name] for options in candidates if name in options):
            theirs = option.get("default", "???")
            compared.add(key)
            # Where fairseq's follows another option, ours is null and its help names that option.
            follows = "interpolation" in option and ours is None
            if comparable(ours) != comparable(theirs) and not follows:
                different[key] = (ours, theirs)
    assert len(compared) > 100
    assert different.keys() == DIFFERENT.keys(), different


def test_help_lists_the_groups(reference):
    text = run("train", "--help").out
    for group in re.findall(r"^## (\w+)", reference, re.MULTILINE):
        assert f"\n  {group} " in text
    assert "wav2vec_ctc" in text


@pytest.mark.parametrize("topic", ["dataset.max_tokens", "max_tokens", "--max-tokens"])
def test_help_explains_an_option(topic):
    text = run("train", "--help", topic).out
    assert text.startswith("dataset.max_tokens, --max-tokens\n    The most samples in a batch")
    assert text.endswith("integer, at least 1. Default: null\n")


def test_help_explains_groups_components_and_what_only_fairseq_has():
    text = run("train", "--help", "lr_scheduler").out
    assert "lr_scheduler._name=cosine" in text and "lr_scheduler.hold_steps" in text
    text = run("train", "--help", "cosine").out
    assert "lr_scheduler.t_mult" in text and "hold_steps" not in text
    assert "cannot change the result" in run("train", "--help", "common.plasma_path").out
    errors = run("train", "--help", "dataset.max_token", status=2).err
    assert "did you mean 'dataset.max_tokens'" in errors
