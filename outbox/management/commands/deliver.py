from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone
from tqdm import tqdm

from outbox import queries
from outbox.delivery import deliver_all
from outbox.models import Destination


class Command(BaseCommand):
    help = "Tries all that is unsent in the outbox once. Exits 0 if no back-office entry is left unsent."

    def handle(self, *args: Any, **options: Any) -> None:
        for destination in Destination:
            waiting = queries.status(destination).waiting
            with tqdm(desc=str(destination.label), total=waiting, disable=None, delay=1, leave=False) as bar:
                sent = deliver_all(destination, now=timezone.now(), progress=bar.update).sent
            self.stdout.write(f"{destination.label}: {sent} sent, {queries.status(destination).depth} left")
            if destination != Destination.BACK_OFFICE and (reason := _why_unsent(destination)):
                self.stderr.write(f"{destination.label}: {reason}")
        if reason := _why_unsent(Destination.BACK_OFFICE):
            raise CommandError(f"Back-office entries are left unsent. {reason}")


def _why_unsent(destination: Destination) -> str:
    status = queries.status(destination)
    if not status.depth:
        return ""
    if not status.configured:
        setting = "RECON_KAFKA_BROKERS" if destination == Destination.EVENTS else "RECON_SQS_QUEUE_URL"
        return f"They wait until {setting} is set."
    if status.outage:
        return status.outage.error
    failed = queries.unsent(destination).exclude(last_error="").first()
    return f"{status.waiting} waiting, {status.refused} refused. {failed.last_error if failed else ''}".strip()
