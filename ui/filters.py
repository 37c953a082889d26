"""Filters that many lists need."""

import re
from collections import defaultdict
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils import timezone

from banks.money import MAX_MINOR_UNITS, MINOR_DIGITS

_AMOUNT = re.compile(r"(?P<before>[A-Z]{3})?[-+−€$£¥]*(?P<digits>\d[\d.,]{0,24})[-€$£¥]?(?P<after>[A-Z]{3})?", re.ASCII)


def amount_matches(text: str, *, amount: str = "amount", currency: str = "currency") -> Q:
    """Rows whose minor units equal any reading of what was typed: 1,234.50, 1.234,50 EUR, 1'234.5. Else none."""
    found = Q(pk__in=[])
    typed = _AMOUNT.fullmatch(re.sub(r"[\s'’]", "", text).upper())
    if not typed:
        return found
    named = typed["before"] or typed["after"]
    currencies: dict[int, list[str]] = defaultdict(list)
    for code, digits in MINOR_DIGITS.items():
        if named in (None, code):
            currencies[digits].append(code)
    for group, point in (",.", ".,"):
        if re.fullmatch(rf"(\d+|\d{{1,3}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{point}\d*)?", typed["digits"]):
            value = Decimal(typed["digits"].replace(group, "").replace(point, "."))
            for digits, codes in currencies.items():
                if (units := value.scaleb(digits)) == int(units) and units < MAX_MINOR_UNITS:
                    found |= Q(**{amount: int(units), f"{currency}__in": codes})
    return found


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
