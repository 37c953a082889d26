"""Form fields that take what people really type."""

from decimal import Decimal
from typing import Any

from django import forms

from banks.money import display, from_minor
from ui.filters import amount_readings


class AmountField(forms.CharField):
    """A positive amount in one currency, written in any of the usual ways."""

    def __init__(self, currency: str, **options: Any) -> None:
        super().__init__(max_length=60, widget=forms.TextInput({"inputmode": "decimal"}), **options)
        self.currency = currency

    def clean(self, value: Any) -> Decimal | None:
        if not (text := super().clean(value)):
            return None
        readings = [units for units, codes in amount_readings(text).items() if self.currency in codes]
        if not readings or set(text) & set("-−–("):
            raise forms.ValidationError(
                f"Type a positive amount in {self.currency}, with no more decimals than it has."
            )
        if len(readings) > 1:
            either = " or ".join(display(units, self.currency) for units in readings)
            raise forms.ValidationError(f"That could mean {either}. Leave out the thousands separator.")
        return from_minor(readings[0], self.currency)
