"""The Zipformer on the tuned path gives what the reference on a CPU gives."""

import pytest
from comparing import assert_logs_alike
from devices import CPU, PLAIN, PRECISIONS, TUNED
from zipformer_runs import ZipformerRun

TWO_UPDATES = ["optimization.max_update=2", "optimization.update_freq=2"]


@pytest.mark.parametrize(
    ("precision", "tolerance"), [(None, 1e-4), ("fp16", 20 * 2**-11), ("bf16", 20 * 2**-8)]
)
def test_each_precision_follows_the_cpus_reference(precision, tolerance, device, tmp_path):
    expected = ZipformerRun(tmp_path / "cpu", *TWO_UPDATES, *PLAIN)
    CPU.train(expected)
    run = ZipformerRun(tmp_path / "tuned", *TWO_UPDATES, *TUNED, *PRECISIONS.get(precision, []))
    device.train(run)
    assert_logs_alike(run, expected, tolerance)


def test_its_tuned_ops_pass_their_check(device, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    run = ZipformerRun(tmp_path / "run", *PRECISIONS["bf16"], "optimization.max_update=1")
    text = device.train(run, *device.choose(cpu=["common.kernels_on_cpu=true"], gpu=[]))
    assert "kernels: tuned ctc, swoosh, lattice\n" in text
