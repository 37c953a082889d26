from typing import Any

from django import forms

from banks.money import display
from exceptions.returns import credits
from exceptions.returns.models import PaymentReturn
from exceptions.returns.reasons import REASONS
from ingestion.formats.iso20022 import cbpr
from reconciliation.models import Movement
from ui.fields import AmountField


def reason_field(reasons: dict[str, str]) -> forms.ChoiceField:
    choices = [("", "Choose one"), *((code, f"{words} ({code})") for code, words in reasons.items())]
    return forms.ChoiceField(label="Reason", choices=choices)


def note_field() -> forms.CharField:
    return forms.CharField(label="Note for the bank", required=False, max_length=2 * cbpr.LINE)


def uetr_field() -> forms.CharField:
    return forms.CharField(
        label="UETR",
        max_length=60,
        help_text="The bank has not named this payment. Wait for its camt report, or ask the bank. Never make one up.",
    )


class AmountForm(forms.Form):
    """How much of a credit goes back. It asks for a UETR only where none is known."""

    version = forms.IntegerField(widget=forms.HiddenInput)
    note = note_field()
    field_order = ["amount", "reason_code", "uetr", "note"]

    def __init__(self, data: Any = None, *, credit: Movement, known_uetr: str = "", **options: Any) -> None:
        super().__init__(data, initial={"version": credit.version}, **options)
        left = credits.left(credit)
        whole = left == credit.amount
        self.fields["amount"] = AmountField(
            credit.currency,
            label=f"Amount in {credit.currency}",
            required=not whole,
            help_text=f"{'Leave it empty to return all' if whole else 'At most'} {display(left, credit.currency)}.",
        )
        if not known_uetr and credits.needs_uetr(credit):
            self.fields["uetr"] = uetr_field()
        self.order_fields(self.field_order)


class RequestForm(AmountForm):
    reason_code = reason_field(REASONS)


class CorrectionForm(forms.Form):
    revision = forms.IntegerField(widget=forms.HiddenInput)
    reason_code = reason_field(REASONS)
    payer = forms.CharField(label="Payer's name", required=False, max_length=140)
    sender_bic = forms.CharField(label="Our BIC", max_length=20)
    receiver_bic = forms.CharField(label="The bank's BIC", max_length=20)
    uetr = uetr_field()
    note = note_field()

    def __init__(self, data: Any = None, *, payment_return: PaymentReturn) -> None:
        super().__init__(data, initial={name: getattr(payment_return, name) for name in self.base_fields})
        if not payment_return.uetr_typed:
            del self.fields["uetr"]
