"""A run that is stopped, in whatever way, goes on as if it had not been."""

import os
import random
import shutil
import signal
import time

import pytest
from comparing import assert_identical
from running import HALF, MODELS, NO_DROPOUT, ROOT, WORLD, Run, load_checkpoint, read_until

# A first scale that overflows, and a window short enough to overflow again.
OVERFLOWING = [*HALF, "common.fp16_init_scale=8192", "common.fp16_scale_window=2"]
LONG = [
    "optimization.max_update=40",
    "common.log_interval=3",
    "dataset.validate_interval_updates=7",
]


def finish(process):
    text = process.communicate(timeout=300)[0]
    return process.returncode, text


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Two ranks in fp16, with averages and validations that straddle any stop."""
    straight = Run(tmp_path_factory.mktemp("unbroken"), f"{WORLD}=2", *OVERFLOWING, *LONG)
    assert straight.train().out.count("gradient overflow detected") > 3
    return straight


def test_stopping_at_any_update_changes_no_bit(new_run):
    straight, stopped = (new_run(f"{WORLD}=3", *OVERFLOWING) for _ in range(2))
    straight.train("optimization.max_update=7")
    for update in range(1, 8):
        stopped.train(f"optimization.max_update={update}")
    assert stopped.losses() == straight.losses()
    assert all(w.equal(straight.weights()[name]) for name, w in stopped.weights().items())


def test_validating_and_saving_more_often_changes_nothing(unbroken, new_run):
    often = new_run(*unbroken.overrides)
    often.train("checkpoint.save_interval_updates=3", "dataset.validate_interval_updates=2")
    assert often.losses() == unbroken.losses()
    assert all(w.equal(unbroken.weights()[name]) for name, w in often.weights().items())


def ranks_of(process):
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as file:
        return [int(pid) for pid in file.read().split()]


def test_signals_save_and_stop(unbroken, new_run):
    stopped = new_run(*unbroken.overrides)
    ways = [
        (signal.SIGTERM, lambda process, number: process.send_signal(number)),
        (signal.SIGUSR1, lambda process, number: os.kill(ranks_of(process)[-1], number)),
        (signal.SIGINT, lambda process, number: os.killpg(process.pid, number)),
    ]
    for number, send in ways:
        process = stopped.start("checkpoint.save_interval=0", start_new_session=True)
        read_until(process, "[train_inner]")
        send(process, number)
        status, text = finish(process)
        assert status == 128 + number, text
        assert "to resume, run the same command again" in text
        assert "error" not in text
    assert stopped.checkpoint()["fairtrain"]["progress"]["updates"] < 40
    stopped.train()
    # Only a save by epochs records a best score for later lines to show.
    for run in (stopped, unbroken):
        assert len(run.metrics("valid")) > 10
    without_best = [
        [{k: v for k, v in row.items() if k != "best_wer"} for row in run.results()]
        for run in (stopped, unbroken)
    ]
    assert without_best[0] == without_best[1]
    assert all(w.equal(unbroken.weights()[name]) for name, w in stopped.weights().items())


def test_fifty_kills_lose_nothing(new_run):
    """Every other kill comes at a random moment, and the rest as soon as a write has begun."""
    options = ["checkpoint.save_interval_minutes=1e-9", "optimization.max_update=0"]
    straight, killed = new_run(*options), new_run(*options)
    chance = random.Random(1)
    writes_cut = 0
    for kill in range(50):
        process = killed.start()
        read_until(process, "Saved checkpoint")
        began = time.monotonic()
        read_until(process, "Saved checkpoint")
        if kill % 2 == 0:
            time.sleep(chance.uniform(0, 1.5) * (time.monotonic() - began))
        else:
            while time.monotonic() < began + 5 and not any(killed.checkpoints.glob("*.partial*")):
                pass
        process.kill()
        assert finish(process)[0] == -signal.SIGKILL
        writes_cut += any(killed.checkpoints.glob("*.partial*"))
        for file in killed.checkpoints.glob("*.pt"):
            assert "model" in load_checkpoint(file)
    assert writes_cut > 0

    reached = killed.checkpoint()["fairtrain"]["progress"]["updates"]
    assert reached >= 50
    for run in (killed, straight):
        run.train(f"optimization.max_update={reached + 2}")
    assert_identical(killed, straight)
    assert killed.files() == ["checkpoint_best.pt", "checkpoint_last.pt"]


@pytest.mark.parametrize(
    "change", ["optimization.update_freq=3", "dataset.batch_size=5", "dataset.max_tokens=60000"]
)
def test_other_batches_still_see_each_utterance_once(change, new_run):
    run = new_run("optimization.max_epoch=1")
    run.train("optimization.max_update=3")
    run.train(change, "optimization.max_update=4")
    result = run.train(change, "optimization.max_update=99")
    assert "changed since the checkpoint: optimization.max_update was 4 and is 99" in result.out
    updates = run.metrics("train_inner")
    assert sum(row["nsentences"] for row in updates) == 24
    assert sum(row["ntokens"] for row in updates) == 374


def test_resuming_needs_no_old_path(new_run, corpus, tmp_path):
    model = shutil.copy(MODELS / "hubert.pt", tmp_path / "first.pt")
    hubert = ["model._name=hubert_ctc", f"model.w2v_path={model}"]
    straight, first = new_run(*hubert), new_run(*hubert)
    straight.train()
    first.train(f"task.data={corpus}", "optimization.max_update=3")
    os.remove(model)
    moved = Run(first.folder.rename(tmp_path / "moved"), *hubert)
    result = moved.train(f"task.data={corpus.rename(tmp_path / 'elsewhere')}")
    assert "changed since the checkpoint: task.data was" in result.out
    assert moved.losses() == straight.losses()


def test_a_change_that_cannot_work_is_refused_by_name(new_run, corpus):
    run = new_run(f"task.data={corpus}")
    run.train("optimization.max_update=1")
    before = (run.checkpoints / "checkpoint_last.pt").read_bytes()

    error = run.train("model.w2v_args.model.encoder_layers=5", status=2).err
    assert "encoder_layers is 3 in the stored model, but 5" in error
    error = run.train(f"model.w2v_path={MODELS / 'wav2vec2_large.pt'}", status=2).err
    assert "layer_norm_first is false in the stored model, but true in model.w2v_path" in error

    first, second, *rest = (corpus / "dict.ltr.txt").read_text().splitlines()
    (corpus / "dict.ltr.txt").write_text("\n".join([second, first, *rest]))
    assert f"symbol 4 was '{first[0]}' and is '{second[0]}'" in run.train(status=2).err
    assert (run.checkpoints / "checkpoint_last.pt").read_bytes() == before


def test_a_finished_run_stays_finished(new_run):
    run = new_run()
    run.train()
    metrics = run.metrics()
    assert "num_updates: 6 >= max_update: 6" in run.train().out
    assert run.metrics() == metrics


def test_format_version_1_resumes(new_run):
    """The file is never made again: every release must go on from it as the first one did."""
    run = new_run("model.w2v_path=null")
    run.checkpoints.mkdir(parents=True)
    shutil.copy(
        ROOT / "tests/fixtures/checkpoints/version_1.pt", run.checkpoints / "checkpoint_last.pt"
    )
    run.train(*NO_DROPOUT)
    assert [row["num_updates"] for row in run.metrics("train_inner")] == [4, 5, 6]
    assert run.losses() == pytest.approx([13.48595, 14.914276, 13.823162], rel=1e-4)
    assert run.checkpoint()["fairtrain"]["optimizer"]["state"]["w2v_encoder.proj.bias"]["step"] == 6
