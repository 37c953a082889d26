"""Turns stored entries into movements. `reconcile` chooses the statements, and holds their accounts' locks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, Min, OuterRef, Q

from banks.channels import STATEMENT_CHANNELS
from banks.models import Account
from ingestion.models import Entry, Statement
from reconciliation import marks
from reconciliation.messages import events
from reconciliation.models import Link
from reconciliation.rules import values
from reconciliation.store.books import Books
from reconciliation.store.load import ENTRY_COLUMNS, entry_value, statement_values
from reconciliation.store.related import on_replaced_statements
from reconciliation.store.save import save

ENTRIES_PER_BATCH = 1000
_MOST_OF_ONE_AMOUNT = 50_000
_AMOUNT = ENTRY_COLUMNS.index("amount")


def make_movements(statements: list[Statement], accounts: list[Account], *, now: datetime) -> None:
    """Takes statements of at most `ENTRIES_PER_BATCH` entries in all, or a single larger one and its account."""
    huge = statements and statements[0].entry_count > ENTRIES_PER_BATCH
    # A correction is taken whole: a line that it drops must hold the line that takes its place.
    if huge and not on_replaced_statements(statement_values([statements[0].pk]).values()):
        _reconcile_huge(statements[0], accounts[0], now)
    elif statements:
        _reconcile_batch(statements, accounts, now)
    Statement.objects.filter(pk__in=[statement.pk for statement in statements]).update(reconciled=True)
    _mark_arrivals(statements)
    events.queue_statements(statements, now)


def _mark_arrivals(statements: list[Statement]) -> None:
    for channel in {statement.channel for statement in statements}:
        days = {(row.account_id, row.date) for row in statements if row.channel == channel and row.account_id}
        readers = [marks.Reader.ROLLOUT, *([marks.Reader.TREASURY] if channel in STATEMENT_CHANNELS else [])]
        marks.mark(days, readers=readers, channel=channel)


def _reconcile_batch(statements: list[Statement], accounts: list[Account], now: datetime) -> None:
    origins = statement_values(statement.pk for statement in statements)
    rows = Entry.objects.filter(statement__in=origins).values_list(*ENTRY_COLUMNS)
    entries = [entry_value(row, origins, now) for row in sorted(rows)]
    by_statement: dict[int, list[values.Entry]] = defaultdict(list)
    for entry in entries:
        by_statement[entry.statement.id].append(entry)

    pages, repeats_from = _pages(statements), _first_entry(statements)
    books = Books(accounts, entries=entries, statements=origins.values(), pages=pages, repeats_from=repeats_from)
    for statement in statements:
        if statement.account_id:
            books.ledgers[statement.account_id].add(by_statement[statement.pk], origins[statement.pk])
    save(books, now=now)


def _reconcile_huge(statement: Statement, account: Account, now: datetime) -> None:
    """In slices, at flat memory. By amount, as only equal amounts pair: each movement is loaded about once."""
    origins, pages = statement_values([statement.pk]), _pages([statement])
    repeats_from = _first_entry([statement])
    rows = statement.entries.order_by("amount", "id").values_list(*ENTRY_COLUMNS)
    # The sum keeps the planner from walking the statement's entries for each movement.
    its_links = Link.objects.alias(of=F("entry__statement") + 0).filter(of=statement.pk)
    last_amount = None
    for chunk in _slices(rows.iterator(ENTRIES_PER_BATCH)):
        entries = [entry_value(row, origins, now) for row in sorted(chunk)]
        # Where an amount goes on from the last slice, the lines that this statement has placed already are no use.
        its_own = Q(amount=last_amount) & Q(Exists(its_links.filter(movement=OuterRef("pk"))))
        split = chunk[0][_AMOUNT] == last_amount
        books = Books(
            [account], entries=entries, pages=pages, leave_out=its_own if split else None, repeats_from=repeats_from
        )
        books.ledgers[account.pk].add(entries)
        save(books, now=now)
        last_amount = chunk[-1][_AMOUNT]


def _slices(rows: Iterable[tuple[Any, ...]]) -> Iterator[list[tuple[Any, ...]]]:
    """Lines of one amount stay together, as they compete for the same twins."""
    chunk: list[tuple[Any, ...]] = []
    for row in rows:
        if len(chunk) >= (_MOST_OF_ONE_AMOUNT if chunk and row[_AMOUNT] == chunk[-1][_AMOUNT] else ENTRIES_PER_BATCH):
            yield chunk
            chunk = []
        chunk.append(row)
    yield chunk


def _first_entry(statements: list[Statement]) -> int:
    """The lowest entry id of these messages, and of the other pages of their reports."""
    together = Q(message__in={statement.message_id for statement in statements}) | Q(report__in=_paged(statements))
    entries = Entry.objects.filter(statement__in=Statement.objects.filter(together).values("pk"))
    # The sum keeps the planner from walking the primary key until it meets one of them.
    return entries.aggregate(first=Min(F("id") + 0))["first"] or 0


def _paged(statements: list[Statement]) -> set[str]:
    return {one.report for one in statements if one.page and not (one.page == 1 and one.last_page)}


def _pages(statements: list[Statement]) -> dict[tuple[str, int | None], int]:
    """Which message last brought each page of these reports."""
    rows = Statement.objects.filter(report__in=_paged(statements)).values_list(
        "id", "reconciled", "report", "page", "message"
    )
    return {(report, page): message for _, reconciled, report, page, message in sorted(rows) if reconciled}
