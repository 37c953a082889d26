"""The tick. It keeps nothing but its clock, so a restart or a second scheduler does no harm."""

import logging
import signal
import time
from collections import deque
from collections.abc import Callable

from django.db import close_old_connections, connections

from reconweb import jobs
from reconweb.runtime.tasks import Task, run, tasks_of

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


def schedule(start: Callable[[Task], None]) -> None:
    """Starts every job now and then at its interval, until SIGTERM or Ctrl-C."""
    stop: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: stop.append(received))
    due = dict.fromkeys(jobs.JOBS, 0.0)
    while not stop:
        for job in jobs.JOBS:
            if not stop and due[job] <= time.monotonic():
                wait = job.every if _start_all(job, start) else min(job.every, 5)
                due[job] = time.monotonic() + wait
        time.sleep(TICK_SECONDS)


def run_here(task: Task) -> None:
    """Stands in for the workers where there is no Redis."""
    waiting = deque([task])
    while waiting:
        waiting.extend([following for following in run(waiting.popleft()) if following not in waiting])


def _start_all(job: jobs.Job, start: Callable[[Task], None]) -> bool:
    try:
        close_old_connections()
        for task in tasks_of(job):
            start(task)
    except Exception as error:
        log.warning("Could not start a job: %s", error, extra={"job": job.name})
        connections.close_all()
        return False
    return True
