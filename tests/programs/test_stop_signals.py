"""A signal or the clock stops all ranks of a job together."""

import os
import signal
import time

import pytest
from launching import (
    ENDLESS,
    PATIENT,
    TRAINING,
    WORLD,
    assert_none_left,
    one_machine_of,
    train,
)


def test_a_killed_parent_leaves_no_rank(start, new_run):
    job = start(train(new_run(f"{WORLD}=2", PATIENT, *ENDLESS)))
    pids = job.pids()
    job.process.kill()
    assert_none_left(pids)


@pytest.mark.parametrize(
    ("number", "target"),
    [
        (signal.SIGINT, "group"),
        (signal.SIGTERM, "parent"),
        (signal.SIGUSR1, "rank"),
        (signal.SIGHUP, "parent"),
        (signal.SIGUSR2, "parent"),
        (signal.SIGXCPU, "rank"),
    ],
)
def test_a_stop_signal_saves_and_becomes_the_status(number, target, start, new_run):
    stopped = new_run(f"{WORLD}=2", "checkpoint.save_interval=1000000", *ENDLESS)
    job = start(train(stopped))
    pids = job.pids()
    os.kill({"group": -job.process.pid, "parent": job.process.pid, "rank": pids[1]}[target], number)
    assert "error" not in job.finish(128 + number)
    assert stopped.files() == ["checkpoint_last.pt"]
    assert_none_left(pids)


def test_under_nohup_a_hang_up_stops_no_rank(start, new_run):
    job = start(["nohup", *train(new_run(f"{WORLD}=2", *ENDLESS))])
    job.wait_for(TRAINING)
    job.signal_group(signal.SIGHUP)
    job.wait_for(rf'"num_updates": "?{job.text.count(TRAINING) + 10}\b')
    job.process.terminate()
    job.finish(128 + signal.SIGTERM)


def test_a_second_ctrl_c_stops_at_once(start, new_run):
    job = start(train(new_run(f"{WORLD}=2", PATIENT, *ENDLESS)))
    pids = job.pids()
    # A frozen rank keeps the first from being honoured.
    os.kill(pids[1], signal.SIGSTOP)
    job.signal_group(signal.SIGINT)
    time.sleep(1)
    assert job.process.poll() is None
    job.signal_group(signal.SIGINT)
    assert "error" not in job.finish(128 + signal.SIGINT)
    assert_none_left(pids)


def test_ctrl_c_while_joining_stops_at_once(start, new_run, address):
    job = start(train(new_run(*one_machine_of(4, 0, address, ranks_here=2))))
    job.wait_for("launcher:")
    time.sleep(1)
    job.signal_group(signal.SIGINT)
    assert "error" not in job.finish(128 + signal.SIGINT)
    with pytest.raises(ProcessLookupError):
        job.signal_group(0)


def test_uneven_ranks_agree_on_saving_and_stopping_by_the_clock(start, new_run):
    """Three ranks share eight batches. Validation has eight utterances, in three batches."""
    timed = new_run(
        f"{WORLD}=3",
        ENDLESS[0],
        f"optimization.stop_time_hours={2 / 3600}",
        "checkpoint.save_interval_minutes=0.005",
    )
    text = start(train(timed, "checkpoint.save_interval=0")).finish()
    assert "stop_time_hours" in text
    assert text.count("Saved checkpoint") > 1
    assert {round(3 * row["nsentences"], 6) for row in timed.metrics("valid")} == {8}
