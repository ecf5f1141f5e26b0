"""Training on the tuned path gives what fairseq, and fairtrain's reference on a CPU, give."""

import signal

import pytest
from comparing import assert_logs_alike
from devices import CPU, PLAIN, PRECISIONS, STYLES, TUNED
from running import CORPUS, DEADLINE_SECONDS, NO_DROPOUT, read_until
from trajectories import TRAJECTORIES, assert_follows_fairseq, follow

THRICE = "optimization.update_freq=3"
# For 16 bits, twenty roundings: about one for each layer that a number passes.
TOLERANCES = {"fp32": 1e-4, "fp16": 20 * 2**-11, "bf16": 20 * 2**-8}


def test_the_fairseq_trajectories_in_fp32(device, tmp_path):
    for name in device.choose(cpu=["clip_decay_accumulate"], gpu=TRAJECTORIES):
        recorded, result, folder = follow(name, tmp_path / name, *device.overrides, *TUNED)
        device.assert_ran_here(result.text, TUNED)
        assert_follows_fairseq(name, recorded, result, folder)


@pytest.mark.parametrize("style", STYLES)
def test_each_precision_follows_the_cpus_reference(style, device, new_run):
    # One front end is frozen, as the recipes have it, and the other trains.
    options = [*device.fine_tuning(style), *NO_DROPOUT, "optimization.update_freq=2"]
    options.append(f"model.feature_grad_mult={0 if style == 'base' else 0.5}")
    expected = new_run(*options, *PLAIN)
    CPU.train(expected)
    paths = [(TUNED, precision) for precision in PRECISIONS]
    for path, precision in paths + device.choose(cpu=[], gpu=[(PLAIN, "fp32"), (PLAIN, "fp16")]):
        run = new_run(*options, *path, *PRECISIONS[precision])
        device.train(run)
        assert_logs_alike(run, expected, TOLERANCES[precision])
        assert run.losses() != expected.losses(), "it computed just as the CPU's reference does"


@pytest.mark.parametrize(("style", "precision"), [("base", "fp32"), ("large", "fp16")])
def test_merged_batches_make_the_updates_of_separate_ones(style, precision, device, new_run):
    """With masks, layer drop and every dropout."""
    options = [*device.fine_tuning(style), *PRECISIONS[precision], *TUNED, THRICE]
    merged, separate = new_run(*options), new_run(*options, "optimization.merge_batches=false")
    assert "merges 3 of its 3 batches" in device.train(merged)
    assert "merges" not in device.train(separate)
    assert_logs_alike(merged, separate, TOLERANCES[precision])


def test_a_stopped_run_goes_on_as_if_it_had_not_been(device, new_run):
    options = [*device.fine_tuning("base"), *PRECISIONS["fp16"], *TUNED, THRICE]
    options += ["dataset.disable_validation=true", "checkpoint.save_interval=0"]
    straight, stopped = new_run(*options), new_run(*options)
    with stopped.start(*device.overrides, "optimization.max_update=100000") as process:
        text = read_until(process, "[train_inner]")
        process.send_signal(signal.SIGTERM)
        text += process.communicate(timeout=DEADLINE_SECONDS)[0]
    assert process.returncode == 128 + signal.SIGTERM, text
    device.assert_ran_here(text, options)

    last = f"optimization.max_update={len(stopped.losses()) + 3}"
    assert "Loaded checkpoint" in device.train(stopped, last)
    device.train(straight, last)
    # A GPU adds some gradients up in no fixed order.
    assert_logs_alike(stopped, straight, device.choose(cpu=0, gpu=TOLERANCES["fp16"]))


@pytest.mark.parametrize(("recipe", "style"), [("wav2vec2_base", "base"), ("hubert", "large")])
def test_pre_training_follows_the_reference(recipe, style, device, recipe_run):
    """The reference runs on the same device, whose generator draws the quantiser's noise."""
    options = [f"task.data={CORPUS}", *device.encoder(style, prefix="model.")]
    options += [f"model.{name}=0" for name in ("dropout", "attention_dropout", "dropout_input")]
    options += ["model.dropout_features=0", "common.fp16_init_scale=1", "dataset.batch_size=4"]
    options += ["optimization.update_freq=2", "optimization.max_update=3"]
    options += [f"optimization.lr={device.choose(cpu=5e-4, gpu=5e-5)}"]
    file = f"tests/fixtures/fairseq/checkpoints/{recipe}.yaml"
    expected = recipe_run(file, *options, *PLAIN)
    device.train(expected)
    # fp16 may also flip a few of the quantiser's choices.
    for precision, tolerance in [("fp32", TOLERANCES["fp32"]), ("fp16", 0.02)]:
        run = recipe_run(file, *options, *TUNED, *PRECISIONS[precision])
        device.train(run)
        assert_logs_alike(run, expected, tolerance)
