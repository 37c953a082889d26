"""A return's pacs.004."""

from datetime import date, datetime, timedelta

from banks.calendars import add_business_days
from banks.money import from_minor
from exceptions.returns.models import PaymentReturn
from ingestion.emission import messages
from ingestion.emission.models import Transmission
from ingestion.formats.iso20022 import outbound


def message_of(payment_return: PaymentReturn) -> str:
    """Its DataPDU as it was queued. Until it is approved, a draft."""
    if payment_return.transmission and payment_return.state != PaymentReturn.State.REQUESTED:
        return payment_return.transmission.xml
    return build(payment_return, now=payment_return.requested_at).xml


def settlement_date(payment_return: PaymentReturn, now: datetime) -> date:
    """The bank's first business day from today."""
    bank = payment_return.movement.account.bank
    return add_business_days(bank, now.astimezone(bank.zone).date() - timedelta(days=1), 1)


def build(payment_return: PaymentReturn, *, now: datetime) -> Transmission:
    """Its next try, checked but not saved.

    After a try that was given up, it keeps that one's message id and is flagged as a possible duplicate, so that
    the bank can drop it if the first did arrive.
    """
    earlier = list(payment_return.transmissions().exclude(state=Transmission.State.WAITING))
    reference = f"{payment_return.pk}-{len(earlier) + 1:02d}"
    message_id = reference
    for transmission in reversed(earlier):
        if transmission.state != Transmission.State.LOST:
            break
        message_id = transmission.reference
    movement, receiver = payment_return.movement, payment_return.receiver_bic
    heading = messages.heading(
        sender=payment_return.sender_bic, receiver=receiver, message_id=message_id, reference=reference, now=now
    )
    payment = outbound.Return(
        id=payment_return.pk,
        amount=from_minor(payment_return.amount, movement.currency),
        currency=movement.currency,
        settlement_date=settlement_date(payment_return, now),
        account=movement.account.number,
        reason_code=payment_return.reason_code,
        note=payment_return.note,
        uetr=payment_return.uetr,
        original_amount=from_minor(payment_return.original_amount, movement.currency),
        original_date=movement.value_date,
        original_message_id=payment_return.original_message_id,
        original_message_type=payment_return.original_message_type,
        reference=payment_return.reference,
        payer=payment_return.payer,
        payer_account=payment_return.payer_account,
        payer_bic=payment_return.payer_bic,
    )
    xml = messages.checked(outbound.pacs004(heading, payment), receiver=receiver)
    return Transmission(reference=reference, subject=payment_return.pk, xml=xml, queued_at=now)
