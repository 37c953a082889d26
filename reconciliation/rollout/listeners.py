"""These run inside every reconciling transaction, so each costs one query in the usual case."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from django.db.models import QuerySet

from ingestion.models import Statement
from reconciliation.models import Movement
from reconciliation.rollout.models import DirtyDay, FirstReport


def mark_days(*, days: Iterable[tuple[int, date]], **_: Any) -> None:
    DirtyDay.objects.bulk_create(DirtyDay(account_id=account, day=day) for account, day in days)


def mark_days_of(rows: QuerySet) -> None:
    """Takes movements or tallies."""
    mark_days(days=rows.order_by().values_list("account", "day").distinct())


def note_first_reports(*, statements: list[Statement], **_: Any) -> None:
    known = FirstReport.objects.filter(account__in={statement.account_id for statement in statements})
    began = {(account, channel): day for account, channel, day in known.values_list("account", "channel", "day")}
    earlier = [s.pk for s in statements if s.date < began.get((s.account_id or 0, s.channel), date.max)]
    if not earlier:
        return
    firsts = {(row.account_id, row.channel): row for row in known}
    changed = {}
    for statement in Statement.objects.filter(pk__in=earlier).select_related("account", "message__file"):
        if account := statement.account:
            key, since = (account.pk, statement.channel), statement.message.file.received_at - account.grace
            old = firsts.get(key)
            firsts[key] = changed[key] = FirstReport(
                account=account,
                channel=statement.channel,
                day=min(old.day, statement.date) if old else statement.date,
                since=min(old.since, since) if old else since,
            )
    FirstReport.objects.bulk_create(
        changed.values(), update_conflicts=True, unique_fields=["account", "channel"], update_fields=["day", "since"]
    )
    # What the other source reported alone on those days now has a twin to wait for.
    earliest = min(row.day for row in changed.values())
    mark_days_of(Movement.objects.filter(account__in={account for account, _ in changed}, day__gte=earliest))
