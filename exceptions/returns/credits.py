"""What a credit's entries say of the payment behind it, and how much of it can still go back."""

from decimal import Decimal
from typing import Any

from django.db.models import Q

from access.errors import Refused
from banks.identifiers import bic11, is_bic
from banks.money import to_minor
from exceptions.returns.models import PaymentReturn
from ingestion.emission import messages
from ingestion.formats.iso20022 import cbpr
from ingestion.models import Direction, Entry
from reconciliation.models import Movement
from reconciliation.rules.words import Decision


def obstacle(movement: Movement) -> str:
    """Why no part of it can be returned, or nothing."""
    if movement.direction != Direction.CREDIT:
        return "Only a credit can be returned."
    if movement.decision == Decision.PENDING:
        return "The bank has not booked this credit yet."
    if movement.reversal:
        return "This credit reverses a debit. It is no payment, so it can't be returned."
    named = Q(uetr=movement.uetr) if movement.uetr else Q(pk__in=[])
    named |= Q(bank_reference=movement.bank_reference) if movement.bank_reference else Q()
    same_money = Movement.objects.filter(account=movement.account_id, amount=movement.amount, day__gte=movement.day)
    if same_money.filter(named, direction=Direction.DEBIT, reversal=True, settled_return=None).exists():
        return "The bank has reversed this credit, so the money has gone back already."
    return ""


def returned(movement: Movement, uetr: str = "") -> int:
    """What its returns add up to. A twin that only the other source reported is the same money, so its count too."""
    same = Q(movement=movement) | Q(uetr=uetr or movement.uetr, movement__account=movement.account_id)
    same |= Q(movement__hand_pair=movement.hand_pair_id) if movement.hand_pair_id else Q()
    found = PaymentReturn.objects.filter(same).exclude(state=PaymentReturn.State.CANCELLED).select_related("movement")
    return sum(
        other.amount
        for other in found
        if other.movement_id == movement.pk or from_other_sources(other.movement, movement)
    )


def from_other_sources(a: Movement, b: Movement) -> bool:
    """No source has reported both, so they could be twins that failed to pair."""
    return _sources(a).isdisjoint(_sources(b))


def left(movement: Movement) -> int:
    return max(movement.amount - returned(movement), 0)


def needs_uetr(movement: Movement) -> bool:
    """No report gives one, or it is a batch and one of its payments has to be named."""
    entries = list(Entry.objects.filter(link__movement=movement))
    return any(map(_batch, entries)) or not any(cbpr.UETR.fullmatch(entry.uetr.lower()) for entry in entries)


def original(movement: Movement, typed_uetr: str) -> dict[str, Any]:
    """The fields of a return that come from the credit. MX goes first, as it has whole what MT cuts short."""
    found = Entry.objects.filter(link__movement=movement).select_related("statement__message").order_by("pk")
    entries = sorted(found, key=lambda entry: (entry.statement.source != "mx", entry.status != Entry.Status.BOOKED))
    bank_messages = [entry.statement.message for entry in entries]
    named = next((m for m in bank_messages if m.reference and cbpr.ORIGINAL_TYPES.fullmatch(m.format_version)), None)
    bank_bic = bic11(movement.account.bank.bic)
    part = _part(entries, typed_uetr)
    reports = [part] if part else [vars(entry) | (entry.extra or {}) for entry in entries]

    def said(name: str) -> str:
        return next((report[name] for report in reports if report.get(name)), "")

    return {
        "sender_bic": messages.own_bic(*(message.receiver for message in bank_messages)),
        # The branch that reported it, unless another institution sends for the bank.
        "receiver_bic": next((bic11(m.sender) for m in bank_messages if m.sender[:8] == bank_bic[:8]), bank_bic),
        **_uetr(said("uetr").lower(), typed_uetr),
        "original_amount": to_minor(Decimal(part["amount"]), movement.currency) if part else movement.amount,
        "original_message_id": named.reference if named else "",
        "original_message_type": named.format_version if named else "",
        "reference": said("reference"),
        "payer": said("counterparty"),
        "payer_account": said("counterparty_account"),
        "payer_bic": said("counterparty_bic") if is_bic(said("counterparty_bic")) else "",
    }


def _uetr(reported: str, typed: str) -> dict[str, Any]:
    if not cbpr.UETR.fullmatch(reported):
        if not typed:
            raise Refused(
                "A return has to quote the payment's UETR, and no report of this credit has one. "
                "Wait for its camt twin, or ask the bank for the UETR and give it."
            )
        return {"uetr": typed, "uetr_typed": True}
    if typed not in ("", reported):
        raise Refused(f"The bank reported this credit with another UETR, {reported}.")
    return {"uetr": reported, "uetr_typed": False}


def _batch(entry: Entry) -> list[dict[str, Any]]:
    parts = (entry.extra or {}).get("details", [])
    return parts if len(parts) > 1 and any(part.get("uetr") for part in parts) else []


def _part(entries: list[Entry], uetr: str) -> dict[str, Any] | None:
    """One payment of a batch, named by its UETR."""
    for entry in entries:
        if parts := _batch(entry):
            for part in parts:
                if uetr and (part.get("uetr"), part.get("currency")) == (uetr, entry.currency):
                    return part
            raise Refused(f"This credit is a batch of {len(parts)} payments. Give the UETR and the amount of one.")
    return None


def _sources(movement: Movement) -> set[str]:
    seen = {
        "mt": movement.mt_intraday_at or movement.mt_statement_at,
        "mx": movement.mx_intraday_at or movement.mx_statement_at,
    }
    return {source for source, at in seen.items() if at}
