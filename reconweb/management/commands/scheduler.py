from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from reconweb.models import Heartbeat
from reconweb.runtime.heartbeat import beating
from reconweb.runtime.queues import enqueue
from reconweb.runtime.scheduler import schedule
from reconweb.watchdog import watching


class Command(BaseCommand):
    help = "Enqueues each job at its interval. It is safe to run more than one."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("Set REDIS_URL. Without Redis, `worker` schedules the jobs itself.")
        with beating(Heartbeat.SCHEDULER), watching():
            schedule(enqueue)
