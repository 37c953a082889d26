from argparse import ArgumentParser, ArgumentTypeError
from contextlib import nullcontext
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand
from django.db import connections

from reconweb.jobs import QUEUES
from reconweb.models import Heartbeat
from reconweb.runtime import queues
from reconweb.runtime.heartbeat import beating
from reconweb.runtime.scheduler import run_here, schedule
from reconweb.runtime.supervisor import Service, Supervisor
from reconweb.watchdog import watching


class Command(BaseCommand):
    help = "Runs a pool of RQ workers, and restarts any that die. With no REDIS_URL, runs every job in one loop."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        usual = " ".join(f"{name}={count}" for name, count in QUEUES.items())
        parser.add_argument(
            "sizes", nargs="*", type=_size, metavar="QUEUE=N", help=f"workers for a queue. Unless changed: {usual}"
        )
        parser.add_argument("--grace", type=float, default=25, help="seconds that a job gets to finish at shutdown")

    def handle(self, *, sizes: list[tuple[str, int]], grace: float, **options: Any) -> None:
        if settings.REDIS_URL:
            counts = QUEUES | dict(sizes)
            pool = [Service(f"{name} worker", partial(_work, name)) for name in counts for _ in range(counts[name])]
        else:
            self.stdout.write("There is no Redis, so the jobs run in one loop, and a slow one delays the others.")
            pool = [Service("job loop", _loop)]
        # A forked child must not share a connection.
        connections.close_all()
        with Supervisor(grace=grace) as supervisor:
            supervisor.start(pool)
            supervisor.watch()


def _work(queue: str) -> None:
    with beating(queue), watching() if queue == "upkeep" else nullcontext():
        queues.work(queue)


def _loop() -> None:
    with beating(Heartbeat.LOOP), watching():
        schedule(run_here)


def _size(text: str) -> tuple[str, int]:
    name, _, count = text.partition("=")
    if name not in QUEUES or not count.isdecimal():
        raise ArgumentTypeError(f"write a queue ({', '.join(QUEUES)}) and a number, such as decode=2")
    return name, int(count)
