"""How alike two runs must be."""

import pytest
import torch

# The keys' bias has no effect on attention. Its gradient is rounding noise, which Adam magnifies.
# So it is for a part of each of these in a Zipformer.
NOISE = ("_attn.k_proj.bias", "self_attn_weights.in_proj.bias", "linear_pos.weight")


def assert_identical(first, second):
    """Two runs ended with the same bits and logged the same numbers."""
    ours, theirs = first.weights(), second.weights()
    assert list(ours) == list(theirs)
    assert [name for name in ours if not torch.equal(ours[name], theirs[name])] == []
    assert first.results() == second.results()


def differ_in_some_bit(first, second):
    """Sums in another order leave a trace in the weights, even where every loss rounds alike."""
    ours, theirs = first.weights(), second.weights()
    return any(not torch.equal(ours[name], theirs[name]) for name in ours)


def error_over_travel(weights, expected, start):
    """The distance from `expected`, as a share of the distance that training covered."""
    names = [name for name in expected if not name.endswith(NOISE)]
    error = sum((weights[name].double() - expected[name]).square().sum() for name in names)
    travel = sum((expected[name].double() - start[name]).square().sum() for name in names)
    assert travel > 0
    return float((error / travel).sqrt())


def assert_logs_alike(first, second, tolerance):
    """Each logged loss is within `tolerance`. So is each gradient norm, or else within 1e-3."""
    ours, theirs = first.metrics(), second.metrics()
    assert [(row["split"], row["num_updates"]) for row in ours] == [
        (row["split"], row["num_updates"]) for row in theirs
    ]
    for mine, other in zip(ours, theirs, strict=True):
        assert mine["loss"] == pytest.approx(other["loss"], rel=tolerance, abs=0)
        assert mine.get("gnorm", 0) == pytest.approx(
            other.get("gnorm", 0), rel=max(tolerance, 1e-3)
        )
        assert mine["bsz"] == other["bsz"]


def assert_same_to_rounding(first, second, start):
    """With the fairseq trajectories' tolerances; see tests/fixtures/fairseq/README.md."""
    assert_logs_alike(first, second, 1e-4)
    assert error_over_travel(first.weights(), second.weights(), start) < 2e-3
