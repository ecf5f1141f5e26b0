"""Two ranks under each exchange: NCCL on one card, or Gloo on the CPU."""

import pytest
from comparing import assert_logs_alike
from devices import CPU, PLAIN, TUNED
from launching import compile_library, starter, train
from running import NO_DROPOUT, WORLD, Run

BACKEND = "distributed_training.ddp_backend"
TWO_RANKS = [f"{WORLD}=2", "optimization.update_freq=2"]


@pytest.fixture(scope="module")
def alone(device, tmp_path_factory):
    """One rank that takes four batches an update."""
    run = Run(tmp_path_factory.mktemp("alone"), *device.fine_tuning("base"), *TUNED)
    device.train(run, "optimization.update_freq=4")
    return run


@pytest.mark.parametrize(
    ("exchange", "tolerance"),
    [
        pytest.param([f"{BACKEND}=c10d"], 1e-4, id="overlapped"),
        pytest.param([f"{BACKEND}=legacy_ddp"], 1e-4, id="flat"),
        pytest.param(["distributed_training.zero_sharding=os"], 1e-4, id="sharded"),
        # One rounding to 11 bits, which Adam magnifies where a gradient is small.
        pytest.param(["distributed_training.ddp_comm_hook=fp16"], 2**-10, id="sent-in-fp16"),
    ],
)
def test_two_ranks_equal_one_that_accumulates(exchange, tolerance, device, alone, new_run):
    two = new_run(*alone.overrides, *TWO_RANKS, *exchange)
    assert "2 ranks" in device.train(two)
    assert_logs_alike(two, alone, tolerance)


def test_gossip_equals_that_of_the_cpus_reference(device, new_run):
    options = [*device.fine_tuning("base"), *NO_DROPOUT, *TWO_RANKS, f"{BACKEND}=gossip"]
    expected, run = new_run(*options, *PLAIN), new_run(*options, *TUNED)
    CPU.train(expected)
    assert "2 ranks" in device.train(run)
    assert_logs_alike(run, expected, 1e-4)


def test_a_hung_nccl_collective_is_repaired(device, alone, new_run, tmp_path):
    if not device.is_gpu:
        pytest.skip("NCCL needs a GPU")
    two = new_run(*alone.overrides, *TWO_RANKS, *device.overrides)
    hang = compile_library("hang_nccl.c", tmp_path / "hang_nccl.so")
    with starter(tmp_path) as start:
        text = start(train(two), LD_PRELOAD=hang).finish()
    device.assert_ran_here(text, two.overrides)
    assert "its first collective did not return" in text
    assert "NCCL works with NCCL_P2P_DISABLE=1" in text
    assert_logs_alike(two, alone, 1e-4)
