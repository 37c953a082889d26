"""The category that a movement would be sent with, and how often ours agrees with the legacy categoriser's."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta

from django.db.models import Q

from banks.models import Bank
from reconciliation.marks import Reader
from reconciliation.models import Movement
from reconciliation.operations.decisions import can_be_sent, risk_of_sending
from reconciliation.rollout.counting import count_categories, newest_tallies
from reconciliation.rollout.models import CategoryDay
from reconciliation.rules.categories import category_columns
from reconciliation.store.load import Snapshot, category_rules


def category_now(movement: Movement) -> tuple[str, str]:
    """With its rule's name. Until it is sent, it follows today's rules and the entry that would go."""
    if movement.sent_from:
        return movement.category, movement.category_rule
    snapshot = Snapshot()
    (value,) = snapshot.load(Movement.objects.filter(pk=movement.pk))
    sending = risk_of_sending(movement).entry if can_be_sent(movement) else None
    columns = category_columns(value, movement.account_id, category_rules(), snapshot.rows[value.id], sending=sending)
    return columns["category"], columns["category_rule"]


@dataclass
class Tally:
    compared: int = 0
    agreed: int = 0

    @property
    def differed(self) -> int:
        return self.compared - self.agreed

    @property
    def percent(self) -> float:
        """Rounded down, so that 100 means all."""
        return 1000 * self.agreed // self.compared / 10 if self.compared else 0


@dataclass
class Agreement:
    total: Tally = field(default_factory=Tally)
    by_day: dict[date, Tally] = field(default_factory=lambda: defaultdict(Tally))
    # By the legacy service's category, and ours.
    disagreements: Counter[tuple[str, str]] = field(default_factory=Counter)


def agreement(first: date, last: date, where: Q | None = None, *, bank: Bank | None = None) -> Agreement:
    """Over the movements to which the legacy service gave a category.

    The stored counts know only banks, so with `where` every day is counted afresh.
    """
    days = {first + timedelta(days=n) for n in range((last - first).days + 1)}
    stored = [] if where else _stored(days)
    rest = Movement.objects.filter(where or Q(), day__in=days - {row.day for row in stored})
    found = Agreement()
    for row in (*stored, *count_categories(rest)):
        if bank and row.bank_id != bank.pk:
            continue
        agreed = row.legacy_category == row.own_category
        for tally in (found.total, found.by_day[row.day]):
            tally.compared += row.movements
            tally.agreed += row.movements * agreed
        if not agreed:
            found.disagreements[row.legacy_category, row.own_category] += row.movements
    return found


def _stored(days: set[date]) -> list[CategoryDay]:
    """The counts of those days on which nothing has changed since."""
    behind = Reader.ROLLOUT.marks.filter(day__in=days, channel="").values("day")
    rows, newest = list(CategoryDay.objects.filter(day__in=days).exclude(day__in=behind)), newest_tallies(days)
    return [row for row in rows if row.newest_tally == newest.get(row.day)]
