"""Whole runs against fairseq's recorded ones. See tests/fixtures/fairseq/README.md."""

import json
import shutil

import pytest
import torch
from comparing import error_over_travel
from running import CORPUS, HALF, MODELS, REFERENCE, TIMED, load_checkpoint, read_metrics, run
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
    return [{k: v for k, v in row.items() if k.removeprefix("valid_") not in TIMED} for row in rows]


@pytest.mark.parametrize("name", TRAJECTORIES)
def test_trajectory(name, tmp_path):
    recorded, result, folder = follow(name, tmp_path)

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


def load_fairseq(file):
    names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
    with torch.serialization.safe_globals([(Opaque, name) for name in names]):
        return torch.load(file, weights_only=True)


def starting_weights(recorded):
    keys = ("checkpoint.finetune_from_model=", "checkpoint.restore_file=")
    (argument,) = (text for text in recorded["arguments"] if text.startswith(keys))
    return load_fairseq(CORPUS / argument.split("=")[1])["model"]


def test_trajectory_on_three_ranks(tmp_path):
    """Four batches in an update of six: one rank has two, and none a second on the others."""
    overrides = ["distributed_training.distributed_world_size=3", "optimization.update_freq=[2]"]
    recorded, _, folder = follow("clip_decay_accumulate", tmp_path, *overrides)
    losses = [row["loss"] for row in read_metrics(folder, "train_inner")]
    assert losses == pytest.approx([row["loss"] for row in recorded["updates"]], rel=1e-4)
    assert read_metrics(folder, "valid")[-1]["wer"] == recorded["validations"][-1]["wer"]


def test_a_fairseq_fp16_run_is_carried_on_from_its_flat_optimizer_state(new_run, tmp_path):
    content = load_fairseq(MODELS / "wav2vec_ctc_base.pt")
    del content["task_state"], content["extra_state"]["metrics"]
    optimizer = content["last_optimizer_state"]
    # In fp16 every parameter has a gradient at every update.
    for place, weight in enumerate(content["model"].values()):
        zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        optimizer["state"].setdefault(place, zeros)["step"] = 156
    torch.save(content, tmp_path / "separate.pt")

    parts = [optimizer["state"][place] for place in range(len(content["model"]))]
    flat = {n: torch.cat([part[n].flatten() for part in parts]) for n in ("exp_avg", "exp_avg_sq")}
    optimizer.update(state={0: {"step": 156, **flat}}, loss_scale=16.0)
    optimizer["param_groups"][0]["params"] = [0]
    torch.save(content, tmp_path / "flat.pt")

    half = [*HALF, "common.fp16_init_scale=16"]
    separate, joined = (new_run(*half, "optimization.max_update=158") for _ in range(2))
    separate.train(f"checkpoint.restore_file={tmp_path / 'separate.pt'}")
    result = joined.train(
        f"checkpoint.restore_file={tmp_path / 'flat.pt'}", "common.fp16_init_scale=1"
    )
    assert joined.results() == separate.results()
    assert [row["num_updates"] for row in joined.metrics("train_inner")] == [157, 158]
    assert "Adam's weight_decay stays 0, as in the fairseq run" in result.out


@pytest.mark.parametrize("layout", ["legacy", "legacy_fp16", "omegaconf"])
def test_every_layout_starts_the_same_run(layout, new_run):
    plain = new_run(f"model.w2v_path={MODELS / 'wav2vec2_base.pt'}")
    other = new_run(f"model.w2v_path={MODELS / f'wav2vec2_base_{layout}.pt'}")
    for each in (plain, other):
        each.train("optimization.max_update=2")
    # Weights that were rounded to 11 bits move the loss in its third digit.
    assert other.losses() == pytest.approx(plain.losses(), rel=5e-3 if "fp16" in layout else 0)
