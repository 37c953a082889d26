"""These run inside every reconciling transaction, so they only leave marks."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from banks.channels import STATEMENT_CHANNELS
from ingestion.models import Statement
from treasury.models import Mark


def mark_movements(*, days: Iterable[tuple[int, date]], **_: Any) -> None:
    Mark.objects.bulk_create(Mark(account_id=account, day=day) for account, day in days)


def mark_statements(*, statements: list[Statement], **_: Any) -> None:
    days = {(row.account_id, row.date, row.source) for row in statements if row.channel in STATEMENT_CHANNELS}
    Mark.objects.bulk_create(Mark(account_id=account, day=day, source=source) for account, day, source in days)
