"""Runs the decoders over an archived file, and gathers each message's records at flat memory."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import IO, Any, BinaryIO, Generic, TypeVar

from django.conf import settings
from more_itertools import peekable, side_effect

from banks.directory import Directory
from banks.money import to_minor
from banks.profile import Profile
from ingestion import archive
from ingestion.formats import records
from ingestion.formats.decoding import decode
from ingestion.formats.options import Options
from ingestion.formats.zip import members as zip_members
from ingestion.models import LEGACY_FEED, File

T = TypeVar("T")
Columns = dict[str, Any]

_ITEMS_IN_MEMORY = 1000
_ENTRY_COLUMNS = (
    *("offset", "length", "currency", "direction", "status", "reversal", "value_date", "booking_date", "reference"),
    *("bank_reference", "uetr", "counterparty", "remittance", "transaction_code", "return_reason"),
)
# All else in the record goes to `Entry.extra`, but for what its message and statement hold.
_ENTRY_EXTRAS = frozenset(records.Entry.model_fields).difference(
    _ENTRY_COLUMNS, ("record", "source_format", "format_version", "account", "amount", "statement_position")
)
_PAYMENT_COLUMNS = (
    *("offset", "length", "currency", "value_date", "reference", "uetr", "counterparty", "counterparty_account"),
    *("originator", "remittance", "return_reason", "original_reference"),
)


class Spool(Generic[T]):
    """A list that is written, and then read in order. Past a thousand items it lives in a temporary file."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._file: IO[bytes] | None = None
        self._chunks = 0

    def append(self, item: T) -> None:
        self._items.append(item)
        if len(self._items) == _ITEMS_IN_MEMORY:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
            pickle.dump(self._items, self._file)
            self._items, self._chunks = [], self._chunks + 1

    def __len__(self) -> int:
        return self._chunks * _ITEMS_IN_MEMORY + len(self._items)

    def __iter__(self) -> Iterator[T]:
        if self._file:
            self._file.seek(0)
            for _ in range(self._chunks):
                yield from pickle.load(self._file)
        yield from self._items

    def __del__(self) -> None:
        if self._file:
            self._file.close()


@dataclass(slots=True)
class Totals:
    count: int = 0
    credit: int = 0
    debit: int = 0
    last_day: date | None = None


@dataclass(slots=True)
class Contents:
    """What one message holds. Whether it stands is known only at its end, so nothing is stored before."""

    statements: Spool[tuple[records.StatementRecord, Totals]] = field(default_factory=Spool)
    # Each with the position of its statement.
    entries: Spool[tuple[int, Columns]] = field(default_factory=Spool)
    payments: Spool[Columns] = field(default_factory=Spool)
    notices: Spool[records.Notice | records.Payment] = field(default_factory=Spool)
    warnings: list[records.Warning] = field(default_factory=list)
    rejections: list[records.Rejection] = field(default_factory=list)
    # The file that it is, where the message is a member of a zip.
    member: records.Member | None = None
    # The first account that it names, which tells the bank where there is no sender.
    account: str = ""
    # The bank and the profile that were last asked for. A message that was refused early names neither.
    bank_id: int | None = None
    profile_id: int | None = None

    @property
    def size(self) -> int:
        return 1 + len(self.statements) + len(self.entries) + len(self.payments) + len(self.notices)


def read(
    file: File, directory: Directory, *, watch: Callable[[records.Record], None] | None = None
) -> Iterator[tuple[records.Message, Contents]]:
    """`watch` sees every record as it is decoded, to show progress inside a large message."""
    contents = Contents()
    # Of the statements that are still to come, by their position in the message.
    totals: dict[int, Totals] = defaultdict(Totals)

    def profile_for(sender: str, account: str) -> Profile:
        contents.account = contents.account or account
        contents.bank_id = directory.bank_id(sender, account) or file.bank_id
        profile = directory.profile(contents.bank_id, sender)
        contents.profile_id = profile.id
        return profile

    options = Options(
        profile_for=profile_for,
        lau_keys=settings.RECON_LAU_KEYS,
        schema_folder=settings.RECON_XSD_DIR,
        from_legacy_feed=file.origin == LEGACY_FEED,
    )
    with archive.open_checked(file.sha256) as stream:
        _archive_members(file, stream)
        decoded = decode(stream, options)
        for record in side_effect(watch, decoded) if watch else decoded:
            if type(record) is records.Entry:
                columns = _entry_columns(record)
                position = len(contents.statements) + record.statement_position
                contents.entries.append((position, columns))
                _count(totals[position], record, columns["amount"])
            elif type(record) is records.Payment:
                contents.payments.append(_columns(record, _PAYMENT_COLUMNS) | {"direction": record.direction or ""})
                if record.return_reason:
                    contents.notices.append(record)
            elif type(record) is records.StatementRecord:
                contents.statements.append((record, totals.pop(len(contents.statements), Totals())))
                contents.account = contents.account or record.account
            elif type(record) is records.Message:
                yield record, contents
                contents = Contents()
                totals.clear()
            elif type(record) is records.Warning:
                contents.warnings.append(record)
            elif type(record) is records.Rejection:
                contents.rejections.append(record)
            elif type(record) is records.Member:
                contents.member = record
            elif isinstance(record, records.Notice):
                contents.notices.append(record)


def _archive_members(file: File, stream: BinaryIO) -> None:
    """Before their rows are stored, and outside that transaction. Doing it again changes nothing."""
    members = peekable((member.sha256, content) for member, content in zip_members(stream))
    if members:
        archive.put_files(members, now=file.received_at)


def _columns(record: records.Entry | records.Payment, names: tuple[str, ...]) -> Columns:
    values = vars(record)
    return {name: values[name] for name in names} | {"amount": to_minor(record.amount, record.currency)}


def _entry_columns(record: records.Entry) -> Columns:
    extras = set(filter(vars(record).get, _ENTRY_EXTRAS))
    extra = record.model_dump(mode="json", include=extras, exclude_defaults=True) if extras else None
    return _columns(record, _ENTRY_COLUMNS) | {"extra": extra}


def _count(totals: Totals, entry: records.Entry, amount: int) -> None:
    totals.count += 1
    totals.last_day = entry.booking_date or entry.value_date
    if entry.status == "booked":
        setattr(totals, entry.direction, getattr(totals, entry.direction) + amount)
