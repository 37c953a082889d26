"""What a person, or the back office, does to a return."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F

from access.actors import Actor
from access.errors import Refused, Stale
from access.rights import Right
from banks import money
from exceptions.returns import credits, limits, message
from exceptions.returns.models import PaymentReturn
from exceptions.returns.reasons import REASONS
from ingestion.emission.messages import typed_note, typed_uetr
from ingestion.ids import content_id
from outbox import audit
from reconciliation.decisions import pin
from reconciliation.models import Movement

State = PaymentReturn.State


class Requested(NamedTuple):
    payment_return: PaymentReturn
    # False where the same request had been made before.
    created: bool


@transaction.atomic
def request_return(
    *,
    movement_id: str,
    version: int,
    reason_code: str,
    actor: Actor,
    now: datetime,
    amount: Decimal | None = None,
    uetr: str = "",
    note: str = "",
    from_api: bool = False,
) -> Requested:
    """With no `amount`, the whole credit. Raises Movement.DoesNotExist, Stale or Refused, and then changes nothing.

    A second person has to approve it, unless it is `from_api` and within the limit for its currency.
    """
    actor.require(Right.OPERATE)
    movement = pin(movement_id)
    try:
        units, reason_code, uetr = _units(amount, movement), _reason_code(reason_code), typed_uetr(uetr)
        note = typed_note(note)
    except Refused:
        _require_version(movement, version)
        raise
    key = "RT" + content_id(movement_id, version, reason_code, units, uetr, note)[:14].upper()
    if repeated := PaymentReturn.objects.filter(pk=key).first():
        return Requested(repeated, created=False)
    _require_version(movement, version)
    if obstacle := credits.obstacle(movement):
        raise Refused(obstacle)

    payment_return = PaymentReturn(
        id=key,
        movement=movement,
        amount=units,
        currency=movement.currency,
        reason_code=reason_code,
        note=note,
        created_at=now,
        requested_at=now,
        requested_by=actor.name,
        **credits.original(movement, uetr),
    )
    total = _require_room(payment_return)
    _require_valid(payment_return, now)
    payment_return.save(force_insert=True)
    _move_version_on(movement)
    _record("requested", payment_return, actor, now, reason_code=reason_code, note=note, uetr=payment_return.uetr)
    whole = money.from_minor(total, movement.currency)
    if from_api and not limits.needs_approval(whole, movement.currency, settings.RECON_RETURN_APPROVAL_ABOVE):
        _queue(payment_return, now)
    return Requested(payment_return, created=True)


def _queue(payment_return: PaymentReturn, now: datetime) -> None:
    transmission = message.build(payment_return, now=now)
    transmission.save(force_insert=True)
    payment_return.state, payment_return.transmission = State.APPROVED, transmission
    payment_return.settlement_date = message.settlement_date(payment_return, now)
    payment_return.save()


def _units(amount: Decimal | None, movement: Movement) -> int:
    try:
        units = movement.amount if amount is None else money.to_minor(amount, movement.currency)
    except money.InvalidMoney as error:
        raise Refused(f"The amount can't be returned: {error}.") from None
    if units <= 0:
        raise Refused("The amount has to be more than zero.")
    return units


def _reason_code(text: str) -> str:
    if (code := text.strip().upper()) not in REASONS:
        raise Refused(f"{text[:20]!r} is not a return reason. Use one of {', '.join(sorted(REASONS))}.")
    return code


def _require_version(movement: Movement, version: int) -> None:
    if movement.version != version:
        raise Stale(f"This movement has changed, and is now at version {movement.version}. Look at it again.")


def _require_room(payment_return: PaymentReturn) -> int:
    """Returns what all the credit's returns add up to with this new one."""
    movement = payment_return.movement
    before = credits.returned(movement, payment_return.uetr)
    live = movement.returns.exclude(state=State.CANCELLED)
    of_this_payment = sum(other.amount for other in live.filter(uetr=payment_return.uetr))
    room = max(min(movement.amount - before, payment_return.original_amount - of_this_payment), 0)
    if payment_return.amount > room:
        asked, left = (money.display(units, movement.currency) for units in (payment_return.amount, room))
        raise Refused(f"{asked} can't be returned: {left if room else 'nothing'} is left of this payment.")
    return before + payment_return.amount


def _require_valid(payment_return: PaymentReturn, now: datetime) -> None:
    # PART takes one of the two lines.
    typed_note(payment_return.note, lines=1 if payment_return.is_partial else 2)
    if payment_return.reason_code == "NARR" and not payment_return.note:
        raise Refused("The reason NARR needs a note that says why.")
    message.build(payment_return, now=now)


def _move_version_on(movement: Movement) -> None:
    Movement.objects.filter(pk=movement.pk).update(version=F("version") + 1)
    movement.refresh_from_db(fields=["version"])


def _record(verb: str, payment_return: PaymentReturn, actor: Actor, now: datetime, **details: object) -> None:
    audit.record(f"return.{verb}", subject=payment_return, actor=actor, at=now, **details)
