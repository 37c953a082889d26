"""What every child process needs: a port, a wait until it answers, and an end."""

import ctypes
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable

LOOPBACK = "127.0.0.1"
PR_SET_PDEATHSIG = 1


def manage(*arguments: str) -> list[str]:
    """The command line of `manage.py ...`, in a checkout or installed."""
    return [sys.executable, "-m", "reconweb", *arguments]


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_until(condition: Callable[[], object], *, what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:g} seconds for {what}.")
        time.sleep(0.05)


def end_with_parent() -> None:
    """Call in a new child, so that on Linux even a SIGKILL of its parent leaves nothing behind."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def end(process: subprocess.Popen[bytes], *, ask_with: signal.Signals = signal.SIGTERM, seconds: float = 30) -> None:
    process.send_signal(ask_with)
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
