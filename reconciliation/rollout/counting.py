"""Counts movements into tallies, in the database. Nothing is saved here."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Case, Count, F, Max, Min, Q, QuerySet, Sum, When
from django.db.models.functions import Coalesce

from banks.channels import INTRADAY_CHANNELS, SOURCE_OF, Source
from banks.models import Account
from ingestion.ids import content_id
from reconciliation.marks import BLOCK
from reconciliation.models import Link, Movement
from reconciliation.rollout.models import AccountDay, BankDay, CategoryDay, DayBlock
from reconciliation.rollout.parity import Parity, closing, in_scope, missing, reported
from reconciliation.rollout.words import BREAKS, OPTIONAL_FIELDS, Scope, Status
from reconciliation.rules.words import Why

# By account, day, scope and block.
Tallies = dict[tuple[int, date, Scope, int], DayBlock]

# Amounts are summed in two parts, as a hundred of the largest would overflow 64 bits.
_SPLIT = 10**9


def terms_of(account: Account, moved: Mapping[int, int]) -> str:
    """A digest of the settings that an account's tallies depend on. `moved` comes from `days_moved`."""
    bank = account.bank
    ours = (account.bank_id, account.grace_minutes, account.publish_from)
    banks = (bank.bic, bank.calendar, bank.time_zone, bank.statement_deadline, bank.mt_retired_on)
    later = moved.get(bank.pk)
    return content_id(repr((ours, banks, later) if later else (ours, banks)))


def count(movements: QuerySet[Movement], accounts: Mapping[int, Account], now: datetime) -> Tallies:
    parity = Parity(now, among=movements)
    tallies: Tallies = {}
    for scope in Scope:
        for group in _groups(movements, scope, parity):
            account, day, block = group["account"], group["day"], group["block"]
            if (key := (account, day, scope, block)) not in tallies:
                tallies[key] = DayBlock(account_id=account, day=day, scope=scope, block=block)
            _add(tallies[key], group, accounts[account], parity)
    return tallies


def count_filled_fields(movements: QuerySet[Movement], tallies: Tallies) -> None:
    """How often each source gives each field, which a comparison of pairs alone would not show."""
    filled = {field: Count("pk", filter=~Q(**{f"entry__{field}": ""})) for field in OPTIONAL_FIELDS}
    links = Link.objects.filter(movement__in=movements, repeat=False, entry__status="booked")
    groups: Any = links.values("movement__account", "movement__day", "channel", block=F("movement__sequence") / BLOCK)
    for row in groups.annotate(entries=Count("pk"), **filled):
        scope = Scope.INTRADAY if row["channel"] in INTRADAY_CHANNELS else Scope.STATEMENT
        if tally := tallies.get((row["movement__account"], row["movement__day"], scope, row["block"])):
            source = SOURCE_OF[row["channel"]]
            tally.add_sum(f"entries {source}", row["entries"])
            for field in OPTIONAL_FIELDS:
                tally.add_sum(f"filled {source} {field}", row[field])


def count_categories(movements: QuerySet[Movement]) -> list[CategoryDay]:
    labelled = movements.filter(~Q(legacy_category=""))
    groups = labelled.values("day", "legacy_category", "own_category", bank_id=F("account__bank"))
    return [CategoryDay(**group) for group in groups.annotate(movements=Count("day")).order_by()]


def newest_tallies(days: Collection[date]) -> dict[date, int]:
    """A day that is counted again gets new rows, so their highest id tells whether it has been."""
    return dict(BankDay.objects.filter(day__in=days).values_list("day").annotate(Max("pk")))


def whole_days(blocks: Iterable[DayBlock]) -> list[AccountDay]:
    days: dict[tuple[int, date, str], AccountDay] = {}
    for block in blocks:
        if (key := (block.account_id, block.day, block.scope)) not in days:
            days[key] = AccountDay(account_id=block.account_id, day=block.day, scope=block.scope)
        days[key].add(block)
        days[key].due_at = min(filter(None, (days[key].due_at, block.due_at)), default=None)
    return list(days.values())


def _groups(movements: QuerySet[Movement], scope: Scope, parity: Parity) -> Iterable[Mapping[str, Any]]:
    mt, mx = (reported(source, scope) for source in Source)
    overdue = parity.overdue(Source.MT, Scope.INTRADAY) | parity.overdue(Source.MX, Scope.INTRADAY)
    compared = ~Q(**{f"{scope}_differences": ""})
    return (
        movements.filter(in_scope(scope))
        .values(
            "account",
            "day",
            "direction",
            block=F("sequence") / BLOCK,
            closing=closing(scope),
            status=parity.status(scope),
            differences=F(f"{scope}_differences"),
            has_mt=Case(When(mt, then=True), default=False),
            has_mx=Case(When(mx, then=True), default=False),
            # No channel that sends has reported it. It gets a case once the grace period is over.
            awaits_advice=Case(When(Q(why=Why.NOT_ADVISED) & ~overdue, then=scope is Scope.INTRADAY), default=False),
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
            **{f"no_{field}": Count("pk", filter=compared & missing(field, scope)) for field in OPTIONAL_FIELDS},
        )
        .order_by()
    )


def _add(tally: DayBlock, group: Mapping[str, Any], account: Account, parity: Parity) -> None:
    status, number = Status(group["status"]), group["number"]
    sides = [source for source in Source if group[f"has_{source}"]]
    counted = [str(status), *(f"in_{source}" for source in sides)]
    if status in BREAKS and group["closing"] != "dismissed":
        counted.append("open_breaks" if group["closing"] == "open" else "sent_by_hand")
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
        empty = group.get(f"no_{field}", 0)
        tally.add_sum(f"missing {field}", empty)
        tally.add_sum(f"differs {field}", number - empty)
    if status is Status.WAITING or group["awaits_advice"]:
        intraday = tally.scope == Scope.INTRADAY
        due = group["first_at"] + account.grace if intraday else parity.statements_due(account.bank, tally.day)
        tally.due_at = min(due, tally.due_at or due)
