from datetime import datetime
from typing import Any

from django.db.models import Model, QuerySet

from access.actors import Actor
from outbox.models import AuditEvent


def record(action: str, *, subject: Model, actor: Actor, at: datetime, **details: Any) -> None:
    AuditEvent.objects.create(
        at=at,
        actor=actor.name,
        action=action,
        subject_type=subject._meta.label_lower,
        subject_id=str(subject.pk),
        subject=str(subject)[:200],
        details=details,
    )


def history(subject: Model) -> QuerySet[AuditEvent]:
    return AuditEvent.objects.filter(subject_type=subject._meta.label_lower, subject_id=str(subject.pk)).order_by("id")
