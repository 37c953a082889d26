"""Counts movements into tallies, in the database. Nothing is saved here."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

from django.db.models import Case, Count, F, Min, Q, QuerySet, Sum, When
from django.db.models.functions import Coalesce

from banks.channels import INTRADAY_CHANNELS, SOURCE_OF, Source
from banks.models import Account
from ingestion.ids import content_id
from reconciliation.models import Link, Movement
from reconciliation.rollout.models import AccountDay
from reconciliation.rollout.parity import Parity, reported, statement_deadline
from reconciliation.rollout.words import BREAKS, Scope, Status

Tallies = dict[tuple[int, date, Scope], AccountDay]

# The fields that a bank may leave empty.
OPTIONAL_FIELDS = ("reference", "bank_reference", "uetr", "counterparty", "remittance")
# Amounts are summed in two parts, as a hundred of the largest would overflow 64 bits.
_SPLIT = 10**9


def terms_of(account: Account) -> str:
    """A digest of the settings that an account's tallies depend on."""
    bank = account.bank
    ours = (account.bank_id, account.grace_minutes, account.publish_from)
    banks = (bank.bic, bank.calendar, bank.time_zone, bank.statement_deadline, bank.mt_retired_on)
    return content_id(repr((ours, banks)))


def count(movements: QuerySet[Movement], accounts: Iterable[Account], parity: Parity) -> Tallies:
    by_id = {account.pk: account for account in accounts}
    tallies: Tallies = {}
    for scope in Scope:
        for group in _groups(movements, scope, parity):
            key = (group["account"], group["day"], scope)
            if key not in tallies:
                tallies[key] = AccountDay(account_id=group["account"], day=group["day"], scope=scope)
            _add(tallies[key], group, by_id[group["account"]])
    return tallies


def count_filled_fields(movements: QuerySet[Movement], tallies: Tallies) -> None:
    """How often each source gives each field, which a comparison of pairs alone would not show."""
    filled = {field: Count("pk", filter=~Q(**{f"entry__{field}": ""})) for field in OPTIONAL_FIELDS}
    links = Link.objects.filter(movement__in=movements, repeat=False, entry__status="booked")
    groups: Any = links.values("movement__account", "movement__day", "channel")
    for row in groups.annotate(entries=Count("pk"), **filled):
        scope = Scope.INTRADAY if row["channel"] in INTRADAY_CHANNELS else Scope.STATEMENT
        if tally := tallies.get((row["movement__account"], row["movement__day"], scope)):
            source = SOURCE_OF[row["channel"]]
            tally.add_sum(f"entries {source}", row["entries"])
            for field in OPTIONAL_FIELDS:
                tally.add_sum(f"filled {source} {field}", row[field])


def _groups(movements: QuerySet[Movement], scope: Scope, parity: Parity) -> Iterable[Mapping[str, Any]]:
    mt, mx = (reported(source, scope) for source in Source)
    return (
        movements.filter(mt | mx, day__gte=F("account__publish_from"))
        .values(
            "account",
            "day",
            "direction",
            "dismissed",
            status=parity.status(scope),
            differences=F(f"{scope}_differences"),
            has_mt=Case(When(mt, then=True), default=False),
            has_mx=Case(When(mx, then=True), default=False),
            # A movement is sent once, so it counts in one scope.
            sent=F("sent_from")
            if scope is Scope.INTRADAY
            else Case(When(mt_intraday_at=None, mx_intraday_at=None, then="sent_from")),
        )
        .annotate(
            number=Count("pk"),
            high=Sum(F("amount") / _SPLIT),
            low=Sum(F("amount") % _SPLIT),
            lag=Sum(F(f"mx_{scope}_at") - F(f"mt_{scope}_at")),
            first_at=Min(Coalesce(f"mt_{scope}_at", f"mx_{scope}_at")),
        )
        .order_by()
    )


def _add(tally: AccountDay, group: Mapping[str, Any], account: Account) -> None:
    status, number = Status(group["status"]), group["number"]
    sides = [source for source in Source if group[f"has_{source}"]]
    counted = [str(status), *(f"in_{source}" for source in sides)]
    if status in BREAKS and not group["dismissed"]:
        counted.append("open_breaks")
    if group["sent"]:
        counted.append(f"sent_{group['sent']}")
    if len(sides) == len(Source):
        counted.append("pairs")
        tally.lag += round(group["lag"] / timedelta(seconds=1))
    for name in counted:
        setattr(tally, name, getattr(tally, name) + number)

    for source in sides:
        tally.add_sum(f"total {account.currency} {source} {group['direction']}", group["high"] * _SPLIT + group["low"])
    for field in group["differences"].split():
        tally.add_sum(f"differs {field}", number)
    if status is Status.WAITING:
        intraday = tally.scope == Scope.INTRADAY
        due = group["first_at"] + account.grace if intraday else statement_deadline(account.bank, tally.day)
        tally.due_at = min(due, tally.due_at or due)
