"""Amounts, times and states as HTML. Templates, table columns and the admin all use these."""

from datetime import date, datetime

from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.timesince import timesince, timeuntil

from banks.money import from_minor

NOTHING = "—"

_WORDS = {
    "good": "sent decoded matched booked proved settled resolved ready active ok approved acknowledged",
    "warn": "held paused late different stale open",
    "bad": "rejected refused quarantined missing overdue failed down",
    "info": "queued waiting pending requested draft",
    "mt": "mt",
    "mx": "mx",
}
_TONE_OF = {word: tone for tone, words in _WORDS.items() for word in words.split()}


def money(units: int | None, currency: str, direction: str = "") -> str:
    """Takes minor units. With a direction, a debit gets a minus and a credit a plus."""
    if units is None:
        return NOTHING
    if direction == "debit":
        units = -units
    sign = "−" if units < 0 else "+" if direction else ""
    return format_html(
        '<span class="money">{}{} <span class="currency">{}</span></span>',
        sign,
        f"{from_minor(abs(units), currency):,f}",
        currency,
    )


def when(moment: date | datetime | None) -> str:
    if not moment:
        return NOTHING
    if isinstance(moment, datetime):
        shown = date_format(timezone.localtime(moment), "DATETIME_FORMAT")
    else:
        shown = date_format(moment)
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), shown)


def ago(moment: datetime | None) -> str:
    """Such as "3 hours ago" or "in 2 days". The exact time is in the tooltip."""
    if not moment:
        return "never"
    seconds = (timezone.now() - moment).total_seconds()
    if abs(seconds) < 60:
        shown = "just now"
    else:
        shown = f"{timesince(moment, depth=1)} ago" if seconds > 0 else f"in {timeuntil(moment, depth=1)}"
    exact = date_format(timezone.localtime(moment), "DATETIME_FORMAT")
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, shown)


def badge(label: object, tone: str = "") -> str:
    """Tones are good, warn, bad, info, plain, mt and mx. A common state needs none."""
    word = str(label).lower()
    shown = word.upper() if word in ("mt", "mx") else capfirst(str(label))
    return format_html('<span class="state tone-{}">{}</span>', tone or _TONE_OF.get(word, "plain"), shown)
