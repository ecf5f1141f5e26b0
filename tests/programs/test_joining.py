"""Ranks that cannot find each other say who is missing, and why."""

import re
import signal
import socket
import sys

from launching import (
    ENDLESS,
    JOIN_TIMEOUT,
    TRAINING,
    WORLD,
    free_port,
    one_machine_of,
    train,
    two_machines,
)


def test_ranks_that_never_arrive_are_listed_while_waiting_and_at_the_end(start, new_run, address):
    """Both cases at once, since each takes more than the ten seconds between reports."""
    job = new_run(f"{JOIN_TIMEOUT}=13")
    incomplete = start(train(job, *one_machine_of(4, 0, address, ranks_here=2)))
    elsewhere = f"127.0.0.1:{free_port()}"
    leaderless = start(train(job, *one_machine_of(4, 2, elsewhere, ranks_here=2)))

    for waiting, attendance in (
        (incomplete, r"joined: ranks 0-1 on \S+; missing: ranks 2-3"),
        (leaderless, f"missing: rank 0, since nothing listens at {elsewhere}"),
    ):
        assert re.search(f"within 13 s; {attendance}(?s:.*)join_timeout", waiting.error())
        assert len(re.findall(f"waiting for ranks, 10 s of 13; {attendance}", waiting.text)) == 1


def test_a_port_held_by_a_silent_program(start_pair, address):
    port = int(address.split(":")[1])
    with socket.create_server(("127.0.0.1", port)):
        for rank in start_pair(f"{JOIN_TIMEOUT}=4"):
            assert f"port {port} is already in use" in rank.error()


def test_a_port_held_by_a_web_server(start, start_pair, address, tmp_path):
    port = address.split(":")[1]
    server = [sys.executable, "-um", "http.server", "--bind=127.0.0.1", f"-d{tmp_path}", port]
    start(server).wait_for("Serving HTTP")
    for rank in start_pair(f"{JOIN_TIMEOUT}=4"):
        assert f"port {port} is already in use" in rank.error()


def test_a_port_held_by_another_job_which_carries_on(start, new_run, address):
    options = one_machine_of(2, 0, address, ranks_here=2)
    running = start(train(new_run(*ENDLESS), *options))
    running.wait_for(TRAINING)
    assert (
        "already in use by a job that has all its ranks" in start(train(new_run(*options))).error()
    )
    running.process.terminate()
    assert "error" not in running.finish(128 + signal.SIGTERM)


def test_a_silent_name_server_only_delays_the_start(start, new_run, odd_system):
    job = start(train(new_run(f"{WORLD}=2")), LD_PRELOAD=odd_system, NAME_DELAY=6)
    assert "done training" in job.finish()


def test_a_low_limit_on_open_files_is_raised(start, new_run):
    job = start(["sh", "-c", 'ulimit -Sn 20 && exec "$@"', "sh", *train(new_run(f"{WORLD}=4"))])
    assert "done training" in job.finish()


def test_a_rank_outside_the_world(start, new_run, address):
    error = start(train(new_run(*one_machine_of(2, 2, address)))).error(2)
    assert "rank 2 is outside the world size of 2" in error


def test_an_interface_that_does_not_exist(start, new_run):
    job = start(train(new_run(f"{WORLD}=2")), GLOO_SOCKET_IFNAME="nowhere0")
    assert "no interface 'nowhere0'" in job.error(2)


def test_two_machines_claim_rank_0(start, new_run, tmp_path):
    arguments = train(new_run(*one_machine_of(2, 0, "alpha:29500")))
    with two_machines(tmp_path) as machines:
        for rank in [start(machine(arguments)) for machine in machines]:
            error = rank.error(2)
            assert "two processes claim rank 0" in error
            assert "on alpha" in error and "on beta" in error
