"""What a run says about itself, and that no failure to say it ends the run."""

import fcntl
import json
import os
import pty
import re
import resource
import signal
import subprocess
import termios
import time

import pytest
from running import DEADLINE_SECONDS, WORLD, command, read_until
from test_sweeps import Sweep

UPDATES = "optimization.max_update=24"


def launch(run, *overrides, **streams):
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | streams
    return subprocess.Popen(command("train", *run.arguments(*overrides)), **streams)


def small_pipe():
    """A pipe that a few lines fill."""
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    return reader, writer


def log_of(run):
    file = run.folder / "hydra_train.log"
    return file.read_text() if file.exists() else ""


def warnings(text):
    return re.findall(r"\[WARNING\] - (.*)", text)


def test_ctrl_c_saves_although_the_reader_left_first(new_run):
    run = new_run("optimization.max_update=100000", "checkpoint.save_interval=100000")
    with run.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        read_until(process, "train_inner")
        process.stdout.close()
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE_SECONDS) == 128 + signal.SIGINT
    assert "checkpoint_last.pt" in run.files()
    assert log_of(run).count("cannot write the log to the standard output") == 1


def test_a_reader_that_pauses_until_the_end_gets_every_line_in_order(new_run):
    run = new_run(UPDATES)
    reader, writer = small_pipe()
    with launch(run, stdout=writer, stderr=writer) as process, open(reader) as console:
        os.close(writer)
        while "done training" not in log_of(run):
            assert process.poll() is None
            time.sleep(0.02)
        shown = console.read()
    assert process.returncode == 0
    assert shown.count("nothing reads the standard output") == 1
    assert shown.endswith(log_of(run))


def test_a_stopped_terminal_does_not_keep_the_run_from_ending(new_run):
    run = new_run()
    master, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)  # As Ctrl-S does.
    assert launch(run, stdout=terminal, stderr=terminal).wait(DEADLINE_SECONDS) == 0
    os.close(master)
    os.close(terminal)
    assert "checkpoint_last.pt" in run.files()
    assert log_of(run).count("nothing reads") == 1


def test_a_closed_stdout_costs_one_warning(new_run):
    run = new_run(f"{WORLD}=2")
    result = run.train(preexec_fn=lambda: os.close(1))
    assert result.err.count("cannot write the log to the standard output") == 1
    assert "done training" in log_of(run)
    assert "INFO" not in (run.checkpoints / ".lock").read_text()


def test_files_that_cannot_be_written_cost_one_warning_each(new_run):
    run = new_run("common.tensorboard_logdir=board")
    run.checkpoints.mkdir(parents=True)
    for file in (run.folder / "hydra_train.log", run.checkpoints / "metrics.jsonl"):
        file.symlink_to("/dev/full")
    for folder in ("board", ".hydra"):
        (run.folder / folder).touch()
    said = "\n".join(warnings(run.train().text))
    for name in ("hydra_train.log", "metrics.jsonl", "board/train_inner", "board/valid", ".hydra"):
        assert said.count(name) == 1, said
    assert "checkpoint_last.pt" in run.files()


def test_a_sweep_outlives_its_reader(tmp_path):
    sweep = Sweep(tmp_path, "common.seed=1,2")
    with sweep.start() as process:
        process.stdout.close()
        assert process.wait(DEADLINE_SECONDS) == 0
    assert sweep.statuses() == ["finished", "finished"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_console_file_at_the_size_limit_ends_no_sweep(ranks, tmp_path):
    limit = 50 << 20
    sweep = Sweep(tmp_path / "sweep", "common.seed=1,2", f"{WORLD}={ranks}")
    with (tmp_path / "console").open("a") as console:
        console.truncate(limit)
        process = launch(
            sweep,
            stdout=console,
            stderr=console,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        assert process.wait(DEADLINE_SECONDS) == 0
    assert sweep.statuses() == ["finished", "finished"]


def test_the_opening_lines_foretell_the_run(new_run):
    run = new_run(
        *(
            "optimization.max_update=0",
            "optimization.max_epoch=3",
            "optimization.update_freq=[3,2]",
        ),
        *("dataset.validate_after_updates=4", "checkpoint.save_interval=3", "common.fp16=true"),
    )
    out = run.train().out
    assert "plan: 11 updates, which is 3.0 epochs; an epoch has 3 updates" in out
    assert len(run.losses()) == 11
    assert "among w2v_encoder.w2v_model.* are frozen for the first 2 updates" in out
    assert "first validation at update 7; first save at update 11" in out
    assert run.metrics("valid")[0]["num_updates"] == 7
    assert not re.search("never|fp32|goes over", "\n".join(warnings(out)))

    last = re.findall(r"\[train_inner\]\[INFO\] - (.*)", out)[-1]
    assert float(json.loads(last)["seconds_left"]) >= 0


@pytest.mark.parametrize(
    ("mistake", "warning"),
    [
        ("model.freeze_finetune_updates=6", "the encoder never unfreezes"),
        ("dataset.validate_after_updates=7", "validation never happens"),
        ("optimization.max_update=24000", "this run goes over its data 3000 times"),
    ],
)
def test_a_doubtful_plan_gets_a_warning_whose_remedy_works(mistake, warning, new_run):
    def warned(*overrides):
        with new_run(*overrides).start() as process:
            opening = read_until(process, "train_inner")
            process.kill()
        return [text for text in warnings(opening) if text.startswith(warning)]

    [text] = warned(mistake)
    assert warned(re.search(r"set (\S+=\S+)$", text)[1]) == []
