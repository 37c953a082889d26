"""Which movements need a person, and what they could be paired with."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from enum import StrEnum

from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Abs

from banks.channels import Source
from exceptions.breaks.models import Member
from exceptions.breaks.twins import WINDOW, Lone
from reconciliation.models import Movement, MovementQuerySet
from reconciliation.rollout.parity import Parity, reported
from reconciliation.rollout.words import Scope, Status
from reconciliation.rules.words import Decision, Why

_MOST_CANDIDATES = 200


class Cause(StrEnum):
    HELD = "HELD"
    MT_ONLY = "MT_ONLY"
    MX_ONLY = "MX_ONLY"
    DIFFERENT = "DIFFERENT"
    # Parity has no quarrel with it, and still it will not go by itself.
    NOT_SENT = "NOT_SENT"


def broken(now: datetime, accounts: Iterable[int] | None = None) -> dict[str, tuple[int, int, Cause]]:
    """Movement id -> its account, version and cause."""
    found: dict[str, tuple[int, int, Cause]] = {}
    for rows in _breaks_by_precedence(now):
        ours = rows if accounts is None else rows.filter(account__in=accounts)
        for key, account, version, cause in ours.values_list("pk", "account", "version", "cause"):
            found.setdefault(key, (account, version, Cause(cause.upper())))
    return found


def _breaks_by_precedence(now: datetime) -> Iterator[QuerySet]:
    parity = Parity(now)
    yield parity.annotate(parity.open_breaks(Scope.INTRADAY), Scope.INTRADAY, "cause")

    # A statement that lacks a movement, or alone has it, is a treasury finding, unless statements are what sends.
    sends = Q(mt_intraday_at=None, mx_intraday_at=None) & ~Q(why=Why.NOT_ADVISED) & ~Q(decision=Decision.EXCLUDED)
    on_statements = parity.annotate(parity.open_breaks(Scope.STATEMENT), Scope.STATEMENT, "cause")
    yield on_statements.filter(sends | Q(cause__in=[Status.HELD.value, Status.DIFFERENT.value]))

    # Reported during the day, but only on channels that the account does not send from.
    unadvised = Q(why=Why.NOT_ADVISED) & (
        parity.overdue(Source.MT, Scope.INTRADAY) | parity.overdue(Source.MX, Scope.INTRADAY)
    )
    stuck = Movement.objects.filter(unadvised | Q(why=Why.LEFT_BEHIND), dismissed=False)
    yield stuck.annotate(cause=Value(Cause.NOT_SENT.value))


def members_of(case_key: str) -> MovementQuerySet:
    standing = Member.objects.filter(case_key=case_key, standing=True)
    return Movement.objects.with_state().filter(pk__in=standing.values("movement_id")).order_by("sequence")


def can_be_paired(movement: Movement) -> bool:
    return len(movement.sources) == 1 and not movement.hand_pair_id


def is_stuck(movement: Movement) -> bool:
    """Whether the back office may still be owed it."""
    return movement.decision in (Decision.HELD, Decision.SHADOW)


def lone_near(movement: Movement, source: Source) -> list[Movement]:
    """What `source` alone reported on the account around that day. The closest in amount come first."""
    ours, theirs = (reported(side, Scope.INTRADAY) | reported(side, Scope.STATEMENT) for side in (source, source.other))
    day = min(max(movement.day, date.min + WINDOW), date.max - WINDOW)
    rows = Movement.objects.with_state().filter(
        ours & ~theirs, account=movement.account_id, day__range=(day - WINDOW, day + WINDOW), hand_pair=None
    )
    return list(rows.order_by(Abs(F("amount") - movement.amount), "sequence")[:_MOST_CANDIDATES])


def as_lone(movement: Movement) -> Lone:
    return Lone(
        id=movement.pk,
        source=movement.sources[0],
        direction=movement.direction,
        amount=movement.amount,
        currency=movement.currency,
        value_date=movement.value_date,
        reference=movement.reference,
        bank_reference=movement.bank_reference,
        uetr=movement.uetr,
        counterparty=movement.counterparty,
    )
