"""What a credit's entries say of the payment behind it, and how much of it can still go back."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Q

from access.errors import Refused
from banks.channels import SOURCE_OF, STATEMENT_CHANNELS
from banks.identifiers import bic11, is_bic
from banks.money import to_minor
from exceptions.payments.named import could_be_twins, references_of, share_a_reference
from exceptions.returns.models import PaymentReturn
from ingestion.emission import messages
from ingestion.formats.iso20022 import cbpr
from ingestion.models import Direction, Entry, Statement
from reconciliation.models import Correction, Link, Movement
from reconciliation.rules.words import Decision, Why

# Five business days, with a holiday among them.
_TWINS_WITHIN = timedelta(days=10)


class Payment(NamedTuple):
    """A whole credit, or one part of a batch."""

    amount: int
    payer: str
    is_part: bool
    # Of a part: as the bank reported it, or as an earlier return of it quotes it.
    uetr: str = ""
    reference: str = ""


def obstacle(movement: Movement) -> str:
    """Why no part of it can be returned, or nothing."""
    if movement.direction != Direction.CREDIT:
        return "Only a credit can be returned."
    if movement.decision == Decision.PENDING:
        return "The bank has not booked this credit yet."
    if movement.why == Why.WITHDRAWN:
        return "The bank corrected its statement, which no longer has this credit. There is no money to return."
    if movement.why == Why.REPEAT:
        return "This line repeats another credit, and is no money of its own. Return that credit."
    if Correction.objects.filter(movement=movement).exists():
        return (
            "This credit was sent wrongly, and a correction took it back. If another line has the money, return that."
        )
    if movement.reversal:
        return "This credit reverses a debit. It is no payment, so it can't be returned."
    named = Q(uetr=movement.uetr) if movement.uetr else Q(pk__in=[])
    named |= Q(bank_reference=movement.bank_reference) if movement.bank_reference else Q()
    same_money = Movement.objects.filter(account=movement.account_id, amount=movement.amount, day__gte=movement.day)
    if same_money.filter(named, direction=Direction.DEBIT, reversal=True, settled_return=None).exists():
        return "The bank has reversed this credit, so the money has gone back already."
    return ""


def returned(movement: Movement, uetr: str = "") -> int:
    """What its returns add up to. A twin that only another channel reported is the same money, so its count too."""
    same = Q(movement=movement) | Q(uetr=uetr or movement.uetr, movement__account=movement.account_id)
    same |= Q(movement__hand_pair=movement.hand_pair_id) if movement.hand_pair_id else Q()
    return _sum_of_own_and_twins(movement, same)


def returned_under(movement: Movement, uetr: str) -> int:
    """Of one payment. Another channel may have reported a part of this batch as a credit of its own."""
    return _sum_of_own_and_twins(movement, Q(uetr=uetr, movement__account=movement.account_id))


def _sum_of_own_and_twins(movement: Movement, among: Q) -> int:
    found = PaymentReturn.objects.filter(among).exclude(state=PaymentReturn.State.CANCELLED).select_related("movement")
    return sum(
        other.amount for other in found if other.movement_id == movement.pk or could_be_twins(other.movement, movement)
    )


def left(movement: Movement, uetr: str = "", names: Collection[str] = ()) -> int:
    """What can still go back. Of a batch: of the one payment that has this UETR, or one of these references."""
    payment = payment_in(movement, uetr, names)
    uetr = payment.uetr or uetr
    room = movement.amount - returned(movement, uetr)
    if payment.is_part:
        # A later report may give it another UETR than the one that a person typed.
        typed = movement.returns.live().filter(uetr_typed=True, reference=payment.reference).exclude(uetr=uetr)
        room = min(room, payment.amount - returned_under(movement, uetr) - sum(other.amount for other in typed))
    return max(room, 0)


def payment_in(movement: Movement, uetr: str, names: Collection[str] = ()) -> Payment:
    entries = _entries(movement)
    if part := _named_part(entries, uetr, names):
        known = part.get("uetr") or typed_before(movement, reference=part["reference"])
        amount = to_minor(Decimal(part["amount"]), movement.currency)
        return Payment(amount, part.get("counterparty", ""), True, known, part.get("reference", ""))
    return Payment(movement.amount, next((entry.counterparty for entry in entries if entry.counterparty), ""), False)


def parts_with_no_uetr(movement: Movement) -> list[dict[str, Any]]:
    """Those payments of a batch that only their reference names."""
    listed = next(filter(None, map(_with_own_reference, _entries(movement))), [])
    return [part for part in listed if not part.get("uetr")]


def has_another_uetr(movement: Movement, uetr: str) -> bool:
    known = uetrs(movement)
    return bool(uetr and known and uetr not in known and not parts_with_no_uetr(movement))


def is_batch(movement: Movement) -> bool:
    return any(map(_batch, _entries(movement)))


def uetrs(movement: Movement) -> set[str]:
    """Its own, and those of its parts."""
    reports = [report for entry in _entries(movement) for report in (vars(entry), *_batch(entry))]
    return {report.get("uetr", "").lower() for report in reports} - {""}


def needs_uetr(movement: Movement) -> bool:
    """It is a batch and one of its payments has to be named, or neither a report nor an earlier return has one."""
    return is_batch(movement) or not (any(map(cbpr.UETR.fullmatch, uetrs(movement))) or typed_before(movement))


def typed_before(movement: Movement, *, reference: str = "", but_for: str = "") -> str:
    """The UETR that a person gave for another return of this credit. Of a batch: of its payment with that reference."""
    others = movement.returns.live().filter(uetr_typed=True).exclude(pk=but_for)
    of_parts = {part["reference"] for part in parts_with_no_uetr(movement)}
    return next(
        (
            uetr
            for uetr, its_reference in others.values_list("uetr", "reference")
            if its_reference == reference or not of_parts & {reference, its_reference}
        ),
        "",
    )


def sent_twins(movement: Movement) -> list[Movement]:
    """Where the credit itself was not published: the published credits that are, or may be, the same money."""
    if movement.decision == Decision.PUBLISHED:
        return []
    sent = Movement.objects.filter(account=movement.account_id, direction=Direction.CREDIT, decision=Decision.PUBLISHED)
    sent = sent.filter(correction=None).order_by("sequence")
    if movement.hand_pair_id and (paired := list(sent.filter(hand_pair=movement.hand_pair_id))):
        return paired
    if movement.uetr and (same_uetr := list(sent.filter(uetr=movement.uetr))):
        return same_uetr
    names = {movement.reference, movement.bank_reference} - {""}
    near = sent.filter(day__range=(movement.day - _TWINS_WITHIN, movement.day + _TWINS_WITHIN))
    alike = Q(pk=movement.waits_for) | Q(amount__range=(movement.amount * 98 // 100, movement.amount * 102 // 100))
    for name in names:
        alike |= Q(reference__startswith=name[:15]) | Q(bank_reference__startswith=name[:15])
    return [
        other
        for other in near.filter(alike, Q(uetr="") if movement.uetr else Q())[:200]
        if other.pk == movement.waits_for
        or share_a_reference(names, {other.reference, other.bank_reference} - {""})
        or (not (movement.reference and other.reference) and could_be_twins(movement, other))
    ][:5]


def may_have_gone_back(row: PaymentReturn) -> bool:
    return bool(debits_naming(row.movement, row.uetr) or returns_of_lookalikes(row) or returns_of_no_part(row))


def statement_without(credit: Movement) -> Statement | None:
    """The bank's statement of its day, where none lists it or what it is paired with. It may never have been booked."""
    same = Q(movement__hand_pair=credit.hand_pair_id) if credit.hand_pair_id else Q(movement=credit)
    if Link.objects.filter(same, channel__in=STATEMENT_CHANNELS, withdrawn=False).exists():
        return None
    # The other source may tell the same money in another form.
    channels = [channel for channel in STATEMENT_CHANNELS if SOURCE_OF[channel] in credit.sources]
    return Statement.objects.filter(account=credit.account_id, channel__in=channels, date=credit.day).last()


def names_no_part(row: PaymentReturn) -> bool:
    """Its credit is a batch, so it may give away another payer's money."""
    of_the_whole = row.uetr_typed and row.original_amount == row.movement.amount
    return of_the_whole and any(len(_parts(one)) > 1 for one in _entries(row.movement))


def returns_of_no_part(row: PaymentReturn) -> list[PaymentReturn]:
    """Where it returns one payment of a batch: those that name none, and so may have returned the same."""
    if row.original_amount == row.movement.amount:
        return []
    return list(row.movement.returns.live().filter(original_amount=row.movement.amount).order_by("created_at"))


def returns_of_lookalikes(row: PaymentReturn) -> list[PaymentReturn]:
    """Of credits that may be its twin. A UETR that a person typed does not prove that they are two payments."""
    credit = row.movement
    names = {credit.reference, credit.bank_reference} - {""}
    near = (credit.day - _TWINS_WITHIN, credit.day + _TWINS_WITHIN)
    others = PaymentReturn.objects.live().filter(movement__account=credit.account_id, movement__day__range=near)
    return [
        other
        for other in others.exclude(movement=credit).exclude(uetr=row.uetr).select_related("movement").order_by("pk")
        if (row.uetr_typed or other.uetr_typed)
        and share_a_reference(names, {other.movement.reference, other.movement.bank_reference} - {""})
        and could_be_twins(credit, other.movement)
    ]


def debits_naming(credit: Movement, uetr: str) -> list[Movement]:
    """Those that settle no return: the money may have gone back in another way, such as the bank's portal."""
    debits = Movement.objects.filter(account=credit.account_id, direction=Direction.DEBIT, settled_return=None)
    found = list(debits.exclude(uetr="").filter(uetr=uetr or credit.uetr).order_by("sequence")[:5])
    if credit.reference:
        alike = debits.filter(uetr="", reference=credit.reference, amount=credit.amount, day__gte=credit.day)
        undoing = Q(reversal=True) | Q(links__entry__return_reason__gt="")
        found += alike.filter(undoing).distinct().order_by("sequence")[:5]
    return found


def original(movement: Movement, typed_uetr: str, names: Collection[str] = ()) -> dict[str, Any]:
    """The fields of a return that come from the credit."""
    entries = _entries(movement)
    bank_messages = [entry.statement.message for entry in entries]
    named = next((m for m in bank_messages if m.reference and cbpr.ORIGINAL_TYPES.fullmatch(m.format_version)), None)
    bank_bic = bic11(movement.account.bank.bic)
    part = _part(entries, typed_uetr, names)
    reports = [part] if part else [vars(entry) | (entry.extra or {}) for entry in entries]

    def said(name: str) -> str:
        return next((report[name] for report in reports if report.get(name)), "")

    return {
        "sender_bic": messages.own_bic(*(message.receiver for message in bank_messages)),
        # The branch that reported it, unless another institution sends for the bank.
        "receiver_bic": next((bic11(m.sender) for m in bank_messages if m.sender[:8] == bank_bic[:8]), bank_bic),
        **_uetr(said("uetr").lower(), typed_uetr, typed_before(movement, reference=said("reference"))),
        "original_amount": to_minor(Decimal(part["amount"]), movement.currency) if part else movement.amount,
        "original_message_id": named.reference if named else "",
        "original_message_type": named.format_version if named else "",
        "reference": said("reference"),
        "payer": said("counterparty"),
        "payer_account": said("counterparty_account"),
        "payer_bic": said("counterparty_bic") if is_bic(said("counterparty_bic")) else "",
    }


def _entries(movement: Movement) -> list[Entry]:
    """MX goes first, as it has whole what MT cuts short."""
    found = Entry.objects.filter(link__movement=movement).select_related("statement__message").order_by("pk")
    return sorted(found, key=lambda entry: (entry.statement.source != "mx", entry.status != Entry.Status.BOOKED))


def _uetr(reported: str, typed: str, earlier: str) -> dict[str, Any]:
    if not cbpr.UETR.fullmatch(reported):
        if earlier and typed not in ("", earlier):
            raise Refused(f"An earlier return of this credit quotes another UETR, {earlier}. A payment has only one.")
        if not (typed := typed or earlier):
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
    # An only part lends the entry its UETR, unless the bank says that the batch has more than it lists.
    return parts if (len(parts) > 1 or not entry.uetr) and any(part.get("uetr") for part in parts) else []


def _parts(entry: Entry) -> list[dict[str, Any]]:
    """The payments that came in. A batch may be the net of credits and debits."""
    return [
        part
        for part in (entry.extra or {}).get("details", [])
        if part.get("currency") == entry.currency and part.get("direction") != Direction.DEBIT
    ]


def _with_own_reference(entry: Entry) -> list[dict[str, Any]]:
    parts = _parts(entry)
    uses = Counter(part.get("reference") for part in parts)
    return [part for part in parts if len(parts) > 1 and part.get("reference") and uses[part["reference"]] == 1]


def _part(entries: list[Entry], uetr: str, names: Collection[str]) -> dict[str, Any] | None:
    part, parts = _named_part(entries, uetr, names), next(filter(None, map(_batch, entries)), [])
    if parts and not part:
        size = f" of {len(parts)} payments" if len(parts) > 1 else " of payments"
        raise Refused(f"This credit is a batch{size}. Give the UETR and the amount of one.")
    return part


def _named_part(entries: list[Entry], uetr: str, names: Collection[str]) -> dict[str, Any] | None:
    """One payment of a batch, named by its UETR or else by a reference that no other has."""
    parts = (part for entry in entries if _batch(entry) for part in _parts(entry))
    if part := next((part for part in parts if uetr and part.get("uetr") == uetr), None):
        return part
    if uetr and any(entry.uetr == uetr for entry in entries):
        return None
    for entry in entries:
        named = [part for part in _with_own_reference(entry) if share_a_reference(names, references_of([part]))]
        named = [part for part in named if part["reference"] in names] or named
        if len(named) == 1:
            return None if uetr and named[0].get("uetr") else named[0]
    return None
