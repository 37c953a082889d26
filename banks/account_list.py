"""Reads a list of accounts from CSV, as spreadsheets save it. What could mean two things is refused."""

import csv
import difflib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice
from typing import Any

from charset_normalizer import from_bytes

from access.errors import Refused
from banks.channels import SETTING_LABELS
from banks.identifiers import is_bic, normalise_account, normalise_bic
from banks.models import Account
from banks.money import MINOR_DIGITS

MAX_BYTES = 10 * 1024 * 1024
REQUIRED = ("bank", "bic", "account", "currency")

_HEADER_WITHIN = 50
_YES, _NO = "yes y true t 1 x on ja oui si sí wahr vrai", "no n false f 0 off nein nee non falsch faux"
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")


@dataclass
class AccountList:
    # By line number. A blank cell is left out.
    rows: dict[int, dict[str, Any]] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _number(text: str) -> str:
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+|\d+[.,]00?|\d{1,3}(,\d{3})+(\.0+)?", text, re.IGNORECASE):
        raise ValueError("was turned into a number by a spreadsheet. Format the column as text, and type it again")
    number = normalise_account(text)
    if not re.fullmatch(r"[A-Z0-9][A-Z0-9/:+_()]*", number):
        raise ValueError("is not an account number")
    return number


def _aliases(text: str) -> str:
    if re.fullmatch(r"\d,\d+E\+\d+", text, re.IGNORECASE):
        return _number(text)
    return "; ".join(_number(alias.strip()) for alias in re.split(r"[;,|]", text) if alias.strip())


def _bic(text: str) -> str:
    if not is_bic(bic := normalise_bic(text)):
        raise ValueError("is not a BIC of 8 or 11 characters")
    return bic


def _currency(text: str) -> str:
    if text.upper() not in MINOR_DIGITS:
        raise ValueError("is not an ISO 4217 code, such as EUR")
    return text.upper()


def _yes_or_no(text: str) -> bool:
    if text.lower() not in f"{_YES} {_NO}".split():
        raise ValueError("is neither yes nor no")
    return text.lower() in _YES.split()


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"is not one of {', '.join(choices)}")
        return text.lower()

    return read


def _day(text: str) -> date:
    text = re.sub(r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AP]M|Z)?$|(?<=\d)(st|nd|rd|th)\b", "", text, flags=re.IGNORECASE)
    layouts = ["%Y %m %d", "%d %m %Y", "%d %m %y", *_NAMED_MONTHS]
    if "." not in text:  # No country puts the month first between dots.
        layouts += ["%m %d %Y", "%m %d %y", "%y %m %d"]
    if re.fullmatch(r"\d{8}", text):
        layouts = ["%Y%m%d"]
    readings = set()
    for layout in layouts:
        with suppress(ValueError):
            readings.add(datetime.strptime(re.sub(r"[\s./,-]+", " ", text).strip(), layout).date())  # noqa: DTZ007
    days = sorted(day for day in readings if 1970 <= day.year <= 2100)
    if len(days) > 1:
        raise ValueError(f"could be {' or '.join(map(str, days))}. Write it as YYYY-MM-DD")
    if not days:
        raise ValueError("is not a date. Write it as YYYY-MM-DD")
    return days[0]


COLUMNS: dict[str, Callable[[str], Any]] = {
    "bank": str,
    "bic": _bic,
    "account": _number,
    "currency": _currency,
    "name": str,
    "source": _one_of(*SETTING_LABELS),
    "blocked": _yes_or_no,
    "intraday": _one_of(*Account.Intraday.values),
    "aliases": _aliases,
    "publish_from": _day,
}


def read(raw: bytes) -> AccountList:
    if len(raw) > MAX_BYTES:
        raise Refused(f"The file is larger than the limit of {MAX_BYTES // 2**20} MiB for a list of accounts.")
    text = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise Refused("The file is not text. In the spreadsheet, save it as CSV UTF-8.")
    found = AccountList()
    header, lines = _find_header(str(text))
    _check_header(header, found)
    for line, cells in lines:
        if any(cells) and _as_header(cells) != header:
            _read_row(line, header, cells, found)
    if not found.rows and not found.problems:
        raise Refused("The file has a header but no accounts.")
    return found


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.count(separator) >= len(REQUIRED) - 1 and "\n" in cell for cell in cells):
                raise csv.Error("a quotation mark is not closed")
            yield line, [_plain(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise Refused(f"Line {line} is not CSV: {error}.") from None


def _plain(cell: str) -> str:
    """Without stray blanks, or the marks that keep a spreadsheet from taking digits for a number."""
    cell = " ".join(cell.replace("\ufeff", "").replace("\u200b", "").split())
    return re.sub(r"""^="(.*)"$|^'(\d.*)$""", lambda match: match[1] or match[2] or "", cell)


def _as_header(cells: list[str]) -> list[str]:
    return [re.sub(r"[ -]", "_", cell.lower()) for cell in cells]


def _find_header(text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The separator is the one that splits some early line into the required names."""
    missing = list(REQUIRED)
    for separator in ",;\t|":
        lines = _lines(text, separator)
        for _, cells in islice(lines, _HEADER_WITHIN):
            header = _as_header(cells)
            missing = min(missing, [name for name in REQUIRED if name not in header], key=len)
            if not missing:
                return header, lines
    raise Refused(f"The header lacks {', '.join(missing)}. It needs the columns {', '.join(REQUIRED)}.")


def _check_header(header: list[str], found: AccountList) -> None:
    for name in filter(None, dict.fromkeys(header)):
        if name in COLUMNS:
            if header.count(name) > 1:
                raise Refused(f"The column {name} appears twice.")
        # Ignoring a misspelt "blocked" would send money that should stay.
        elif meant := difflib.get_close_matches(name[:40], COLUMNS.keys() - header, n=1, cutoff=0.75):
            raise Refused(f"The column {name[:40]!r} is not known. If it means {meant[0]}, name it so.")
        else:
            found.warnings.append(f"The column {name[:40]!r} is not known, and was ignored.")


def _read_row(line: int, header: list[str], cells: list[str], found: AccountList) -> None:
    if any(cells[len(header) :]):
        found.problems.append(
            (line, "it has more cells than the header. Put quotes around text that holds the separator")
        )
        return
    written = {name: cell for name, cell in zip(header, cells, strict=False) if cell and name in COLUMNS}
    problems = [f"{name} is empty" for name in REQUIRED if name not in written]
    row = {}
    for name, cell in written.items():
        try:
            row[name] = COLUMNS[name](cell)
        except ValueError as error:
            problems.append(f"{name} {cell[:60]!r} {error}")
    found.problems += [(line, problem) for problem in problems]
    if not problems:
        found.rows[line] = row
