import itertools
import re

import pytest
from devices import Device, RecipeRun
from running import run


@pytest.fixture(scope="session")
def device(pytestconfig):
    if not pytestconfig.getoption("gpu"):
        return Device(is_gpu=False)
    doctor = run("doctor", "common.kernels=reference", status=None)
    for pattern, lack in [
        (r"\n  GPU 0", "sees no GPU"),
        (r"\n  NCCL +\d", "was built without NCCL"),
    ]:
        if not re.search(pattern, doctor.out):
            pytest.exit(f"fairtrain {lack}. fairtrain-doctor says:\n{doctor.text}", returncode=1)
    return Device(is_gpu=True)


@pytest.fixture
def recipe_run(tmp_path):
    """Makes a RecipeRun in a folder of its own."""
    numbers = itertools.count()
    return lambda *arguments: RecipeRun(tmp_path / f"recipe{next(numbers)}", *arguments)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """On a GPU, a check that cannot run has failed."""
    report = yield
    if report.skipped and item.config.getoption("gpu"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped on a GPU, but: {report.longrepr[2]}"
    return report
