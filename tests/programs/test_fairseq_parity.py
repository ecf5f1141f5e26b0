"""Whole runs against fairseq's recorded ones. See tests/fixtures/fairseq/README.md."""

import pytest
import torch
from running import HALF, MODELS, read_metrics
from trajectories import TRAJECTORIES, assert_follows_fairseq, follow, load_fairseq


@pytest.mark.parametrize("name", TRAJECTORIES)
def test_trajectory(name, tmp_path):
    assert_follows_fairseq(name, *follow(name, tmp_path))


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
