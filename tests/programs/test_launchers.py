"""The same config trains the same way, however it is started."""

import os
import pty
import re
import signal
import subprocess
import sys

import pytest
from launching import (
    ENDLESS,
    TRAINING,
    WORLD,
    eventually,
    free_port,
    is_alive,
    mpirun,
    need,
    one_machine_of,
    slurm_step,
    train,
    two_machines,
)
from running import BIN, ROOT, Run, command

TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
TWICE = "optimization.update_freq=2"
# A script that Slurm has started, and that runs the command.
TASK = 'export SLURM_TASK_PID=$$; "$@"; exit $?'
# The same task, as the child of a process with the name that Slurm gives a batch script's parent.
BATCH = f"""exec -a 'slurmstepd: [2.batch]' sh -c 'sh -c "$0" sh "$@"; exit $?' '{TASK}' "$@" """


@pytest.fixture(scope="module")
def losses(tmp_path_factory):
    """Those of one process that takes four batches an update, to the rounding of their sums."""
    alone = Run(tmp_path_factory.mktemp("alone"))
    alone.train("optimization.update_freq=4", env=os.environ | {"OMP_NUM_THREADS": "1"})
    return pytest.approx(alone.losses(), rel=1e-4)


def assert_introduced(text, launcher, size):
    """The log opens with the launcher and the ranks, and says nothing once per rank."""
    assert text.count(f"launcher: {launcher}; {size} ranks") == 1
    assert re.findall(r"rank (\d+) on \S+: \S+.*, process", text) == list(map(str, range(size)))
    assert text.count("of audio per update") == 1
    assert text.count("done training") == 1


def test_a_localhost_address_starts_every_rank(start, new_run, losses):
    run = new_run(f"{WORLD}=4")
    address = f"+distributed_training.distributed_init_method=tcp://localhost:{free_port()}"
    assert_introduced(start(train(run, address)).finish(), "none", 4)
    assert run.losses() == losses


def test_a_port_outside_slurm_is_only_a_port_on_loopback(start, new_run):
    port = free_port()
    job = start(
        train(new_run(f"{WORLD}=2", f"distributed_training.distributed_port={port}", *ENDLESS))
    )
    pids = [job.process.pid, *job.pids().values()]
    sockets = subprocess.check_output([need("ss"), "-Hltnp"], text=True).splitlines()
    ours = [line.split()[3] for line in sockets if any(f"pid={pid}," in line for pid in pids)]
    assert f"127.0.0.1:{port}" in ours
    assert all(address.startswith("127.0.0.1:") for address in ours), ours


def test_fewer_ranks_than_asked_for_make_the_same_updates(start, new_run, losses):
    run = new_run(f"{WORLD}=4", "distributed_training.nprocs_per_node=3")
    assert "running on 3 and accumulating more" in start(train(run)).finish()
    assert run.losses() == losses


def test_a_configs_world_size_starts_no_more_ranks_than_cores(start, new_run, losses, tmp_path):
    recipe = (ROOT / "tests/programs/tiny.yaml").read_text()
    (tmp_path / "tiny.yaml").write_text(
        recipe + "distributed_training: {distributed_world_size: 4}\n"
    )
    run = new_run()
    arguments = train(run)
    arguments[arguments.index("--config-dir") + 1] = tmp_path
    on_one_core = [need("taskset"), "-c", min(os.sched_getaffinity(0)), *arguments]
    assert "has 1 core: running on 1 and accumulating more" in start(on_one_core).finish()
    assert run.losses() == losses

    typed = ["--distributed-world-size", 2, f"hydra.run.dir={tmp_path / 'typed'}"]
    assert_introduced(start([*on_one_core, *typed]).finish(), "none", 2)


def test_nprocs_per_node_is_capped_at_the_world_size(start, new_run):
    run = new_run(*one_machine_of(2, 0, f"localhost:{free_port()}", ranks_here=8))
    assert_introduced(start(train(run)).finish(), "none", 2)


def test_one_command_on_each_of_two_machines(start, new_run, losses, tmp_path):
    run = new_run()
    with two_machines(tmp_path) as (alpha, beta):
        second = start(beta(train(run, *one_machine_of(4, 2, "alpha:29500", ranks_here=2))))
        first = start(alpha(train(run, *one_machine_of(4, 0, "alpha:29500", ranks_here=2))))
        assert_introduced(first.finish(), "one command per machine", 4)
        assert "rank 3 on beta: cpu" in first.text
        assert second.finish().endswith("rank 0 on alpha prints the log\n")
    assert run.losses() == losses


def test_torchrun_wins_over_the_config(start, new_run, losses):
    run = new_run(f"{WORLD}=8", TWICE)
    options = ["--no-python", "--nproc-per-node=2", f"--master-port={free_port()}"]
    text = start([*TORCHRUN, *options, *train(run)]).finish()
    assert_introduced(text, "torchrun", 2)
    assert text.count("distributed_world_size is 8, but the launcher (torchrun) makes it 2") == 1
    assert run.losses() == losses


def test_torchrun_restarts_resume_and_its_end_is_the_ranks_end(start, new_run):
    run = new_run(*ENDLESS)
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=localhost:0", "--local-addr=127.0.0.1"]
    options = ["--no-python", "--nproc-per-node=2", "--max-restarts=1", *rendezvous]
    job = start([*TORCHRUN, *options, *train(run)])
    eventually((run.checkpoints / "checkpoint_last.pt").exists, lambda: job.text)
    os.kill(job.pids()[1], signal.SIGKILL)
    job.wait_for(rf"(?s)error: rank 1 on \S+ was killed.*Loaded checkpoint.*{TRAINING}")

    job.process.kill()
    eventually(lambda: not any(map(is_alive, job.pids().values())), lambda: job.text[-4000:])


def test_torchruns_first_machine_may_call_itself_localhost(start, new_run, losses, tmp_path):
    run = new_run(TWICE)
    with two_machines(tmp_path) as machines:
        options = ["--no-python", "--nnodes=2", "--nproc-per-node=1"]
        first, second = (
            start(
                machine(
                    [
                        *TORCHRUN,
                        *options,
                        f"--node-rank={rank}",
                        f"--master-addr={host}",
                        *train(run),
                    ]
                )
            )
            for rank, (machine, host) in enumerate(
                zip(machines, ("localhost", "alpha"), strict=True)
            )
        )
        assert_introduced(first.finish(), "torchrun", 2)
        second.finish()
    assert run.losses() == losses


def test_the_old_launcher_through_the_python_script(start, new_run, losses):
    run = new_run(TWICE)
    launcher = [sys.executable, "-m", "torch.distributed.launch", "--nproc_per_node=2"]
    script = [BIN / "fairtrain-train.py", *run.arguments()]
    text = start([*launcher, f"--master_port={free_port()}", *script]).finish()
    assert_introduced(text, "torchrun", 2)
    assert run.losses() == losses


def test_mpirun(start, new_run, losses):
    run = new_run()
    assert_introduced(start([*mpirun(4), *train(run)]).finish(), "mpirun", 4)
    assert run.losses() == losses


def test_bad_data_is_reported_once_under_a_launcher(start, new_run, corpus):
    (corpus / "train.ltr").unlink()
    text = start([*mpirun(3), *train(new_run(f"task.data={corpus}"))]).finish(2)
    assert len(re.findall(r"^error: ", text, re.MULTILINE)) == 1
    assert "train.ltr" in text


def test_sruns_variables_with_a_task_per_rank(start, new_run, losses):
    run = new_run(TWICE, f"distributed_training.distributed_port={free_port()}")
    wrapped = ["sh", "-c", TASK, "sh", *train(run)]
    first, second = (start(wrapped, **slurm_step(1, 2, task)) for task in range(2))
    assert_introduced(first.finish(), "srun", 2)
    assert second.finish() == ""
    assert run.losses() == losses


@pytest.mark.parametrize(
    ("terminal", "script"),
    [
        (True, TASK),
        (True, TASK.replace('"$@"', 'nohup "$@"')),
        (False, BATCH),
    ],
    ids=["typed", "nohup", "sbatch"],
)
def test_a_command_from_sruns_shell_waits_for_no_other_task(terminal, script, new_run, losses):
    run = new_run(f"{WORLD}=4", "distributed_training.join_timeout=60")
    keyboard, device = pty.openpty()
    done = subprocess.run(
        ["bash", "-c", script, "bash", *train(run)],
        stdin=device if terminal else subprocess.DEVNULL,
        env=os.environ | {name: str(value) for name, value in slurm_step(1, 8, 0).items()},
        capture_output=True,
        text=True,
        check=True,
    )
    os.close(keyboard)
    os.close(device)
    assert_introduced(done.stdout, "none", 4)
    assert run.losses() == losses


def test_sruns_variables_with_a_task_per_node(start, new_run, losses, tmp_path):
    run = new_run(f"{WORLD}=4")
    with two_machines(tmp_path) as machines:
        first, second = (
            start(machine(train(run)), **slurm_step(2, 2, task))
            for task, machine in enumerate(machines)
        )
        assert_introduced(first.finish(), "srun", 4)
        assert second.finish() == ""
    assert run.losses() == losses


def test_the_doctor_describes_every_machine_and_times_an_exchange(start, tmp_path):
    with two_machines(tmp_path) as machines:
        first, second = (
            start(
                machine(
                    command("doctor", "common.cpu=true", *one_machine_of(2, rank, "alpha:1234"))
                )
            )
            for rank, machine in enumerate(machines)
        )
        text = first.finish()
        second.finish()
    for label in ("driver", "CUDA", "NCCL", "GPUs", "shared memory", "interfaces"):
        assert text.count(f"\n  {label} ") == 2
    assert re.search(r"machine beta\n(  .*\n)*  interfaces .*wire 192\.168\.77\.2", text)
    assert re.search(r"trial: 2 ranks, Gloo on CPUs, summed 32 MiB correctly at [\d.]+ GB/s", text)
    assert text.endswith("Training can start this way.\n")
