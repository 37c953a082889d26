"""Filters that many lists need."""

import re
import unicodedata
from collections import defaultdict
from datetime import date, datetime, time
from decimal import Decimal
from itertools import product
from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils import timezone

from banks.money import MAX_MINOR_UNITS, MINOR_DIGITS

# Signs, symbols and an accountant's brackets are passed over: a debit and a credit of that amount both match.
_AMOUNT = re.compile(r"(?P<before>[A-Z]{3})?(?P<digits>\d[\d.,]{0,24})(CR|DR)?(?P<after>[A-Z]{3})?", re.ASCII)
_AROUND_AMOUNT = re.compile(r"[\s'’()€$£¥]|(?<!\d)[-+−–]|[-−–](?!\d)")


def amount_readings(text: str) -> dict[int, list[str]]:
    """Minor units -> currencies, for each reading of what was typed: 1,234.50, 1.234,50 EUR, -1'234.5."""
    typed = _AMOUNT.fullmatch(_AROUND_AMOUNT.sub("", unicodedata.normalize("NFKC", text)).upper())
    if not typed:
        return {}
    named = typed["before"] or typed["after"]
    readings: dict[int, list[str]] = defaultdict(list)
    values = {
        Decimal(typed["digits"].replace(group, "").replace(point, "."))
        for group, point in (",.", ".,")
        if re.fullmatch(rf"(\d+|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{point}\d*)?", typed["digits"])
    }
    for value, (code, digits) in product(sorted(values), MINOR_DIGITS.items()):
        if named in (None, code) and (units := value.scaleb(digits)) == int(units) and units < MAX_MINOR_UNITS:
            readings[int(units)].append(code)
    return readings


def amount_matches(text: str, *, amount: str = "amount", currency: str = "currency") -> Q:
    """Rows whose minor units equal any reading of what was typed. Else none."""
    each = (Q(**{amount: units, f"{currency}__in": codes}) for units, codes in amount_readings(text).items())
    return Q(Q(pk__in=[]), *each, _connector=Q.OR)


def _validate_amount(text: str) -> None:
    if not amount_readings(text):
        raise forms.ValidationError("Type an amount such as 1,234.50, 1.234,50 or EUR 1234.5.")


class AmountFilter(filters.CharFilter):
    def __init__(self, **options: Any) -> None:
        super().__init__(label="Amount", max_length=60, validators=[_validate_amount], **options)

    def filter(self, rows: QuerySet, text: str) -> QuerySet:
        return rows.filter(amount_matches(text)) if text else rows


class SearchFilter(filters.CharFilter):
    """Text in any of `fields`. With `amount=True`, the row's amount too."""

    def __init__(self, *fields: str, amount: bool = False, placeholder: str = "", **options: Any) -> None:
        options.setdefault("label", "Search")
        super().__init__(max_length=200, widget=forms.SearchInput({"placeholder": placeholder}), **options)
        self.searched, self.amount = fields, amount

    def filter(self, rows: QuerySet, text: str) -> QuerySet:
        if not text:
            return rows
        found = Q(*((f"{field}__icontains", text) for field in self.searched), _connector=Q.OR)
        return rows.filter(found | amount_matches(text) if self.amount else found)


class DayFilter(filters.DateFilter):
    """A day as a bound on a time column, in a form that can use its index. `lookup_expr` is gte or lte."""

    def filter(self, rows: QuerySet, day: date | None) -> QuerySet:
        if not day:
            return rows
        edge = time.max if self.lookup_expr == "lte" else time.min
        day = min(max(day, date(1970, 1, 1)), date(9000, 1, 1))
        return super().filter(rows, datetime.combine(day, edge, timezone.get_current_timezone()))
