"""Turns a declared record layout into its checks and its slices."""

import re
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from ingestion.formats.nacha.framing import RECORD_WIDTH, Line
from ingestion.formats.reasons import Reason, Undecodable

_NUMERIC_REASONS = {"amount": Reason.INVALID_AMOUNT, "transaction_code": Reason.INVALID_TRANSACTION_CODE}


class Field(NamedTuple):
    name: str
    start: int
    end: int
    numeric: bool

    def pattern(self) -> str:
        return f"{'[0-9]' if self.numeric else '.'}{{{self.end - self.start}}}"


class Layout:
    """`declared` lists the fields after the record type, each as a name, a width, and N (digits) or A (any text)."""

    def __init__(self, title: str, declared: str) -> None:
        self.title = title
        self.fields: dict[str, Field] = {}
        start = 1
        for name, width, kind in map(str.split, declared.split(",")):
            if name in self.fields:
                raise ValueError(f"The {title} declares {name} twice")
            self.fields[name] = Field(name, start, start + int(width), kind == "N")
            start += int(width)
        if start != RECORD_WIDTH:
            raise ValueError(f"The {title} is declared {start} wide")
        self.fits = re.compile("." + "".join(field.pattern() for field in self.fields.values()), re.DOTALL).match

    def getter(self, *names: str) -> Callable[[str], tuple[str, ...]]:
        """Slices these fields out at once. One that the layout lacks is ""."""
        fields = (self.fields.get(name) for name in names)
        return itemgetter(*(slice(field.start, field.end) if field else slice(0) for field in fields))

    def value(self, text: str, name: str) -> str:
        """One field, unchecked."""
        _, start, end, _ = self.fields[name]
        return text[start:end]

    def read(self, line: Line) -> dict[str, str]:
        """Every field, untrimmed, of a record that passes the layout's checks."""
        _, _, text, fault = line
        if fault or not self.fits(text):
            raise self.misfit(line)
        return {name: text[start:end] for name, start, end, _ in self.fields.values()}

    def misfit(self, line: Line) -> Undecodable:
        """What is wrong with a record that was badly framed, or does not fit."""
        _, _, text, fault = line
        if fault:
            return fault
        field = next(
            field for field in self.fields.values() if not re.match(field.pattern(), text[field.start :], re.S)
        )
        return self.fault(line, field.name, "is not all digits", _NUMERIC_REASONS.get(field.name, Reason.INVALID_FIELD))

    def fault(self, line: Line, name: str, complaint: str, reason: Reason = Reason.INVALID_FIELD) -> Undecodable:
        offset, length, text, _ = line
        _, start, end, _ = self.fields[name]
        detail = f"The {self.title}'s {name.replace('_', ' ')} {text[start:end]!r} {complaint}"
        if length > RECORD_WIDTH:
            start, end = len(text[:start].encode()), len(text[:end].encode())
        return Undecodable(reason, detail, offset=offset + min(start, length - 1), length=end - start)
