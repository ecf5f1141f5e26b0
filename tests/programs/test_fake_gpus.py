"""GPUs and drivers that cannot work, as a stand-in for the driver describes them."""

import os
import re

import pytest
from launching import (
    WORLD,
    compile_library,
    one_machine_of,
    train,
)
from running import MODELS, ROOT, command, run

ON_GPUS = "common.cpu=false"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    if not re.search(r"\n  CUDA +13.*\n  NCCL +\d", run("doctor", "common.cpu=true").out):
        pytest.skip("these expect a build with CUDA 13 and NCCL")
    folder = tmp_path_factory.mktemp("driver")
    compile_library("fake_cuda_driver.c", folder / "libcuda.so.1")
    return {"LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', folder)}"}


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ({"FAKE_NAME": "Tesla V100", "FAKE_CAPABILITY": 70}, "Tesla V100 is too old(?s:.*)cu126"),
        ({"FAKE_DRIVER": 12020}, "driver is too old.* supports CUDA 12.2(?s:.*)cu126"),
        ({"FAKE_INIT_ERROR": 803}, "driver does not work.*803(?s:.*)common.cpu=true"),
    ],
)
def test_a_card_or_driver_that_cannot_work(machine, message, start, new_run, driver):
    job = start(train(new_run(ON_GPUS)), FAKE_GPUS=2, **machine, **driver)
    assert re.search(message, job.error())

    environment = os.environ | driver | {key: str(value) for key, value in machine.items()}
    audio = ROOT / "sample/audio/test/000.flac"
    result = run("transcribe", MODELS / "wav2vec_ctc_base.pt", audio, env=environment)
    assert re.search("using the CPU, because .*" + message.split("(")[0], result.err)
    assert result.out.startswith(f"{audio}\t")


def test_an_nccl_header_older_than_libtorchs_is_refused(start, new_run, driver, odd_system):
    machine = {"FAKE_GPUS": 2, "LD_PRELOAD": odd_system, "LIBTORCH_NCCL": 99, **driver}
    assert "older than LibTorch's NCCL 2.99" in start(train(new_run(ON_GPUS)), **machine).error()


def test_missing_data_starts_no_rank_on_gpus(start, new_run, driver, tmp_path):
    job = start(train(new_run(ON_GPUS, f"task.data={tmp_path}/absent")), FAKE_GPUS=2, **driver)
    assert "absent" in job.error(2)
    assert "launcher:" not in job.text


def test_two_ranks_claim_one_gpu(start, address, driver):
    ranks = [start(command("doctor", *one_machine_of(2, r, address)), **driver) for r in range(2)]
    for rank in ranks:
        assert "rank 0 and rank 1 claim the same GPU" in rank.error(2)
        assert "trial" not in rank.text


def test_too_few_gpus_and_ones_that_cannot_compute(start, new_run, driver):
    job = start(train(new_run(ON_GPUS, f"{WORLD}=8")), FAKE_GPUS=2, **driver)
    error = job.error()
    assert "this machine has 2 GPUs: running on 2 and accumulating more" in job.text
    assert re.findall(r"rank (\d) on \S+: cuda:(\d)", job.text) == [("0", "0"), ("1", "1")]
    assert re.match(r"error: rank (\d) on .*cannot use GPU \1: (?s:.*)nvidia-smi", error)
    assert "NCCL_P2P_DISABLE" not in job.text


@pytest.mark.parametrize(("capability", "told"), [(75, True), (80, False)])
def test_bf16_on_a_card_without_it(capability, told, start, new_run, driver):
    job = start(train(new_run(ON_GPUS, "common.bf16=true")), FAKE_CAPABILITY=capability, **driver)
    assert "cannot use GPU 0" in job.error()
    assert ("has no hardware for bf16" in job.text) == told
