"""The tuned ops one by one: their unit tests, compute-sanitizer, and the trials of kernels=auto."""

import json
import os
import re
import shutil
import subprocess

import pytest
from devices import PRECISIONS, STYLES
from running import BIN, DEADLINE_SECONDS

# The GoogleTest programs that have cases for a GPU. Each such case has CUDA in its name.
PROGRAMS = ["ops_test", "optim_test", "train_test"]


def run_gpu_cases(program, folder, *prefix, cases="*CUDA*", **variables):
    """Runs some cases, which must not fail. Returns how each ended: COMPLETED or SKIPPED."""
    report = folder / "report.json"
    arguments = [f"--gtest_filter={cases}", f"--gtest_output=json:{report}"]
    done = subprocess.run(
        [*prefix, BIN.parent / "tests" / program, *arguments],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
    suites = json.loads(report.read_text())["testsuites"]
    return {case["result"] for suite in suites for case in suite["testsuite"]}


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_unit_tests_cases_for_a_gpu(program, device, tmp_path):
    """ctest runs the CPU's cases. Here a CPU shows only that the GPU's are found."""
    assert run_gpu_cases(program, tmp_path) == {device.choose(cpu="SKIPPED", gpu="COMPLETED")}


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(tool, device, tmp_path):
    if not device.is_gpu:
        pytest.skip("compute-sanitizer needs a GPU")
    folders = [os.environ["PATH"], os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
    sanitizer = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
    assert sanitizer, "put compute-sanitizer on PATH; it comes with the CUDA toolkit"
    # Only our kernels are watched. LibTorch provokes harmless errors of the CUDA API itself.
    options = ["--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=fairtrain"]
    options += ["--report-api-errors", "no"]
    for program in ("ops_test", "optim_test"):
        # Within one of the allocator's cached blocks, a stray access would go unseen.
        ends = run_gpu_cases(
            program, tmp_path, sanitizer, *options, PYTORCH_NO_CUDA_MEMORY_CACHING="1"
        )
        assert ends == {"COMPLETED"}


@pytest.mark.parametrize(("style", "precision"), [*zip(STYLES, ["fp16", "bf16"], strict=True)])
def test_the_defaults_keep_every_tuned_op(style, precision, device, new_run, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    run = new_run(*device.fine_tuning(style), *PRECISIONS[precision], "optimization.max_update=1")
    text = device.train(run, *device.choose(cpu=["common.kernels_on_cpu=true"], gpu=[]))
    assert "checking the tuned kernels" in text
    assert "switched off" not in text
    # Only some cards have a tuned attention.
    assert re.search(r"kernels: tuned [\w, ]+(; the reference for attention)?\n", text), text
