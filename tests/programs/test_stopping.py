"""Sound weights are saved before the program ends, whatever the reason."""

import os
import re
import signal

import numpy as np
import pytest
import soundfile
import torch
from running import HALF, WORLD, mebibytes, read_until

NO_SAVES = ["checkpoint.save_interval=0", "optimization.max_update=100000"]


def saved_updates(run):
    return run.checkpoint()["fairtrain"]["progress"]["updates"]


def assert_last_update_is_saved(run):
    assert saved_updates(run) == run.metrics("train_inner")[-1]["num_updates"]


@pytest.mark.parametrize(
    ("ranks", "option"),
    [(1, "distributed_training.zero_sharding=none"), (2, "distributed_training.zero_sharding=os")],
)
def test_a_training_file_that_vanishes_costs_no_update(ranks, option, new_run, corpus):
    run = new_run(f"task.data={corpus}", f"{WORLD}={ranks}", option)
    clip = corpus / "audio/train_03.flac"
    with run.start(*NO_SAVES) as process:
        read_until(process, "[train_inner]")
        clip.rename(corpus / "away")
        text = process.stdout.read()
    assert process.returncode == 2 and text.count("train.tsv:5") == 1, text
    assert_last_update_is_saved(run)

    (corpus / "away").rename(clip)
    end = f"optimization.max_update={saved_updates(run) + 2}"
    straight = new_run(*run.overrides)
    for each in (run, straight):
        each.train(end)
    assert run.losses() == straight.losses()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_bad_validation_clip_leaves_the_finished_weights(ranks, new_run, corpus):
    run = new_run(f"task.data={corpus}", f"{WORLD}={ranks}", "optimization.max_update=2")
    clip = corpus / "audio/valid_01.flac"
    whole = clip.read_bytes()
    # The header and the end are whole, so only decoding all of it shows the damage.
    third = len(whole) // 3
    clip.write_bytes(whole[:third] + bytes(200) + whole[third + 200 :])
    assert "valid.tsv:3" in run.train(status=2).err
    assert saved_updates(run) == 2

    clip.write_bytes(whole)
    assert "train_inner" not in run.train().out
    assert run.files() == ["checkpoint_best.pt", "checkpoint_last.pt"]


@pytest.mark.parametrize("half", [False, True])
def test_an_utterance_with_an_infinite_loss_costs_no_update(half, new_run, corpus):
    scaled = [*HALF, "common.fp16_init_scale=1", "common.min_loss_scale=0.9"] if half else []
    run = new_run(f"task.data={corpus}", "dataset.batch_size=1", *NO_SAVES, *scaled)
    rows = (corpus / "train.tsv").read_text().splitlines()
    samples = int(rows[4].split("\t")[1])
    # Finite samples, whose squares are not.
    soundfile.write(corpus / "audio/loud.wav", np.full(samples, 3e38), 16000, subtype="FLOAT")
    rows[4] = f"loud.wav\t{samples}"
    (corpus / "train.tsv").write_text("\n".join(rows) + "\n")
    assert "not finite" in run.train(status=1).err
    assert_last_update_is_saved(run)
    assert not half or run.checkpoint()["fairtrain"]["loss_scaler"]["scale"] == 1


def test_a_gradient_norm_that_alone_overflows_costs_no_update(new_run, tmp_path):
    start = new_run("optimization.max_update=1")
    start.train()
    checkpoint = start.checkpoint()
    weights = checkpoint["model"]
    last = [name for name in weights if name.endswith("final_layer_norm.weight")][-1]
    # The output stays as it was. Once that norm trains, its gradient is finite but not its square.
    weights[last] *= 1e-22
    weights[last.replace(".weight", ".bias")] *= 1e-22
    weights["w2v_encoder.proj.weight"] *= 1e22
    torch.save(checkpoint, tmp_path / "steep.pt")
    run = new_run(f"model.w2v_path={tmp_path / 'steep.pt'}", "model.layerdrop=0", *NO_SAVES)
    assert "only their sum" in run.train(status=1).err
    assert_last_update_is_saved(run)


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGHUP, 2), (signal.SIGXCPU, 1), (signal.SIGUSR2, 1)]
)
def test_a_hang_up_or_a_schedulers_warning_saves(number, ranks, new_run):
    run = new_run(f"{WORLD}={ranks}", *NO_SAVES)
    with run.start(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        read_until(process, "[train_inner]")
        process.send_signal(number)
        text = process.stdout.read()
    assert process.returncode == 128 + number, text
    assert_last_update_is_saved(run)


@pytest.mark.parametrize("ignored", [False, True])
def test_a_hang_up_stops_a_sweep_unless_nohup_ignores_it(ignored, new_run, tmp_path):
    def inherit():
        signal.signal(signal.SIGHUP, signal.SIG_IGN if ignored else signal.SIG_DFL)

    sweep = ["--multirun", f"hydra.sweep.dir={tmp_path / 'sweep'}", f"{WORLD}=2", *NO_SAVES]
    with new_run().start(*sweep, preexec_fn=inherit, start_new_session=True) as process:
        read_until(process, "[train_inner]")
        if ignored:
            os.killpg(process.pid, signal.SIGHUP)
            for _ in range(20):
                read_until(process, "[train_inner]")
        number = signal.SIGUSR2 if ignored else signal.SIGHUP
        process.send_signal(number)
        text = process.stdout.read()
    assert process.returncode == 128 + number, text
    assert list(tmp_path.glob("sweep/*/checkpoints/checkpoint_last.pt"))


def test_a_validation_clip_that_cannot_fit_is_refused_before_training(new_run, corpus):
    options = [f"task.data={corpus}", "optimization.max_update=1"]
    needed = mebibytes(new_run(*options).train().out, "in all")
    options.append(f"common.memory_limit_gb={needed * 1.5 / 1024:.6f}")
    samples = 16000 * 300
    soundfile.write(corpus / "audio/long.wav", np.sin(np.arange(samples) / 9) / 2, 16000)
    rows = (corpus / "valid.tsv").read_text().splitlines()
    rows[1] = f"long.wav\t{samples}"
    (corpus / "valid.tsv").write_text("\n".join(rows) + "\n")

    result = new_run(*options).train(status=2)
    assert "valid.tsv:2" in result.err and "train_inner" not in result.out
    new_run(*options).train(*re.findall(r"dataset\.\w+=\w+", result.err))
