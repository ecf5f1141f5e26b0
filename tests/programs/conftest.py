import itertools
import os
import shutil

import installed_fairseq
import pytest
from launching import compile_library, free_port, one_machine_of, starter, train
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


@pytest.fixture
def start(tmp_path):
    """Starts commands in the background, and ends them with the test."""
    with starter(tmp_path) as start:
        yield start


@pytest.fixture
def address():
    """A free port on loopback, at which ranks may meet."""
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def start_pair(start, new_run, address):
    """Starts ranks 0 and 1 as two commands. Only the second gets `own`."""

    def start_both(*shared, own=()):
        job = new_run(*shared)
        first = start(train(job, *one_machine_of(2, 0, address)))
        return first, start(train(job, *one_machine_of(2, 1, address), *own))

    return start_both


@pytest.fixture(scope="module")
def odd_system(tmp_path_factory):
    return compile_library("odd_system.c", tmp_path_factory.mktemp("odd") / "odd_system.so")
