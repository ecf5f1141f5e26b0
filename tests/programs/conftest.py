import itertools
import os
import shutil

import installed_fairseq
import pytest
from running import CORPUS, SPEECH, Run

# Tests share the cores, and a thread that spins keeps the one that it waits for from running.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Tiny models gain nothing from a second thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run tests/programs/gpu on the first GPU")


def pytest_configure(config):
    """The programs see one GPU with --gpu and else none, whatever this machine has."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ["CUDA_VISIBLE_DEVICES"] = first if config.getoption("gpu") else ""


@pytest.fixture
def new_run(tmp_path):
    """Makes a Run, with the given overrides, in a folder of its own."""
    numbers = itertools.count()
    return lambda *overrides: Run(tmp_path / f"run{next(numbers)}", *overrides)


@pytest.fixture
def out(tmp_path):
    """Where a test has a data folder written."""
    return tmp_path / "out"


@pytest.fixture
def corpus(tmp_path):
    """A copy of the reference corpus that a test may spoil."""
    return shutil.copytree(CORPUS, tmp_path / "corpus")


@pytest.fixture(scope="session")
def starting_weights(tmp_path_factory):
    """The weights with which tiny.yaml starts."""
    run = Run(tmp_path_factory.mktemp("start"))
    run.train("optimization.max_update=1", "optimization.lr=0")
    return run.weights()


@pytest.fixture(scope="session")
def speech():
    if not SPEECH.is_dir():
        pytest.skip(f"no real speech in {SPEECH}")
    return SPEECH


@pytest.fixture(scope="session")
def fairseq_examples():
    """The folder of fairseq's own recipes."""
    folder = installed_fairseq.package_folder()
    assert folder, "fairseq is missing; `make test` installs it"
    return folder / "examples"


@pytest.fixture(scope="session")
def dictated(tmp_path_factory):
    """The checkpoint of dictating.py's model."""
    from dictating import make_model

    return make_model(tmp_path_factory.mktemp("dictated"))
