"""Runs a program from a copy of it that has already loaded LibTorch.

tests/support/fork_server.cc is the other side. The command is still a process of its own, which
runs the real program's main().
"""

import collections
import os
import select
import signal
import subprocess
import tempfile

# Libraries read these variables as they load, so each setting of them needs a server of its own.
READ_AT_LOADING = ("LD_", "OMP_", "GOMP_", "MKL_", "TORCH_", "MALLOC_")
idle_servers = collections.defaultdict(list)


def encode(strings):
    return b"".join(os.fsencode(text) + b"\0" for text in [str(len(strings)), *strings])


def run(library, command, timeout, cwd="."):
    """As subprocess.run with no input, and with its output captured as text."""
    settings = frozenset(item for item in os.environ.items() if item[0].startswith(READ_AT_LOADING))
    idle = idle_servers[command[0], settings]
    server = idle.pop() if idle else start(library, command[0])
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        places = [os.path.abspath(cwd), out.name, err.name]
        environment = [f"{name}={value}" for name, value in os.environ.items()]
        server.stdin.write(b"".join(map(encode, [places, command, environment])))
        child = int(server.stdout.readline())
        if not select.select([server.stdout], [], [], timeout)[0]:
            os.kill(child, signal.SIGKILL)
            raise subprocess.TimeoutExpired(command, timeout, out.read(), err.read())
        status = os.waitstatus_to_exitcode(int(server.stdout.readline()))
        idle.append(server)
        return subprocess.CompletedProcess(command, status, out.read(), err.read())


def start(library, program):
    preloading = os.environ | {"LD_PRELOAD": str(library)}
    pipe = subprocess.PIPE
    return subprocess.Popen([program], stdin=pipe, stdout=pipe, bufsize=0, env=preloading)
