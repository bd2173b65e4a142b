"""Other processes: commands, and a Dask cluster on this machine."""

import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager


@contextmanager
def process(*arguments):
    child = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore Ctrl-C
    )
    try:
        yield child
    finally:
        child.kill()
        child.wait()


@contextmanager
def dask_cluster(folder):
    """A scheduler's address, and its two workers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(process("dask", "scheduler", "--port", port, *local))
        worker = ("dask", "worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", folder, *local)
        yield address, [stack.enter_context(process(*worker)) for _ in range(2)]
