"""16-bit training, and what happens when numbers stop being finite."""

import itertools

import pytest
import soundfile
from running import HALF


def test_a_16_bit_recipe_runs_in_fp32_on_a_cpu(new_run):
    plain, asked = new_run(), new_run("common.fp16=true")
    plain.train()
    assert "on this CPU the run uses fp32" in asked.train().out
    assert asked.results() == plain.results()


def test_an_overflow_is_skipped_and_the_scale_recovers(new_run):
    run = new_run(*HALF, "common.fp16_init_scale=1048576", "common.fp16_scale_window=3")
    result = run.train("optimization.max_update=12")
    assert (
        "gradient overflow detected, ignoring gradient, setting loss scale to: 524288" in result.out
    )
    updates = run.metrics("train_inner")
    assert [row["num_updates"] for row in updates] == list(range(1, 13))
    scales = [row["loss_scale"] for row in updates]
    assert any(later == 2 * earlier for earlier, later in itertools.pairwise(scales))
    state = run.checkpoint()["fairtrain"]["optimizer"]["state"]
    assert state["w2v_encoder.proj.weight"]["step"] == 12
    assert state["w2v_encoder.w2v_model.encoder.layers.0.fc1.weight"]["step"] == 10


def replace_audio(corpus, row, scale):
    """Rewrites a training file as floats, which may be of any size."""
    lines = (corpus / "train.tsv").read_text().splitlines()
    name, samples = lines[row + 1].split("\t")
    audio, rate = soundfile.read(corpus / "audio" / name)
    soundfile.write(corpus / "audio/odd.wav", audio * scale, rate, subtype="FLOAT")
    lines[row + 1] = f"odd.wav\t{samples}"
    (corpus / "train.tsv").write_text("\n".join(lines))


@pytest.mark.parametrize("backend", ["c10d", "legacy_ddp", "gossip"])
def test_an_overflow_on_one_rank_keeps_all_in_step(backend, new_run, corpus):
    replace_audio(corpus, 5, 1e6)
    run = new_run(*HALF, f"task.data={corpus}", "distributed_training.distributed_world_size=2")
    result = run.train(
        *(f"distributed_training.ddp_backend={backend}", "common.fp16_init_scale=4"),
        *("optimization.max_update=0", "optimization.max_epoch=2"),
    )
    assert result.out.count("gradient overflow detected") == 2
    # With gossip the other rank still steps.
    assert run.metrics()[-1]["num_updates"] == (8 if backend == "gossip" else 6)
    assert all(weight.isfinite().all() for weight in run.weights().values())


def test_the_minimum_scale_stops_with_the_layer_and_the_utterance(new_run, corpus):
    run = new_run(*HALF, f"task.data={corpus}", "distributed_training.distributed_world_size=2")
    run.train("optimization.max_update=1", "common.fp16_init_scale=4")
    replace_audio(corpus, 5, 1e6)
    error = run.train("optimization.update_freq=4", "optimization.max_update=9", status=1).err
    assert "not finite even at the minimum loss scale" in error
    assert f"first in feature_extractor, for {corpus / 'audio/odd.wav'}" in error
    assert "train.tsv:7" in error
    assert all(weight.isfinite().all() for weight in run.weights().values())


def test_a_loss_that_is_not_a_number_stops_an_fp32_run(new_run):
    run = new_run("checkpoint.save_interval_minutes=1e-9", "model.freeze_finetune_updates=0")
    error = run.train("optimization.lr=1e30", "optimizer.weight_decay=0", status=1).err
    assert "the loss or its gradients are not finite" in error
    assert "first in " in error
    assert all(weight.isfinite().all() for weight in run.weights().values())
