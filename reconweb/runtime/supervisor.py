"""Keeps child processes running, and ends them all."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from reconweb.processes import end_with_parent

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LOOK_SECONDS = 0.1
# A child that dies as it starts is not started again faster than this.
RESTART_SECONDS = 1


@dataclass(frozen=True)
class Service:
    name: str
    # Called in a forked child.
    run: Callable[[], object]

    @classmethod
    def program(
        cls, name: str, command: Sequence[str], env: Mapping[str, str], *, stdin: str = "", keep_fd: int | None = None
    ) -> Self:
        def run() -> None:
            # In a session of its own, Ctrl-C reaches it only through us, and its own children can be found.
            os.setsid()
            read_end, write_end = os.pipe()
            os.write(write_end, stdin.encode())
            os.dup2(read_end, 0)
            if keep_fd is not None:
                os.set_inheritable(keep_fd, True)
            os.execvpe(command[0], list(command), env)

        return cls(name, run)


class Child:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.start()

    def start(self) -> None:
        self.started = time.monotonic()
        self.exit_code: int | None = None
        sys.stdout.flush()
        # Blocked until the child has dropped our handlers, or it could miss a request to stop.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.pid = os.fork()
        if self.pid == 0:
            self._become_service()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def is_running(self) -> bool:
        if self.exit_code is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self.exit_code = os.waitstatus_to_exitcode(status)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.pid, signal.SIGKILL)
        return self.exit_code is None

    def send(self, number: signal.Signals) -> None:
        if self.is_running():
            os.kill(self.pid, number)

    def _become_service(self) -> None:
        code = 1
        try:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            end_with_parent()
            self.service.run()
            code = 0
        except Exception:
            log.exception("A process failed", extra={"service": self.service.name})
        finally:
            os._exit(code)


class Supervisor:
    """Leaving the `with` block ends the children: those started last go first, each group within `grace` seconds."""

    def __init__(self, *, grace: float) -> None:
        self.grace = grace
        self.stopping = False
        self._groups: list[list[Child]] = []

    def start(self, services: Iterable[Service]) -> None:
        if not self.stopping:
            self._groups.append([Child(service) for service in services])

    def complete(self, service: Service) -> bool:
        """Runs one to its end, and says whether it succeeded."""
        if self.stopping:
            return False
        child = Child(service)
        try:
            self.watch(until=lambda: not child.is_running())
        finally:
            self._end([child])
        return child.exit_code == 0

    def watch(self, *, until: Callable[[], bool] = lambda: False) -> None:
        """Restarts children that die, until then or until asked to stop."""
        while not self.stopping and not until():
            for child in (child for group in self._groups for child in group):
                if not child.is_running() and time.monotonic() - child.started > RESTART_SECONDS and not self.stopping:
                    log.warning("Restarting a process", extra={"service": child.service.name, "exit": child.exit_code})
                    child.start()
            time.sleep(LOOK_SECONDS)

    def __enter__(self) -> Self:
        for number in STOP_SIGNALS:
            # `nohup` asks for a signal to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._ask_to_stop)
        return self

    def __exit__(self, *exception: object) -> None:
        for group in reversed(self._groups):
            self._end(group)

    def _ask_to_stop(self, *_: object) -> None:
        self.stopping = True

    def _end(self, children: list[Child]) -> None:
        deadline = time.monotonic() + self.grace
        for child in children:
            child.send(signal.SIGTERM)
        while running := [child for child in children if child.is_running()]:
            if time.monotonic() > deadline:
                for child in running:
                    child.send(signal.SIGKILL)
            time.sleep(LOOK_SECONDS)
