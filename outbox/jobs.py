"""A job a destination, so that one being down delays no other. Each returns whether more is due."""

from datetime import datetime

from outbox.delivery import deliver
from outbox.models import Destination


def deliver_entries(*, now: datetime) -> bool:
    return deliver(Destination.BACK_OFFICE, now=now).more


def send_events(*, now: datetime) -> bool:
    return deliver(Destination.EVENTS, now=now).more


def send_email(*, now: datetime) -> bool:
    return deliver(Destination.EMAIL, now=now).more
