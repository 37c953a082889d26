from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Min, Q, QuerySet

from outbox.models import Destination, Outage, OutboxMessage

State = OutboxMessage.State


@dataclass(frozen=True)
class Status:
    destination: Destination
    configured: bool
    waiting: int
    refused: int
    oldest_unsent_at: datetime | None
    outage: Outage | None

    @property
    def depth(self) -> int:
        return self.waiting + self.refused


def is_configured(destination: Destination) -> bool:
    if destination == Destination.BACK_OFFICE:
        return bool(settings.RECON_SQS_QUEUE_URL or settings.RECON_SNS_TOPIC_ARN)
    if destination == Destination.EVENTS:
        return bool(settings.RECON_KAFKA_BROKERS)
    # Without a mail server, emails are written to files.
    return True


def unsent(destination: Destination | None = None) -> QuerySet[OutboxMessage]:
    """Oldest first. The condition is the partial index's own, so years of sent rows cost nothing."""
    messages = OutboxMessage.objects.exclude(state=State.SENT).order_by("pk")
    return messages.filter(destination=destination) if destination else messages


def refused(destination: Destination | None = None) -> QuerySet[OutboxMessage]:
    return unsent(destination).filter(state=State.REFUSED)


def status(destination: Destination) -> Status:
    figures = unsent(destination).aggregate(
        waiting=Count("pk", filter=Q(state=State.WAITING)),
        refused=Count("pk", filter=Q(state=State.REFUSED)),
        oldest_unsent_at=Min("created_at"),
    )
    outage = Outage.objects.filter(destination=destination).first()
    return Status(destination, is_configured(destination), outage=outage, **figures)


def statuses() -> list[Status]:
    return [status(destination) for destination in Destination]
