"""A job never hangs: it runs, or every rank stops and the cause is the last thing printed."""

import fcntl
import os
import re
import signal
import socket
import time

import pytest
from launching import (
    ENDLESS,
    IMPATIENT,
    PATIENT,
    TRAINING,
    WORLD,
    assert_none_left,
    eventually,
    mpirun,
    one_machine_of,
    train,
    two_machines,
)


@pytest.fixture
def hanging_file():
    """Makes a file under a lease, so that opening it blocks for 45 s, as on a server that hangs."""
    leases = []

    def make(file):
        leases.append(os.open(file, os.O_CREAT | os.O_WRONLY))
        fcntl.fcntl(leases[-1], fcntl.F_SETLEASE, fcntl.F_WRLCK)

    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    yield make
    for lease in leases:
        os.close(lease)
    signal.signal(signal.SIGIO, before)


def replace_audio(corpus, make):
    for file in list(corpus.glob("audio/train_*")):
        make(corpus / "new")
        (corpus / "new").replace(file)


# Failures


def test_a_killed_rank_ends_its_command(start, new_run):
    job = start(train(new_run(f"{WORLD}=3", PATIENT, *ENDLESS)))
    pids = job.pids()
    os.kill(pids[1], signal.SIGKILL)
    assert job.error().startswith(f"error: rank 1 on {socket.gethostname()} was killed by SIGKILL")
    assert_none_left(pids)


@pytest.mark.parametrize("victim", [0, 3])
def test_a_killed_rank_is_named_on_both_machines(victim, start, new_run, tmp_path):
    job = new_run(PATIENT, *ENDLESS)
    with two_machines(tmp_path) as machines:
        commands = [
            start(machine(train(job, *one_machine_of(4, 2 * place, "alpha:29500", ranks_here=2))))
            for place, machine in enumerate(machines)
        ]
        os.kill(commands[0].pids()[victim], signal.SIGKILL)
        for each in commands:
            assert f"rank {victim} on {machines[victim // 2].host} was killed" in each.error()


def test_a_killed_rank_is_named_before_mpirun_ends_the_others(start, new_run):
    job = start([*mpirun(3), *train(new_run(PATIENT, *ENDLESS))])
    os.kill(job.pids()[2], signal.SIGKILL)
    assert re.search(r"error: rank 2 on \S+ was killed", job.finish(128 + signal.SIGKILL))


def test_a_death_is_noticed_outside_any_collective(start_pair, corpus, hanging_file):
    """As under NCCL, no connection of the back end tells: rank 0 waits for its data."""
    first, second = start_pair(PATIENT, f"task.data={corpus}", *ENDLESS)
    first.wait_for(TRAINING)
    replace_audio(corpus, hanging_file)
    time.sleep(1)
    second.process.kill()
    assert re.match(r"error: rank 1 on \S+ was killed or crashed", first.error())


def test_one_ranks_own_error_ends_all_with_its_status(start_pair, corpus):
    ranks = start_pair(PATIENT, *ENDLESS, own=[f"task.data={corpus}"])
    ranks[0].wait_for(TRAINING)
    replace_audio(corpus, lambda file: file.write_text("not audio"))
    for rank in ranks:
        error = rank.error(2)
        assert str(corpus / "audio") in error
        assert f"from: rank 1 on {socket.gethostname()}" in error


def test_bad_data_on_every_rank_is_reported_once(start, new_run, corpus):
    (corpus / "train.ltr").unlink()
    job = start(train(new_run(f"{WORLD}=4", f"task.data={corpus}")))
    assert "train.ltr" in job.error(2)
    assert "launcher:" not in job.text, "no rank should start"


# Hangs


@pytest.mark.parametrize("victim", [0, 2])
def test_a_frozen_rank(victim, start, new_run):
    job = start(train(new_run(f"{WORLD}=3", IMPATIENT, *ENDLESS)))
    pids = job.pids()
    os.kill(pids[victim], signal.SIGSTOP)
    error = job.error()
    assert error.startswith(f"error: no heartbeat from rank {victim} on ")
    warning = rf"WARNING.* no heartbeat from rank {victim} on \S+ for 2.5 s"
    assert len(re.findall(warning, job.text)) == 1
    assert "the job stops if this lasts for 5 s" in job.text
    assert re.search(r"\n  ranks? 0[-\d, ]* on \S+: [a-z ]+, update \d+", error)
    assert_none_left(pids)


def test_a_rank_stuck_reading_data_is_named_even_when_alone(
    start, start_pair, new_run, corpus, hanging_file
):
    ranks = start_pair(IMPATIENT, *ENDLESS, own=[f"task.data={corpus}"])
    alone = start(train(new_run(IMPATIENT, f"task.data={corpus}", *ENDLESS)), OMP_NUM_THREADS=1)
    ranks[0].wait_for(TRAINING)
    alone.wait_for(TRAINING)
    replace_audio(corpus, hanging_file)

    stuck = r"error: rank {} on \S+ is stuck: no progress for 5 s in reading data, update \d+\n"
    assert re.match(stuck.format(0), alone.error())
    assert re.search(r"WARNING.* is stuck: no progress for 2.5 s in reading data", alone.text)
    for rank in ranks:
        assert re.match(stuck.format(1) + r"  rank 0 on \S+: exchanging gradients", rank.error())


def test_a_machine_cut_off_by_the_network(start, new_run, tmp_path):
    job = new_run(IMPATIENT, *ENDLESS)
    with two_machines(tmp_path) as (alpha, beta):
        first = start(alpha(train(job, *one_machine_of(2, 0, "alpha:29500"))))
        second = start(beta(train(job, *one_machine_of(2, 1, "alpha:29500"))))
        first.wait_for(TRAINING)
        beta.drop_packets()
        assert "no heartbeat from rank 1 on beta for 5 s: frozen, or cut off" in first.error()
        assert "no heartbeat from rank 0 on alpha for 5 s: frozen, or cut off" in second.error()


def test_a_firewall_that_lets_only_the_meeting_port_through(start, new_run, tmp_path):
    job = new_run(IMPATIENT)
    with two_machines(tmp_path) as machines:
        for machine in machines:
            machine.drop_packets(except_port=29500)
        ranks = [
            start(machine(train(job, *one_machine_of(2, rank, "alpha:29500"))))
            for rank, machine in enumerate(machines)
        ]
        for rank in ranks:
            assert re.search(r"data does not pass(?s:.*)connecting(?s:.*)firewall", rank.error())


def test_a_job_that_was_suspended_as_a_whole_carries_on(start, new_run):
    job = start(train(new_run(f"{WORLD}=2", IMPATIENT, *ENDLESS)))
    job.wait_for(TRAINING)
    job.signal_group(signal.SIGSTOP)
    time.sleep(6)
    updates = job.text.count(TRAINING)
    job.signal_group(signal.SIGCONT)
    job.wait_for(rf'"num_updates": "?{updates + 50}\b')
    assert "error" not in job.text


def test_a_steadily_slower_rank_is_named(start, new_run):
    job = start(train(new_run(f"{WORLD}=2", *ENDLESS)))
    slow = job.pids()[1]
    warning = r"WARNING.* rank 1 on \S+ is steadily slower: it takes [\d.]+ times as long"

    def throttle():
        for _ in range(50):
            os.kill(slow, signal.SIGSTOP)
            time.sleep(0.004)
            os.kill(slow, signal.SIGCONT)
            time.sleep(0.001)
        return re.search(warning, job.text)

    assert eventually(throttle, lambda: job.text[-4000:])
