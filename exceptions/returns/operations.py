"""What a person, or the back office, does to a return."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F

from access import approvals, audit
from access.actors import SYSTEM, Actor
from access.errors import Refused, Stale
from access.models import ApprovalRequest
from access.reasons import required
from access.rights import Right
from banks import money
from exceptions.cases import operations as cases
from exceptions.cases.queries import case_of
from exceptions.models import Case
from exceptions.returns import alerts, checks, credits, limits, message, review, settlement
from exceptions.returns.models import PaymentReturn, Status
from ingestion.emission.messages import typed_bic, typed_note, typed_uetr
from ingestion.emission.models import Transmission
from ingestion.gateway.models import Folder
from ingestion.ids import content_id
from reconciliation.models import Movement
from reconciliation.operations.decisions import pin

if TYPE_CHECKING:
    from exceptions.recalls.models import Recall

State = PaymentReturn.State
CHANGED = "This return has moved on since the page was loaded. Nothing was changed: look at it again."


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
    payer: str = "",
    recall: "Recall | None" = None,
    part: str = "",
) -> Requested:
    """With no `amount`, the whole payment. Raises Movement.DoesNotExist, Stale or Refused, and then changes nothing.

    `payer` replaces the name that the bank reported. `recall` is the one that this return answers.
    `part` is the reference of one payment of a batch, where the bank reported no UETR for it.
    A second person has to approve it, unless it is `from_api` and within the limit for its currency,
    and nothing suggests that the money has gone back already.
    """
    actor.require(Right.OPERATE)
    movement = pin(movement_id)
    names = recall.references if recall else {part} - {""}
    try:
        reason_code, uetr, note, payer = (
            checks.reason_code(reason_code),
            typed_uetr(uetr),
            typed_note(note),
            checks.payer_name(payer),
        )
        if part and not credits.payment_in(movement, uetr, names).is_part:
            raise Refused("No one payment of this credit has that reference and UETR.")
        units = checks.units(amount, movement, uetr, names)
    except Refused:
        checks.require_version(movement, version)
        raise
    key = (
        "RT"
        + content_id(movement_id, version, reason_code, units, uetr, note, *filter(None, [payer, part]))[:14].upper()
    )
    if repeated := PaymentReturn.objects.filter(pk=key).first():
        return Requested(repeated, created=False)
    checks.require_version(movement, version)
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
        **credits.original(movement, uetr, names) | (recall.original_ids() if recall else {}),
    )
    payment_return.payer = payer or payment_return.payer
    checks.require_own_uetr(payment_return)
    total = checks.require_room(payment_return, names)
    checks.require_valid(payment_return, now)
    payment_return.save(force_insert=True)
    if recall:
        payment_return.recalls.add(recall)
    move_version_on(movement)
    whole = money.from_minor(total, movement.currency)
    within_limit = not limits.needs_approval(whole, movement.currency, settings.RECON_RETURN_APPROVAL_ABOVE)
    if (
        from_api
        and within_limit
        and not (credits.may_have_gone_back(payment_return) or credits.names_no_part(payment_return))
        and not credits.statement_without(movement)
    ):
        _queue(payment_return, now)
    else:
        ask_for_approval(payment_return, actor)
    _record("requested", payment_return, actor, now, reason_code=reason_code, note=note, uetr=payment_return.uetr)
    return Requested(payment_return, created=True)


def answer_recall(payment_return: PaymentReturn, recall: "Recall") -> None:
    """Under the account's lock. A return that no one has approved yet takes on the recall's ids."""
    payment_return.recalls.add(recall)
    if payment_return.state == State.REQUESTED:
        for name, value in recall.original_ids().items():
            setattr(payment_return, name, value)
        payment_return.save()
        _show_again(payment_return)


def warn_the_approver(payment_return: PaymentReturn, *, why: str, now: datetime) -> None:
    _record("held", payment_return, SYSTEM, now, reason=why)
    ask_for_approval(payment_return)
    _show_again(payment_return)


def _show_again(payment_return: PaymentReturn) -> None:
    ApprovalRequest.objects.waiting("return", payment_return.pk).update(changes=review.changes(payment_return))


@transaction.atomic
def approve(*, return_id: str, revision: int, actor: Actor, now: datetime) -> None:
    payment_return = _locked(return_id, Status.REQUESTED, revision=revision)
    approvals.approve(request_id=ask_for_approval(payment_return).pk, actor=actor, now=now)


def ask_for_approval(row: PaymentReturn, actor: Actor | None = None) -> ApprovalRequest:
    """Without an `actor`, in the name of whoever requested it: release 1.0 makes returns with no approval request."""
    return approvals.waiting_for("return", row.pk) or approvals.ask(
        "return",
        key=row.pk,
        title=str(row),
        url=row.get_absolute_url(),
        terms={"revision": row.revision},
        actor=actor or replace(SYSTEM, name=row.requested_by),
        reason=row.reason,
        now=row.requested_at,
    )


def send_approved(payment_return: PaymentReturn, *, approver: Actor, now: datetime) -> None:
    """Under the account's lock."""
    if obstacle := credits.obstacle(payment_return.movement):
        raise Refused(obstacle)
    checks.require_not_out(payment_return)
    checks.require_not_exceeded(payment_return)
    payment_return.approved_by = approver.name
    _queue(payment_return, now)
    _record("approved", payment_return, approver, now, message=payment_return.transmission_id)


@transaction.atomic
def send_back_for_approval(payment_return: PaymentReturn, *, why: str, now: datetime) -> bool:
    """Withdraws its message, if that has not left."""
    pin(payment_return.movement_id)
    payment_return.refresh_from_db()
    waiting = payment_return.transmission
    if not (waiting and waiting.move(Transmission.State.WAITING, state=Transmission.State.WITHDRAWN)):
        return False
    payment_return.state, payment_return.approved_by, payment_return.requested_at = State.REQUESTED, "", now
    payment_return.revision += 1
    payment_return.save()
    warn_the_approver(payment_return, why=why, now=now)
    return True


@transaction.atomic
def correct(
    *,
    return_id: str,
    revision: int,
    reason_code: str,
    note: str,
    payer: str,
    sender_bic: str,
    receiver_bic: str,
    actor: Actor,
    now: datetime,
    uetr: str = "",
) -> None:
    """Mends a refused return, and asks for its approval again. For another amount, cancel it and start anew."""
    actor.require(Right.OPERATE)
    payment_return = _locked(return_id, Status.REFUSED, revision=revision)
    values = {
        "reason_code": checks.reason_code(reason_code),
        "note": typed_note(note),
        "payer": checks.payer_name(payer) or payment_return.payer,
        "sender_bic": typed_bic(sender_bic),
        "receiver_bic": typed_bic(receiver_bic),
        "uetr": typed_uetr(uetr) or payment_return.uetr,
    }
    before = {name: getattr(payment_return, name) for name in values if getattr(payment_return, name) != values[name]}
    if "uetr" in before and not payment_return.uetr_typed:
        raise Refused("The bank reported this UETR, so it can't be changed.")
    earlier = credits.typed_before(payment_return.movement, reference=payment_return.reference, but_for=return_id)
    if "uetr" in before and earlier not in ("", values["uetr"]):
        raise Refused("Another return of this credit quotes a different UETR. A payment has only one.")
    for name, value in values.items():
        setattr(payment_return, name, value)
    payment_return.state, payment_return.approved_by = State.REQUESTED, ""
    payment_return.requested_by, payment_return.requested_at = actor.name, now
    payment_return.revision += 1
    checks.require_own_uetr(payment_return)
    checks.require_valid(payment_return, now)
    payment_return.save()
    checks.require_not_exceeded(payment_return)
    _record("corrected", payment_return, actor, now, before=before, after={name: values[name] for name in before})
    ask_for_approval(payment_return, actor)


@transaction.atomic
def cancel(*, return_id: str, reason: str, actor: Actor, now: datetime) -> None:
    """Stops a return that the bank does not have. Its amount can then be returned anew."""
    actor.require(Right.OPERATE)
    payment_return = _locked(return_id, Status.REQUESTED, Status.APPROVED, Status.REFUSED)
    stop(payment_return, reason=required(reason), actor=actor, now=now)


def stop(payment_return: PaymentReturn, *, reason: str, actor: Actor, now: datetime) -> None:
    """Under the account's lock."""
    approvals.cancel("return", payment_return.pk, actor=actor, reason=reason, now=now)
    if why := why_not_cancel(payment_return, actor):
        raise Refused(why)
    if transmission := payment_return.transmission:
        transmission.move(Transmission.State.WAITING, state=Transmission.State.WITHDRAWN)
        if transmission.state == Transmission.State.WAITING:
            raise Stale(CHANGED)
    checks.require_not_out(payment_return)
    payment_return.state, payment_return.closed_at = State.CANCELLED, now
    payment_return.save()
    move_version_on(payment_return.movement)
    _record("cancelled", payment_return, actor, now, reason=reason)


def why_not_cancel(payment_return: PaymentReturn, actor: Actor) -> str:
    """Cancelling frees the amount for a new return, which the API could send with no second person."""
    by = payment_return.given_up_by
    if by and (actor.name == by or Right.APPROVE not in actor.rights):
        return f"It rests on {by}'s word that the bank did not carry it out, so a second person has to cancel it."
    return ""


@transaction.atomic
def give_up(*, return_id: str, reason: str, actor: Actor, now: datetime) -> None:
    """A person's word that an overdue message came to nothing. Sending it again takes a second person."""
    actor.require(Right.OPERATE)
    payment_return = _locked(return_id, Status.UNCLEAR, Status.SENT, Status.ACKNOWLEDGED)
    transmission, reason = payment_return.transmission, required(reason)
    if not transmission or not alerts.trouble_of(payment_return, now):
        raise Refused("It is not overdue. Wait for the bank.")
    if transmission.state == Transmission.State.SENT and transmission.seen_in == Folder.EMISSION:
        raise Refused(f"The file is still in emission on {transmission.server}, so it can still go. Remove it first.")
    lost = {"state": Transmission.State.LOST, "answer": reason, "given_up_by": actor.name}
    if not transmission.move(transmission.state, **lost):
        raise Stale(CHANGED)
    _record("given_up", payment_return, actor, now, reason=reason, message=transmission.pk)


@transaction.atomic
def tie(*, return_id: str, debit_id: str, reason: str, actor: Actor, now: datetime) -> bool:
    """A person's word that a debit is this return's. Returns False if its amount differs: a second person is asked."""
    actor.require(Right.OPERATE)
    payment_return = _locked(return_id, *(status for status in Status if status != Status.CANCELLED))
    chosen = settlement.candidate(payment_return, debit_id)
    if chosen is None:
        raise Stale("That debit can't settle this return, or no longer. Look at the return again.")
    if chosen.debit.amount == payment_return.amount:
        settlement.settle(payment_return, chosen, actor=actor, now=now, reason=required(reason))
        return True
    about = {"title": str(payment_return), "url": payment_return.get_absolute_url()}
    terms = {"debit": pin(debit_id).pk}
    approvals.ask("settle_return", key=return_id, terms=terms, actor=actor, reason=reason, now=now, **about)
    return False


def close_twice(*, return_id: str, reason: str, actor: Actor, now: datetime) -> None:
    """Records what was agreed with the bank about a return that may have gone twice."""
    _close_case(alerts.twice_key(return_id), reason, actor, now)


def close_difference(*, return_id: str, reason: str, actor: Actor, now: datetime) -> None:
    """Records what became of the difference between a return and the debit that settled it."""
    _close_case(alerts.difference_key(return_id), reason, actor, now)


def _close_case(key: str, reason: str, actor: Actor, now: datetime) -> None:
    if (case := case_of(Case.Kind.RETURN, key)) is None:
        raise Refused("There is no such case.")
    cases.close(case_ids=[case.pk], state=Case.State.RESOLVED, reason=reason, actor=actor, now=now)


def _locked(return_id: str, *expected: str, revision: int | None = None) -> PaymentReturn:
    rows = PaymentReturn.objects.filter(pk=return_id)
    if (found := rows.first()) is None:
        raise Refused("There is no such return.")
    pin(found.movement_id)
    payment_return = rows.whole().get()
    if payment_return.status not in expected or revision not in (None, payment_return.revision):
        raise Stale(CHANGED)
    return payment_return


def _queue(payment_return: PaymentReturn, now: datetime) -> None:
    transmission = message.build(payment_return, now=now)
    transmission.save(force_insert=True)
    payment_return.state, payment_return.transmission = State.APPROVED, transmission
    payment_return.settlement_date = message.settlement_date(payment_return, now)
    payment_return.save()


def move_version_on(movement: Movement) -> None:
    Movement.objects.filter(pk=movement.pk).update(version=F("version") + 1)
    movement.refresh_from_db(fields=["version"])


def _record(verb: str, payment_return: PaymentReturn, actor: Actor, now: datetime, **details: object) -> None:
    audit.record(f"return.{verb}", subject=payment_return, actor=actor, at=now, **details)
    alerts.review(payment_return, now)
