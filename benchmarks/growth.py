"""Matching at two sizes, in the shapes most likely to grow faster than their work. Each has an account of its own."""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from django.db import connection
from more_itertools import chunked

from access.actors import SYSTEM
from banks import models
from benchmarks.measure import Row, timed_command
from ingestion.receiving import receive
from reconciliation.matching.proposals import propose_rules
from reconciliation.operations.switch import apply_switch
from reconweb import pipeline
from sandbox.simulator import mt, mx
from sandbox.simulator.ledger import DAY, Account, Booking, credit

ENTRIES_PER_REPORT = 500
_EQUAL = Decimal("9.99")
_NUMBERS = count(1)


class Shape(NamedTuple):
    work: str
    # Takes a size, and returns the CPU seconds of the step that is measured.
    seconds: Callable[[int], float]
    small: int
    at_most: float = 12


def on_sqlite(folder: Path) -> Iterator[Row]:
    connection.close()
    Path(connection.settings_dict["NAME"]).unlink(missing_ok=True)
    timed_command("migrate")
    yield from _measure()


def on_postgres(cluster: object) -> list[Row]:
    return list(_measure())


def _measure() -> Iterator[Row]:
    _twins(10)  # loads the code and the schemas
    for shape in SHAPES:
        small, large = shape.seconds(shape.small), shape.seconds(10 * shape.small)
        work = f"{shape.work.format(f'{10 * shape.small:,}')}, {connection.display_name}"
        yield Row(work, f"{large:.2f} s", f"{shape.small:,}: {small:.2f} s", large / small, at_most=shape.at_most)


def _statement_after_its_reports(size: int) -> float:
    bank, payments = _Bank(), _payments(size)
    bank.reports(mt.mt942, payments)
    return bank.expect(bank.sends(mt.mt940, payments), movements=size)


def _twins(size: int, per_report: int = ENTRIES_PER_REPORT) -> float:
    bank = _Bank()
    payments = _equal_payments(size)
    seconds = sum(
        bank.reports(write, payments, per_report) for write in (mt.mt942, partial(mx.camt054, envelope="datapdu"))
    )
    return bank.expect(seconds, sent=size)


def _one_more_equal_amount(size: int) -> float:
    bank = _Bank()
    bank.reports(mt.mt942, _equal_payments(size))
    return bank.expect(min(bank.sends(mt.mt942, _equal_payments(1)) for _ in range(3)), sent=size + 3)


def _second_cumulative_report(size: int) -> float:
    bank, payments = _Bank(intraday="cumulative"), [credit(_EQUAL)] * size
    bank.sends(mt.mt942, payments)
    return bank.expect(bank.sends(mt.mt942, [*payments, credit(_EQUAL)]), sent=size + 1)


def _cumulative_report_after(reports: int) -> float:
    bank, payments = _Bank(intraday="cumulative"), [credit(_EQUAL)] * 100 + _payments(100)
    seconds = [bank.sends(mt.mt942, payments := [*payments, *_payments(1)]) for _ in range(reports + 2)]
    return bank.expect(min(seconds[-2:]), sent=len(payments))


def _file_after_a_switch(a_day: int) -> float:
    bank = _Bank()
    for day in range(10):
        bank.reports(mt.mt942, _payments(a_day, on=DAY + timedelta(days=day)))
    bank.switch_to_mx()
    return min(bank.sends(mx.camt054, _payments(1, on=DAY + timedelta(days=9))) for _ in range(3))


def _switched_and_held(size: int) -> tuple["_Bank", list[Booking], float]:
    """New MX money waits, as MX has not yet reported what MT sent."""
    bank, sent = _Bank(), _payments(size)
    bank.reports(mt.mt942, sent)
    bank.switch_to_mx()
    return bank, sent, bank.expect(bank.reports(mx.camt054, _payments(size)), sent=size)


def _holding(size: int) -> float:
    return _switched_and_held(size)[2]


def _releasing(size: int) -> float:
    bank, sent, _ = _switched_and_held(size)
    return bank.expect(bank.reports(mx.camt054, sent), sent=2 * size)


def _proposing_rules(size: int) -> float:
    """The bank's MX puts a prefix before each reference."""
    bank = _Bank(bic=f"HABTGB2L{next(_NUMBERS) % 1000:03}")
    for day in range(5):
        payments = _payments(size // 5, on=DAY + timedelta(days=day))
        bank.reports(mt.mt942, payments)
        bank.reports(mx.camt054, [replace(one, reference=f"ZZ/{one.reference}", bank_reference="") for one in payments])
    started = _cpu_seconds()
    if not propose_rules(now=bank.now + timedelta(days=1), banks=[bank.row.bank]):
        raise RuntimeError("No rule was proposed")
    return _cpu_seconds() - started


SHAPES = [
    Shape("A day's MT940 of {} entries after its MT942s", _statement_after_its_reports, 2000),
    Shape("{} equal amounts with no owner's reference, in MT and MX", lambda size: _twins(size, size), 2000),
    Shape("The same {}, in reports of 500 that come one by one", _twins, 2000),
    Shape("One more of that amount after {}", _one_more_equal_amount, 2000, at_most=2),
    Shape("A second cumulative report of {} equal amounts", _second_cumulative_report, 500),
    Shape("One more cumulative report after {} that day", _cumulative_report_after, 3, at_most=2),
    Shape("One more file after a switch, ten days of {} unmatched", _file_after_a_switch, 50, at_most=2),
    Shape("Holding {} after a switch", _holding, 200),
    Shape("Releasing {} that were held", _releasing, 200),
    Shape("Proposing rules from {} payments", _proposing_rules, 500),
]


def _payments(number: int, *, on: date = DAY) -> list[Booking]:
    numbers = (next(_NUMBERS) for _ in range(number))
    return [credit(f"{n}.{n % 97:02}", ref=f"INV{n}", bank_ref=f"B{n}", on=on) for n in numbers]


def _equal_payments(number: int) -> list[Booking]:
    return [replace(one, amount=_EQUAL, reference="") for one in _payments(number)]


class _Bank:
    def __init__(self, bic: str = "DEMOGB2LXXX", **account_settings: str) -> None:
        self._account, self._reports = Account(bic, f"{10_000_000 + next(_NUMBERS)}"), count(1)
        bank, _ = models.Bank.objects.get_or_create(bic=self._account.bic, defaults={"name": bic})
        self.row = models.Account.objects.create(
            bank=bank, number=self._account.number, currency="EUR", publish_from=date(2020, 1, 1), **account_settings
        )
        self.now = datetime(DAY.year, DAY.month, DAY.day, 9, tzinfo=UTC)

    def reports(
        self, write: Callable[..., bytes], payments: Sequence[Booking], each: int = ENTRIES_PER_REPORT
    ) -> float:
        return sum(self.sends(write, chunk) for chunk in chunked(payments, each))

    def sends(self, write: Callable[..., bytes], payments: Sequence[Booking]) -> float:
        """The CPU seconds from the file's arrival to the outbox."""
        content, day = write(self._account, payments, number=next(self._reports)), payments[0].booking_date
        self.now = max(self.now + timedelta(seconds=1), self.now.replace(day.year, day.month, day.day))
        started = _cpu_seconds()
        receive([("file", io.BytesIO(content))], origin="benchmark", now=self.now)
        pipeline.process_everything(self.now)
        return _cpu_seconds() - started

    def switch_to_mx(self) -> None:
        self.now += timedelta(seconds=1)
        apply_switch(account_id=self.row.pk, source="mx", actor=SYSTEM, reason="benchmark", now=self.now)

    def expect(self, seconds: float, *, movements: int | None = None, sent: int | None = None) -> float:
        """A time counts only if the result is right."""
        found = self.row.movements.count(), self.row.movements.exclude(sent_from="").count()
        if movements not in (None, found[0]) or sent not in (None, found[1]):
            raise RuntimeError(f"There are {found[0]} movements, of which {found[1]} were sent")
        return seconds


def _cpu_seconds() -> float:
    """Ours, and that of the PostgreSQL process that serves us, as Linux counts it."""
    if connection.vendor != "postgresql":
        return time.process_time()
    connection.ensure_connection()
    nanoseconds = Path(f"/proc/{connection.connection.info.backend_pid}/schedstat").read_text().split()[0]
    return time.process_time() + int(nanoseconds) / 1e9
