"""Makes weeks of history out of one day, by copying its rows inside PostgreSQL.

The pipeline needs most of an hour for a million entries, and a page can't tell a copy from a day that it worked.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.apps import apps
from django.db import connection, models

_COPIED = """
ingestion.File ingestion.Message ingestion.Statement ingestion.Entry outbox.OutboxMessage
reconciliation.Movement reconciliation.Link reconciliation.Publication rollout.AccountDay rollout.BankDay
rollout.CategoryDay treasury.Proof treasury.ProofPage treasury.Flow treasury.DayTotals
treasury.SentEntry treasury.TieOut postings.Batch postings.Posting
"""
# Columns that are unique, or name another row without being a foreign key.
_IDS = {"key", "sha256", "content_hash", "report", "sequence", "message_id", "posting_id", "named_id", "entry_id"}
_IDS |= {"newest_tally"}
_IDS_PER_DAY = 10_000_000


@contextmanager
def copied_back(days: Iterable[int]) -> Iterator[None]:
    """The rows that are added inside the block are copied once for each number of days, and dated that much earlier."""
    copied = [apps.get_model(label) for label in _COPIED.split()]
    with connection.cursor() as cursor:
        for model in copied:
            table, key = model._meta.db_table, model._meta.pk.column
            cursor.execute(f"CREATE TEMP TABLE before_{table} AS SELECT {key} FROM {table}")
        yield
        # Spares the checks of foreign keys.
        cursor.execute("SET session_replication_role = replica")
        for model in copied:
            table, key, fields = model._meta.db_table, model._meta.pk.column, model._meta.concrete_fields
            names = ", ".join(f'"{field.column}"' for field in fields)
            cursor.execute(
                f"INSERT INTO {table} ({names}) SELECT {', '.join(_copy_of(field, copied) for field in fields)} "
                f"FROM unnest(%s::int[]) AS back, {table} t "
                f"WHERE NOT EXISTS (SELECT FROM before_{table} b WHERE b.{key} = t.{key}) "
                f"ORDER BY back DESC, t.{key} ON CONFLICT DO NOTHING",
                [list(days)],
            )
        cursor.execute("RESET session_replication_role")


def _copy_of(field: models.Field, copied: list[type[models.Model]]) -> str:
    column = f't."{field.column}"'
    if isinstance(field, models.DateField):
        return f"{column} - back * interval '1 day'"
    if field.related_model in copied if field.is_relation else field.primary_key or field.column in _IDS:
        is_text = "int" not in str(field.db_type(connection))
        return f"md5({column} || back)" if is_text else f"{column} + (100 - back) * {_IDS_PER_DAY}"
    return column
