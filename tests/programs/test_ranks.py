"""An update does not depend on the ranks that make it."""

import pytest
import torch
from comparing import assert_identical, assert_same_to_rounding, error_over_travel
from running import ROOT, WORLD, Run, read_metrics, run

BACKEND = "distributed_training.ddp_backend"
SHARDED = "distributed_training.zero_sharding=os"


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """One rank, four batches an update."""
    one = Run(tmp_path_factory.mktemp("alone"))
    one.train("optimization.update_freq=4")
    return one


@pytest.mark.parametrize("backend", ["c10d", "pytorch_ddp", "legacy_ddp", "no_c10d"])
def test_two_ranks_equal_one_that_accumulates(backend, alone, new_run, starting_weights):
    two = new_run(f"{WORLD}=2", f"{BACKEND}={backend}", "optimization.update_freq=2")
    # Each tensor gets a bucket of its own in one of the two runs of the Reducer.
    two.train(f"distributed_training.bucket_cap_mb={0 if backend == 'c10d' else 25}")
    assert_same_to_rounding(two, alone, starting_weights)


@pytest.mark.parametrize("backend", ["c10d", "legacy_ddp"])
def test_fewer_batches_than_ranks(backend, new_run, starting_weights):
    """An epoch has two batches, and validation one."""
    one, four = new_run("dataset.batch_size=16"), new_run("dataset.batch_size=16")
    assert "an update takes 2 batches on 1 rank," in one.train("optimization.update_freq=4").out
    four.train(f"{WORLD}=4", f"{BACKEND}={backend}")
    assert_same_to_rounding(four, one, starting_weights)
    assert {row["nsentences"] for row in four.metrics("valid")} == {8}


def test_a_frozen_front_end_and_recomputed_layers_need_no_flag(new_run, starting_weights):
    one, two = new_run("model.feature_grad_mult=0"), new_run("model.feature_grad_mult=0")
    one.train("optimization.update_freq=2")
    two.train(f"{WORLD}=2", "model.checkpoint_activations=true")
    assert_same_to_rounding(two, one, starting_weights)


@pytest.mark.parametrize("precision", [[], ["common.bf16=true", "common.half_on_cpu=true"]])
def test_a_sharded_optimizer_makes_the_same_updates(precision, new_run):
    whole, sharded = new_run(f"{WORLD}=3", *precision), new_run(f"{WORLD}=3", SHARDED, *precision)
    whole.train()
    sharded.train()
    assert_identical(sharded, whole)
    ours, theirs = (
        each.checkpoint()["fairtrain"]["optimizer"]["state"] for each in (sharded, whole)
    )
    assert list(ours) == list(theirs)
    assert all(torch.equal(ours[name]["exp_avg_sq"], theirs[name]["exp_avg_sq"]) for name in ours)


def test_a_run_moves_between_rank_counts_sharded_or_not(alone, new_run, starting_weights):
    moved = new_run()
    moved.train(f"{WORLD}=4", SHARDED, "optimization.max_update=2")
    moved.train("optimization.update_freq=4", "optimization.max_update=4")
    moved.train(f"{WORLD}=2", SHARDED, "optimization.update_freq=2")
    assert_same_to_rounding(moved, alone, starting_weights)


@pytest.mark.parametrize("backend", ["c10d", "legacy_ddp"])
def test_gradients_sent_in_16_bits(backend, alone, new_run, starting_weights):
    two = new_run(f"{WORLD}=2", f"{BACKEND}={backend}", "optimization.update_freq=2")
    two.train("distributed_training.ddp_comm_hook=fp16")
    # fp16 keeps 11 bits: an error that shows, yet far below the distance travelled.
    assert 1e-5 < error_over_travel(two.weights(), alone.weights(), starting_weights) < 2e-2


def rank_weights(gossiping):
    ranks = gossiping.checkpoint()["fairtrain"]["optimizer"]["ranks"]
    return torch.stack([torch.cat([w.flatten() for w in rank["model"].values()]) for rank in ranks])


def test_gossip_reaches_the_mean_in_one_cycle(new_run):
    gossiping = new_run(f"{WORLD}=4", f"{BACKEND}=gossip", "model.freeze_finetune_updates=0")
    gossiping.train("optimization.max_update=3")
    before = rank_weights(gossiping)
    assert before.std(0).max() > 1e-5
    saved = torch.cat([weight.flatten() for weight in gossiping.weights().values()])
    torch.testing.assert_close(saved, before.mean(0), rtol=1e-6, atol=1e-7)

    gossiping.train("optimization.max_update=5", "optimization.lr=0")
    after = rank_weights(gossiping)
    torch.testing.assert_close(after, before.mean(0).expand_as(after), rtol=1e-6, atol=1e-7)


def test_gossip_learns_and_resumes_exactly(new_run):
    """Three ranks: every third update leaves one of them without a batch."""
    options = [f"{WORLD}=3", f"{BACKEND}=gossip", "optimization.max_update=30"]
    straight, resumed = new_run(*options), new_run(*options)
    straight.train()
    resumed.train("optimization.max_update=9")
    resumed.train()
    assert_identical(resumed, straight)
    epochs = [row["loss"] for row in straight.metrics("train")]
    assert sum(epochs[-3:]) < 0.8 * sum(epochs[:3])


@pytest.mark.parametrize("layers", [1, pytest.param(12, marks=pytest.mark.speech)])
def test_the_base_recipe_runs_on_eight_ranks(layers, tmp_path):
    result = run(
        "train",
        *("--config-dir", ROOT / "configs/finetune", "--config-name", "base"),
        *(
            f"{WORLD}=8",
            "dataset.max_tokens=200000",
            "optimization.max_update=2",
            "common.cpu=true",
            f"model.w2v_args.model.encoder_layers={layers}",
        ),
        cwd=tmp_path,
    )
    assert "launcher: none; 8 ranks" in result.out
    (folder,) = tmp_path.glob("outputs/base-*/checkpoints")
    (validation,) = read_metrics(folder, "valid")
    assert validation["num_updates"] == 2
    assert (folder / "checkpoint_last.pt").stat().st_size > layers * 85_000_000
    for file in folder.glob("*.pt"):
        file.unlink()
