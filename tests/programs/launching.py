"""Starts the commands of a distributed job, on this machine or in network namespaces."""

import contextlib
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from running import DEADLINE_SECONDS, command

WORLD = "distributed_training.distributed_world_size"
JOIN_TIMEOUT = "distributed_training.join_timeout"
HEARTBEAT = "distributed_training.heartbeat_timeout"
# Long enough that a crowded machine does not pass for a frozen one.
IMPATIENT = f"{HEARTBEAT}=5"
# With this, only a real sign of death can end a job.
PATIENT = f"{HEARTBEAT}=-1"
ENDLESS = ("optimization.max_update=10000000", "dataset.disable_validation=true")
TRAINING = '"num_updates"'
NOISE = ("frame #", "terminate called", "[c10d]", "[Gloo]", "gloo/transport")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def one_machine_of(size, first_rank, address, ranks_here=1):
    """The overrides of one command of several."""
    return [
        f"{WORLD}={size}",
        f"distributed_training.distributed_rank={first_rank}",
        f"distributed_training.nprocs_per_node={ranks_here}",
        f"+distributed_training.distributed_init_method=tcp://{address}",
    ]


def train(run, *overrides):
    return command("train", *run.arguments(*overrides))


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def mpirun(ranks):
    return [need("mpirun"), "--allow-run-as-root", "--oversubscribe", "-np", ranks]


def eventually(condition, complaint):
    """Polls until `condition` gives something, and returns that."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, complaint()
        time.sleep(0.02)
    return result


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def assert_none_left(pids):
    eventually(lambda: not any(map(is_alive, pids.values())), lambda: f"some of {pids} still run")


def compile_library(source, library):
    """Builds one of the C files beside this one."""
    source = Path(__file__).with_name(source)
    subprocess.run([need("cc"), "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


class Command:
    """A running command in a process group of its own, as a shell would start it."""

    def __init__(self, log, arguments, variables):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [str(argument) for argument in arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | {name: str(value) for name, value in variables.items()},
                start_new_session=True,
                # The tests themselves may run under nohup, which the command would inherit.
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
            )

    @property
    def text(self):
        return self.log.read_text(errors="replace")

    def wait_for(self, pattern):
        def look():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.text)
            assert found or not ended, f"ended without {pattern!r}:\n{self.text[-4000:]}"
            return found

        return eventually(look, lambda: f"never printed {pattern!r}:\n{self.text[-4000:]}")

    def pids(self):
        """By rank, from rank 0's log, once the job trains."""
        self.wait_for(TRAINING)
        found = re.findall(r"rank (\d+) on .*, process (\d+)", self.text)
        return {int(rank): int(pid) for rank, pid in found}

    def finish(self, status=0):
        """Waits for the end, checks the status unless it is None, and returns the output."""
        actual = self.process.wait(DEADLINE_SECONDS)
        assert status in (None, actual), f"status {actual}:\n{self.text[-4000:]}"
        return self.text

    def error(self, status=1):
        """The one error with which it ends. Only its indented details may follow it."""
        text = self.finish(status)
        assert not any(noise in text for noise in NOISE), text[-4000:]
        assert len(re.findall("^error: ", text, re.MULTILINE)) == 1, text[-4000:]
        last = re.search(r"^error: .*\n(  .*\n)*\Z", text, re.MULTILINE)
        assert last, text[-4000:]
        return last[0]

    def signal_group(self, number):
        os.killpg(self.process.pid, number)


@contextlib.contextmanager
def starter(folder):
    """Gives start(arguments, VARIABLE=value...), and ends whatever still runs afterwards."""
    commands = []

    def start(arguments, **variables):
        commands.append(Command(folder / f"command{len(commands)}.log", arguments, variables))
        return commands[-1]

    try:
        yield start
    finally:
        for started in commands:
            if started.process.poll() is None:
                started.signal_group(signal.SIGKILL)
                started.process.wait()


class Machine:
    """A network namespace with a host name. As on Debian, that name leads to 127.0.1.1 there."""

    def __init__(self, namespace, host, address, hosts_file):
        self.namespace, self.host, self.address = namespace, host, address
        self.hosts_file = hosts_file

    def __call__(self, arguments):
        """The command line that runs `arguments` there."""
        script = 'hostname "$1" && mount --bind "$2" /etc/hosts && shift 2 && exec "$@"'
        enter = ["ip", "netns", "exec", self.namespace, "unshare", "--uts", "--mount"]
        return [*enter, "sh", "-c", script, "sh", self.host, self.hosts_file, *arguments]

    def drop_packets(self, except_port=0):
        """From now on, as a firewall does: with no answer to the sender."""
        rules = f"""table inet firewall {{
            chain in {{
                type filter hook input priority 0
                tcp dport {except_port} accept
                tcp sport {except_port} accept
                iif wire drop
            }}
        }}"""
        subprocess.run(self([need("nft"), rules]), check=True)


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


NETWORKS = itertools.count()


@contextlib.contextmanager
def two_machines(folder):
    """alpha and beta, joined by one wire and by nothing else."""
    need("ip")
    addresses = {"alpha": "192.168.77.1", "beta": "192.168.77.2"}
    prefix = f"fairtrain-{os.getpid()}-{next(NETWORKS)}"
    machines = []
    with contextlib.ExitStack() as cleanup:
        for host, address in addresses.items():
            namespace = f"{prefix}-{host}"
            if subprocess.run(["ip", "netns", "add", namespace], check=False).returncode != 0:
                pytest.skip("network namespaces need root")
            cleanup.callback(ip, "netns", "delete", namespace)
            known = addresses | {"localhost": "127.0.0.1", host: "127.0.1.1"}
            hosts_file = folder / f"hosts.{host}"
            hosts_file.write_text("".join(f"{number} {name}\n" for name, number in known.items()))
            machines.append(Machine(namespace, host, address, hosts_file))

        first, second = (machine.namespace for machine in machines)
        ip("-n", first, "link", "add", "wire", "type", "veth", "peer", "wire", "netns", second)
        for machine in machines:
            ip("-n", machine.namespace, "address", "add", f"{machine.address}/24", "dev", "wire")
            for link in ("lo", "wire"):
                ip("-n", machine.namespace, "link", "set", link, "up")
        yield machines


def slurm_step(nodes, tasks, task):
    return {
        "SLURM_JOB_ID": os.getpid(),
        "SLURM_STEP_ID": nodes,
        "SLURM_STEP_NUM_NODES": nodes,
        "SLURM_STEP_NUM_TASKS": tasks,
        "SLURM_STEP_NODELIST": "alpha,beta" if nodes == 2 else "alpha",
        "SLURM_PROCID": task,
        "SLURM_LOCALID": task % (tasks // nodes),
    }
