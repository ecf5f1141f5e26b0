"""A job never hangs: it runs, or every rank stops and the cause is the last thing printed."""

import fcntl
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from launching import (
    ENDLESS,
    HEARTBEAT,
    JOIN_TIMEOUT,
    TRAINING,
    WORLD,
    compile_library,
    eventually,
    free_port,
    is_alive,
    mpirun,
    need,
    one_machine_of,
    starter,
    train,
    two_machines,
)
from running import BIN, MODELS, ROOT, command, run
from test_beam_search import ARPA

# Long enough that a crowded machine does not pass for a frozen one.
IMPATIENT = f"{HEARTBEAT}=5"
# With this, only a real sign of death can end a job.
PATIENT = f"{HEARTBEAT}=-1"
ON_GPUS = "common.cpu=false"


@pytest.fixture
def start(tmp_path):
    with starter(tmp_path) as start:
        yield start


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def start_pair(start, new_run, address):
    """Starts ranks 0 and 1 as two commands. Only the second gets `own`."""

    def start_both(*shared, own=()):
        job = new_run(*shared)
        first = start(train(job, *one_machine_of(2, 0, address)))
        return first, start(train(job, *one_machine_of(2, 1, address), *own))

    return start_both


@pytest.fixture(scope="module")
def odd_system(tmp_path_factory):
    return compile_library("odd_system.c", tmp_path_factory.mktemp("odd") / "odd_system.so")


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


def assert_none_left(pids):
    eventually(lambda: not any(map(is_alive, pids.values())), lambda: f"some of {pids} still run")


def replace_audio(corpus, make):
    for file in list(corpus.glob("audio/train_*")):
        make(corpus / "new")
        (corpus / "new").replace(file)


# Joining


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


# Ranks that differ


def assert_differ(ranks, subject, values=(".+", ".+")):
    pattern = rf"differ in .*{subject}.*\n  rank 0: {values[0]}\n  rank 1: {values[1]}\n"
    for rank in ranks:
        assert re.search(pattern, rank.finish(2)), rank.text
        assert TRAINING not in rank.text


def test_ranks_differ_in_an_option(start_pair):
    assert_differ(start_pair(own=["model.mask_length=4"]), "model.mask_length", (3, 4))


def test_ranks_differ_in_the_world_size(start_pair):
    assert_differ(start_pair(own=[f"{WORLD}=3"]), "distributed_world_size", (2, 3))


def test_ranks_differ_in_dictionary_and_manifest(start_pair, corpus):
    for name in ("dict.ltr.txt", "train.tsv", "train.ltr"):
        *rest, before_last, last = (corpus / name).read_text().splitlines(keepends=True)
        (corpus / name).write_text("".join([*rest, last, before_last]))
    ranks = start_pair(own=[f"task.data={corpus}"])
    assert_differ(ranks, "dictionary")
    assert_differ(ranks, "train.tsv")


def test_ranks_compare_a_language_model_by_its_content(start_pair, tmp_path):
    def ranks_given(own_content):
        (tmp_path / "own.arpa").write_text(own_content)
        key = "criterion.wer_kenlm_model"
        return start_pair(
            f"{key}={tmp_path / 'words.arpa'}", own=[f"{key}={tmp_path / 'own.arpa'}"]
        )

    (tmp_path / "words.arpa").write_text(ARPA)
    assert_differ(ranks_given(ARPA.replace("-0.5", "-0.4")), "validation decodes")
    for rank in ranks_given(ARPA):
        rank.finish(0)


def test_a_rank_that_cannot_see_the_checkpoint(start, new_run, address):
    job = new_run()
    job.train("optimization.max_update=1")
    hide = [
        need("unshare"),
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none "$0" && exec "$@"',
        job.folder,
    ]
    if subprocess.run([*hide, "true"], check=False).returncode != 0:
        pytest.skip("mounting needs root")
    first, second = (train(job, *one_machine_of(2, rank, address)) for rank in range(2))
    ranks = [start(first), start([*hide, *second])]
    assert_differ(ranks, "starting checkpoint", ("checkpoint_last.pt at update 1", "none"))


def test_ranks_differ_in_the_pre_trained_model(start_pair):
    other = f"model.w2v_path={MODELS / 'wav2vec2_base.pt'}"
    assert_differ(start_pair(own=[other]), "model.w2v_path")


def test_ranks_differ_in_version(start, address, tmp_path):
    version = run("doctor", "--version").out.split()[-1]
    other_version = re.sub(r"\d", "9", version)
    other = tmp_path / "doctor"
    shutil.copy(BIN / "fairtrain-doctor", other)
    other.write_bytes(other.read_bytes().replace(version.encode(), other_version.encode()))
    programs = (BIN / "fairtrain-doctor", other)
    ranks = [
        start([program, "common.cpu=true", *one_machine_of(2, rank, address)])
        for rank, program in enumerate(programs)
    ]
    assert_differ(ranks, "version", (version, other_version))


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


# Stopping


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


# GPUs, as a stand-in for the driver describes them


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
