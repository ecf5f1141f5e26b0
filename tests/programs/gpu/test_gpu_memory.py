"""The memory plan holds, and a run survives a device that has less than it was promised."""

import contextlib
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from comparing import assert_logs_alike
from devices import PLAIN, TUNED
from running import NO_DROPOUT, ROOT, mebibytes, read_until

SAMPLE = f"task.data={ROOT / 'sample'}"
BRIEF = ["dataset.disable_validation=true", "checkpoint.no_save=true", "optimization.max_update=2"]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
W2V_BERT = ["layer_type=w2v_bert", "attn_type=espnet", "pos_enc_type=relative_key"]
# Each makes the part that it is named after a large share of the memory.
PARTS = {
    "length_adapter": [
        f"model.w2v_args.model.{key}"
        for key in [
            *W2V_BERT,
            "length_adapter_layers=2",
            "length_adapter_stride=1",
            "length_adapter_kernel=1",
        ]
    ],
    "all_layers": ["model.use_weighted_layer_sum=true", "task.labels=wrd", "model.w2v_path=null"],
}
# A second process that takes all of the GPU's memory but argv[1] MiB, until its stdin closes.
HOG = """
import sys, torch
free, _ = torch.cuda.mem_get_info()
held = torch.empty(free - int(sys.argv[1]) * 2**20, dtype=torch.uint8, device="cuda")
print("holding", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(
    ("workload", "style", "layers", "max_tokens"),
    [
        ("ctc", "base", 12, 3_200_000),
        ("ctc", "large", 24, 1_280_000),
        ("pre", "base", 12, 1_400_000),
        ("length_adapter", "base", 3, 3_200_000),
        ("all_layers", "base", 12, 3_200_000),
    ],
)
def test_the_plan_is_within_15_percent_of_the_peak(
    workload, style, layers, max_tokens, device, recipe_run
):
    """On a GPU these are the benchmark's models and batch sizes, in fp16."""
    layers = device.choose(cpu=layers // 3, gpu=layers)
    if workload != "pre":
        recipe = f"configs/finetune/{'classify' if workload == 'all_layers' else 'base'}.yaml"
        options = [*device.encoder(style, layers), "model.freeze_finetune_updates=0"]
        options += ["model.layerdrop=0", "model.mask_channel_length=4", *PARTS.get(workload, [])]
    else:
        recipe = "configs/pretrain/wav2vec2_base.yaml"
        options = [*device.encoder(style, layers, prefix="model."), "task.min_sample_size=0"]
        options += ["model.encoder_layerdrop=0"]
        # As in a real corpus, most crops are then of the full length.
        options += ["task.max_sample_size=12000"]
        # Beside a very narrow encoder, the quantiser would take most of the memory.
        wider = ["model.encoder_embed_dim=128", "model.encoder_ffn_embed_dim=512"]
        options += device.choose(cpu=[*wider, "model.latent_vars=32"], gpu=[])
    options += [f"dataset.max_tokens={device.choose(cpu=max_tokens // 10, gpu=max_tokens)}"]
    # A whole epoch has the largest batch, which the plan is for.
    options += [SAMPLE, *BRIEF, "optimization.max_update=1000", "optimization.max_epoch=1"]
    text = device.train(recipe_run(recipe, *options, *TUNED))
    assert mebibytes(text, "in all") == pytest.approx(mebibytes(text, "on this rank:"), rel=0.15)


def data_mib_of_a_tiny_run(run):
    """What RLIMIT_DATA counts beside tensors: the libraries' data and the threads' stacks."""
    with run.start("optimization.max_update=0", env=os.environ | ONE_THREAD) as process:
        read_until(process, "train_inner")
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    return int(re.search(r"VmData:\s+(\d+) kB", status)[1]) / 1024


@contextlib.contextmanager
def memory_left(device, mib, new_run):
    """Leaves a run about `mib` MiB for its tensors, unknown to it. Gives options for the run."""
    if not device.is_gpu:
        limit = int(mib + data_mib_of_a_tiny_run(new_run())) * 2**20
        yield {
            "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
            "env": os.environ | ONE_THREAD,
        }
        return
    # The rest is for the run's CUDA context.
    hog = [sys.executable, "-c", HOG, str(int(mib) + 1024)]
    with subprocess.Popen(hog, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        read_until(process, "holding")
        yield {}


def test_a_run_recovers_when_memory_really_runs_out(device, new_run):
    """The whole sample is one update, through a front end that is large but cheap to compute."""
    channels = device.choose(cpu=96, gpu=512)
    options = [*device.fine_tuning("large"), *NO_DROPOUT, SAMPLE, *BRIEF]
    options += [f"model.w2v_args.model.conv_feature_layers='[({channels},10,5),(16,64,64)]'"]
    options += ["dataset.batch_size=160", "optimization.update_freq=2"]
    options += ["model.freeze_finetune_updates=0", "optimization.max_update=1"]
    # Host threads would take minutes over so many rows.
    options += device.choose(cpu=[PLAIN[0], TUNED[1]], gpu=TUNED)
    roomy, tight = new_run(*options), new_run(*options, "common.memory_limit_gb=1000")
    peak = mebibytes(device.train(roomy), "on this rank:")
    with memory_left(device, peak / 4, new_run) as run_options:
        text = device.train(tight, **run_options)
    assert re.search(r"memory ran out on 1 of 1 ranks; update 1 is made again", text)
    assert_logs_alike(tight, roomy, 1e-4)
