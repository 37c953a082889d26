"""One email when a bank's statements miss their deadline, one when they come, and the morning's summary."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, Subquery
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from banks.money import display
from exceptions.cases.queries import still_open
from exceptions.models import Case
from outbox.emails import queue_email, was_queued
from treasury import queries
from treasury.models import Alert, Proof, Series
from treasury.reports import cash
from treasury.reports.question import Question

_NAMED_AT_MOST = 20


@transaction.atomic
def tell_of_late_statements(now: datetime) -> None:
    its_own = Q(account=OuterRef("account"), source=OuterRef("source"))
    overdue = queries.overdue(now).filter(its_own)
    latest = Subquery(overdue.order_by("-due_at").values("due_at")[:1])
    by_bank = defaultdict(list)
    for series in Series.objects.annotate(due_at=latest).exclude(due_at=None).select_related("account__bank", "alert"):
        if series.alert is None or series.due_at > series.alert.began_at:
            by_bank[series.account.bank].append(series)
    for bank, late in by_bank.items():
        alert = Alert.objects.create(bank=bank, began_at=now)
        Series.objects.filter(pk__in=[series.pk for series in late]).update(alert=alert)
        subject = f"{bank}: {len(late):,} statement{pluralize(len(late))} missing"
        _send(alert, "missing", subject, "They are past the bank's deadline. Ask the bank for them.", late, now)

    for alert in Alert.objects.filter(ended_at=None).select_related("bank"):
        came = Exists(Proof.objects.filter(its_own, received_at__gte=alert.began_at))
        if alert.series.filter(Exists(overdue.filter(last_day=None)) | Q(Exists(overdue), ~came)).exists():
            continue
        Alert.objects.filter(pk=alert.pk).update(ended_at=now)
        if recovered := list(alert.series.select_related("account")):
            gaps = alert.series.filter(Exists(overdue)).exists()
            text = "Later ones have come, but an earlier day is still missing." if gaps else "None is missing now."
            _send(alert, "recovered", f"{alert.bank}: statements are arriving again", text, recovered, now)


def _send(alert: Alert, event: str, subject: str, text: str, series: Iterable[Series], now: datetime) -> None:
    names = [f"{one.account} ({one.get_source_display()})" for one in series]
    more = f", and {len(names) - _NAMED_AT_MOST:,} more" if len(names) > _NAMED_AT_MOST else ""
    facts = {"Bank": alert.bank.name, "Accounts": ", ".join(names[:_NAMED_AT_MOST]) + more}
    queue_email(
        key=f"statements/{alert.pk}/{event}",
        subject=subject,
        template="facts",
        context={
            "text": text,
            "facts": facts,
            "path": queries.grid_url(alert.bank),
            "link_label": "Open the statements",
        },
        to=list(dict.fromkeys([*settings.RECON_OPERATIONS_EMAIL, *settings.RECON_TREASURY_EMAIL])),
        now=now,
    )


def send_summary(now: datetime) -> None:
    local = timezone.localtime(now)
    key = f"summary/{local.date()}"
    if not settings.RECON_TREASURY_EMAIL or local.time() < settings.RECON_SUMMARY_AT or was_queued(key):
        return
    totals = cash.totals(cash.positions(Question(day=local.date(), now=now)))
    facts = {
        total.currency: display(total.balance, total.currency)
        + (f" ({total.marked:,} of {total.accounts:,} accounts to check)" if total.marked else "")
        for total in totals
    }
    facts["Late statements"] = ", ".join(late.bank.name for late in queries.late_statements(now)) or "None"
    facts["Open findings"] = f"{still_open(Case.Kind.FINDING).count():,}"
    facts["Open breaks"] = f"{still_open(Case.Kind.BREAK).count():,}"
    context = {"text": f"The cash position at {local:%H:%M %Z}.", "facts": facts, "path": reverse("cash_position")}
    queue_email(
        key=key,
        subject=f"Cash position, {local.date()}",
        template="facts",
        context=context | {"link_label": "Open the cash position"},
        to=settings.RECON_TREASURY_EMAIL,
        now=now,
    )
