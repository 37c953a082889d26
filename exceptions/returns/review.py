"""What the person who approves a return has to see."""

from access import audit
from access.approval_kinds import Change
from banks.money import display
from exceptions.returns import credits, message
from exceptions.returns.models import PaymentReturn

_NO_PART = "The credit is a batch of several payments, and this return names none of them"
_NOT_BOOKED = "The bank's statement of the credit's day has come, and no statement lists the credit"
_FIELDS = {
    "reason_code": "Reason",
    "note": "Note",
    "payer": "Payer's name",
    "sender_bic": "Our BIC",
    "receiver_bic": "The bank's BIC",
    "uetr": "UETR",
}


def changes(row: PaymentReturn) -> list[Change]:
    credit = row.movement
    share = f" of {display(row.original_amount, row.currency)}" * row.is_partial
    return [
        Change("Goes back", f"{display(row.amount, row.currency)}{share} to {row.payer or 'the payer'}"),
        Change("Out of", f"{credit}, account {credit.account}", credit.get_absolute_url()),
        *(
            Change("Other return", f"{other}, requested on {other.created_at.date()}", other.get_absolute_url(), "warn")
            for other in credit.returns.live()
            .order_by("created_at", "pk")
            .filter(uetr=row.uetr, created_at__lte=row.created_at)
            .exclude(pk=row.pk)
        ),
        *[Change("Whose money?", _NO_PART, tone="bad")] * credits.names_no_part(row),
        *(
            Change("Never booked?", _NOT_BOOKED, statement.message.get_absolute_url(), "bad")
            for statement in filter(None, [credits.statement_without(credit)])
        ),
        _receiver(row),
        *(
            change
            for recall in row.recalls.select_related("notice__message", "bank", "credit")
            for change in (
                Change("Answers", f"{recall} by {recall.requester}", recall.get_absolute_url()),
                *(Change("", text, tone="warn") for text in recall.differences(returned=row.amount)),
                *(Change("Read first", str(item), item.get_absolute_url(), "warn") for item in recall.other_messages()),
            )
        ),
        *_since_the_last_approval(row),
        *(
            Change(
                "Debited already?",
                f"The bank has booked a {debit} with this {'UETR' if debit.uetr else 'reference'}",
                debit.get_absolute_url(),
                "bad",
            )
            for debit in credits.debits_naming(credit, row.uetr)
        ),
        *(
            Change(
                "Returned already?",
                f"{other}, of a credit that may be the same payment",
                other.get_absolute_url(),
                "bad",
            )
            for other in credits.returns_of_lookalikes(row)
        ),
        *(
            Change(
                "Returned already?", f"{other}, which names no payment of this batch", other.get_absolute_url(), "bad"
            )
            for other in credits.returns_of_no_part(row)
        ),
        Change("The message", "\n".join(f"{name}: {text}" for name, text in message.contents(row)), verbatim=True),
    ]


def corrections(details: dict[str, dict[str, str]]) -> list[str]:
    """From the audit log's record of one correction."""
    before, after = details["before"], details["after"]
    lines = [f"{_FIELDS[name]}: was “{before[name]}”, now “{after[name]}”" for name in _FIELDS if name in before]
    return lines or ["Nothing was changed. It goes again as it was"]


def _receiver(row: PaymentReturn) -> Change:
    bank = row.movement.account.bank
    if row.goes_to_its_bank:
        return Change("Sent to", f"{bank} ({row.receiver_bic})")
    return Change("Sent to", f"{row.receiver_bic}, which is not {bank} ({bank.bic}), where the account is", tone="bad")


def _since_the_last_approval(row: PaymentReturn) -> list[Change]:
    found: list[Change] = []
    for event in audit.history(row):
        if event.action == "return.approved":
            found = []
        elif event.action == "return.corrected":
            lines = corrections(event.details)
            found += (Change("" if place else "Corrected", line, tone="warn") for place, line in enumerate(lines))
        elif event.action == "return.held":
            found.append(Change("Check first", event.details["reason"], tone="bad"))
    return list(dict.fromkeys(found))
