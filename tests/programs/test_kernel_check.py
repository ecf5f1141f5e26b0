"""common.kernels=auto and the doctor's table, through the real programs and the real tuned ops."""

import re
import signal
from pathlib import Path

import pytest
from comparing import assert_identical
from launching import eventually, is_alive
from running import DEADLINE_SECONDS, WORLD, read_until, run

ON_CPU = "common.kernels_on_cpu=true"
SHORT = "optimization.max_update=3"
CHECKING = "checking the tuned kernels"
OPS = {
    *("first_convolution", "strided_convolution", "norm_gelu", "linear", "bias_gelu"),
    *("residual_norm", "attention", "ctc", "adam", "swoosh", "lattice"),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/fairtrain/kernels"


def entries(cache):
    """Each file of the cache, with a time that tells whether it was written again."""
    return {file: file.stat().st_mtime_ns for file in cache.glob("*/*")}


def test_a_cpu_runs_the_reference_and_checks_nothing(new_run, cache):
    text = new_run(SHORT).train().text
    assert "kernels: the reference for every op" in text
    assert CHECKING not in text
    assert not cache.exists()


def test_checked_kernels_run_and_are_checked_once(new_run, cache):
    first, second = new_run(SHORT, ON_CPU), new_run(SHORT, ON_CPU)
    text = first.train().text
    assert CHECKING in text
    assert "switched off" not in text
    assert re.search(r"kernels: tuned .*linear, .*adam; the reference for .*attention\n", text)

    kept = entries(cache)
    assert CHECKING not in second.train().text
    assert entries(cache) == kept

    unchecked = new_run(SHORT, "common.kernels=fused")
    unchecked.train()
    assert_identical(first, unchecked)
    assert_identical(second, unchecked)


def test_two_ranks_train_with_a_cache_that_cannot_be_written(new_run, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    text = new_run(SHORT, ON_CPU, f"{WORLD}=2").train().text
    assert text.count("checked at every start") == 1
    assert "kernels: tuned" in text


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_ends_during_the_check_leaves_no_process(new_run, cache, stop):
    training = new_run(ON_CPU)
    with training.start() as process:
        read_until(process, CHECKING)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        examiner = int(eventually(children.read_text, lambda: "no examiner started"))
        process.send_signal(stop)
        text = process.communicate(timeout=DEADLINE_SECONDS)[0]
    eventually(lambda: not is_alive(examiner), lambda: "the examiner lives on")
    if stop == signal.SIGTERM:
        assert process.returncode == 128 + stop
        assert "stopped by signal 15 while checking the kernels" in text
        assert training.files() == []


def test_the_doctor_passes_every_op_in_every_precision(cache):
    assert "kernels on" not in run("doctor", "common.cpu=true").out

    text = run("doctor", "common.cpu=true", ON_CPU).out
    rows = re.findall(r"^  (\w+) +(fp32|fp16|bf16) .*  (\S.*)$", text, re.M)
    assert len(rows) == len(entries(cache))
    assert {verdict for *_, verdict in rows} == {"ok", "not for this card, precision or size"}
    # A CPU has no tuned attention.
    assert {(op, precision) for op, precision, verdict in rows if verdict == "ok"} == {
        (op, precision) for op in OPS - {"attention"} for precision in ("fp32", "fp16", "bf16")
    }
    assert text.endswith("Training can start this way.\n")
