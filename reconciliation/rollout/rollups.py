"""Keeps the daily tallies and each account's standing current, so that no page has to count movements."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date, datetime

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q
from more_itertools import chunked

from banks.models import Account
from database.locks import exclusive
from reconciliation import marks
from reconciliation.marks import BLOCK, Reader
from reconciliation.models import Movement
from reconciliation.rollout import counting, standings
from reconciliation.rollout.first_reports import note_first_reports
from reconciliation.rollout.models import AccountDay, BankDay, CategoryDay, DayBlock, Standing, Tally
from reconciliation.rollout.parity import days_moved, on_days
from reconciliation.rollout.slices import Place, Slice, with_partners

_MARKS_PER_BATCH = 2000


def refresh(*, now: datetime, wait: bool = True, batches: int | None = None) -> None:
    """Someone who waits for a page gives `batches`, and leaves a backlog to the workers."""
    count(now=now, wait=wait, batches=batches)
    standings.judge(now=now, wait=wait, in_a_hurry=batches is not None)


def count(*, now: datetime, wait: bool = True, batches: int | None = None) -> None:
    """The only writer of tallies. It takes no account's lock, so it never holds money up."""
    with exclusive("roll up", wait=wait) as ours:
        if not ours:
            return
        accounts = {account.pk: account for account in Account.objects.prefetch_related("bank").order_by()}
        _mark_those_with_new_settings(accounts)
        _mark_what_has_become_overdue(now)
        # Marks and accounts made from here on wait for the next run.
        last = Reader.ROLLOUT.marks.aggregate(last=Max("pk", default=0))["last"]
        note_first_reports(accounts.values())
        rows = Reader.ROLLOUT.marks.filter(Q(pk__lte=last) | Q(channel="")).order_by("-day", "account")
        columns = ("pk", "channel", "account", "day", "block")
        for number, batch in enumerate(chunked(rows.values_list(*columns), _MARKS_PER_BATCH)):
            if number == batches:
                break
            known = [mark for mark in batch if mark[2] in accounts]
            with transaction.atomic():
                # That a report has come changes no count, but may change readiness.
                _count_again([mark[2:] for mark in known if not mark[1]], accounts, now)
                Standing.objects.filter(account__in={mark[2] for mark in known}).update(judged_under="")
                marks.clear(mark[0] for mark in known)


@transaction.atomic
def _mark_those_with_new_settings(accounts: dict[int, Account]) -> None:
    counted = dict(Standing.objects.values_list("account", "counted_under"))
    moved = days_moved()
    terms = {key: counting.terms_of(account, moved) for key, account in accounts.items()}
    changed = [key for key in terms if counted.get(key) != terms[key]]
    if not changed:
        return
    Reader.ROLLOUT.mark_days_of(Movement.objects.filter(account__in=[key for key in changed if key in counted]))
    rows = (
        Standing(key, ready=False, clean_days=0, movements=0, obstacle="no_mx", evidence={}, counted_under=terms[key])
        for key in changed
    )
    columns = ["counted_under", "judged_under"]
    Standing.objects.bulk_create(rows, update_conflicts=True, unique_fields=["account"], update_fields=columns)


def _mark_what_has_become_overdue(now: datetime) -> None:
    days = AccountDay.objects.filter(due_at__lte=now)
    blocks = DayBlock.objects.filter(account=OuterRef("account"), day=OuterRef("day"), due_at__lte=now)
    Reader.ROLLOUT.mark_days_of(days.exclude(Exists(blocks)))
    due = DayBlock.objects.filter(on_days(set(days.filter(Exists(blocks)).values_list("account", "day"))))
    marks.mark_blocks(due.filter(due_at__lte=now).values_list("account", "day", "block"), readers=[Reader.ROLLOUT])


def _count_again(places: list[Place], accounts: dict[int, Account], now: datetime) -> None:
    for one in with_partners(places):
        tallies = counting.count(one.movements, accounts, now)
        counting.count_filled_fields(one.movements, tallies)
        days = counting.whole_days(_keep_blocks(one, list(tallies.values())))
        AccountDay.objects.filter(on_days(one.days)).delete()
        AccountDay.objects.bulk_create(days)
        _add_up_banks({accounts[key].bank_id for key, _ in one.days}, {day for _, day in one.days})
        marks.mark_blocks(one.places, readers=[Reader.BREAKS])
    _count_categories({day for _, day, _ in places})


def _count_categories(days: Collection[date]) -> None:
    CategoryDay.objects.filter(day__in=days).delete()
    if counted := counting.count_categories(Movement.objects.filter(day__in=days)):
        newest = counting.newest_tallies(days)
        for row in counted:
            row.newest_tally = newest.get(row.day)
        CategoryDay.objects.bulk_create(row for row in counted if row.newest_tally)


def _keep_blocks(one: Slice, counted: list[DayBlock]) -> list[DayBlock]:
    """Stores those of large days. Returns all the blocks of the slice's days."""
    DayBlock.objects.filter(one.rows).delete()
    if one.blocks:
        DayBlock.objects.bulk_create(counted)
        return list(DayBlock.objects.filter(on_days(one.days)))
    sizes: Counter[tuple[int, date]] = Counter()
    for block in counted:
        sizes[block.account_id, block.day] += block.in_mt + block.in_mx
    DayBlock.objects.bulk_create(block for block in counted if sizes[block.account_id, block.day] > BLOCK)
    return counted


def _add_up_banks(banks: Collection[int], days: Collection[date]) -> None:
    totals: dict[tuple[int, date, str], BankDay] = defaultdict(BankDay)
    rows = AccountDay.objects.filter(account__bank__in=banks, day__in=days)
    for row in rows.values("account__bank", "day", "scope", "sums", *Tally.COUNTS).iterator():
        totals[row.pop("account__bank"), row["day"], row["scope"]].add(BankDay(**row))
    for (bank, day, scope), total in totals.items():
        total.bank_id, total.day, total.scope = bank, day, scope
    BankDay.objects.filter(bank__in=banks, day__in=days).delete()
    BankDay.objects.bulk_create(totals.values())
