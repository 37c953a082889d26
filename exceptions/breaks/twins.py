"""Which MT-only and MX-only movements are probably the same money, and why. It only suggests: a person decides."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from typing import NamedTuple

from banks.channels import Source
from banks.money import display
from reconciliation.rules.evidence import MT_REFERENCE_LENGTH, fold, is_cut, same_text

# Wider than the matching rules' three days, which a long weekend outlasts.
WINDOW = timedelta(days=5)
# With nothing else to go on, a larger difference is not taken for a fee.
_FEE_PERCENT = 2
# These two keep the work in step with the number of movements, and chance sums rare.
_NEAREST = 10
_MOST_PARTS_TRIED = 10

_IDENTIFIER, _ARITHMETIC, _NAME = 4, 2, 1


class Kind(StrEnum):
    FEE_NETTED = "FEE_NETTED"
    DATE_MOVED = "DATE_MOVED"
    BATCH_SPLIT = "BATCH_SPLIT"
    REFERENCE_CHANGED = "REFERENCE_CHANGED"
    AMOUNT_CHANGED = "AMOUNT_CHANGED"


@dataclass(frozen=True, kw_only=True, eq=False)
class Lone:
    """A movement that one source alone has reported."""

    id: str
    source: Source
    direction: str
    amount: int
    currency: str
    value_date: date
    reference: str = ""
    bank_reference: str = ""
    uetr: str = ""
    counterparty: str = ""


class Suggestion(NamedTuple):
    kind: Kind
    weight: int
    why: str
    # The same money. For a fee, the side that books it apart comes first.
    twins: tuple[Lone, ...]
    fee: Lone | None = None

    @property
    def ids(self) -> list[str]:
        return [lone.id for lone in (*self.twins, self.fee) if lone]

    @property
    def likely(self) -> bool:
        return self.weight >= _ARITHMETIC


def suggest(movements: Sequence[Lone]) -> list[Suggestion]:
    """For movements of one account. The best comes first, and a movement may be in several."""
    shelves = _Shelves(movements)
    found = [_batch(whole, shelves) for whole in movements]
    found += (_couple(mt, mx, shelves) for mt in movements if mt.source is Source.MT for mx in shelves.akin(mt))
    return sorted(filter(None, found), key=lambda one: (-one.weight, _spread(one.twins), len(one.twins), one.ids))


def disjoint(suggestions: Iterable[Suggestion]) -> Iterator[Suggestion]:
    """The likely ones, with each movement in its best alone."""
    taken: set[str] = set()
    for suggestion in suggestions:
        if suggestion.likely and taken.isdisjoint(suggestion.ids):
            taken.update(suggestion.ids)
            yield suggestion


class _Shelves:
    def __init__(self, movements: Iterable[Lone]) -> None:
        self._by_day: dict[tuple[Source, str, date], list[Lone]] = defaultdict(list)
        self._by_identifier: dict[tuple[Source, str, str], list[Lone]] = defaultdict(list)
        for lone in sorted(movements, key=lambda lone: (lone.amount, lone.id)):
            self._by_day[lone.source, lone.direction, lone.value_date].append(lone)
            for start in _starts(lone):
                self._by_identifier[lone.source, lone.direction, start].append(lone)

    def days(self, source: Source, direction: str, day: date) -> Iterator[list[Lone]]:
        """Each day's movements by amount, the nearest day first."""
        day = min(max(day, date.min + WINDOW), date.max - WINDOW)
        for shift in sorted(range(-WINDOW.days, WINDOW.days + 1), key=abs):
            if shelf := self._by_day.get((source, direction, day + timedelta(days=shift))):
                yield shelf

    def named_like(self, lone: Lone) -> Iterator[list[Lone]]:
        for start in _starts(lone):
            shelf = self._by_identifier.get((lone.source.other, lone.direction, start), [])
            yield [other for other in shelf if abs(other.value_date - lone.value_date) <= WINDOW]

    def akin(self, lone: Lone) -> set[Lone]:
        shelves = (*self.days(lone.source.other, lone.direction, lone.value_date), *self.named_like(lone))
        return {other for shelf in shelves for other in _around(shelf, lone.amount)}

    def fee(self, gross: Lone, amount: int) -> Lone | None:
        debits = (
            debit for shelf in self.days(gross.source, "debit", gross.value_date) for debit in _around(shelf, amount)
        )
        return next((debit for debit in debits if debit.amount == amount and debit is not gross), None)


def _couple(mt: Lone, mx: Lone, shelves: _Shelves) -> Suggestion | None:
    if mt.uetr and mx.uetr and fold(mt.uetr) != fold(mx.uetr):
        return None
    weight, shared = _in_common(mt, mx)
    difference = abs(mt.amount - mx.amount)
    if not difference:
        if days := (mx.value_date - mt.value_date).days:
            moved = f"{abs(days)} day{'s' * (abs(days) > 1)} {'later' if days > 0 else 'earlier'}"
            kind, why = Kind.DATE_MOVED, f"The amount is the same, and its value date is {moved} in MX."
        else:
            kind, why = Kind.REFERENCE_CHANGED, "The amount and the value date are the same."
        return Suggestion(kind, weight + _ARITHMETIC, why + shared, (mt, mx))

    # A fee makes a credit smaller, and a debit larger.
    gross, net = sorted((mt, mx), key=lambda lone: lone.amount, reverse=mt.direction == "credit")
    gap = (
        f"{net.source.upper()} has {display(difference, mt.currency)} {'less' if mt.direction == 'credit' else 'more'}"
    )
    if difference < gross.amount and (fee := shelves.fee(gross, difference)):
        why = f"{gap}, and {gross.source.upper()} alone has a debit of just that."
        return Suggestion(Kind.FEE_NETTED, weight + _ARITHMETIC, why + shared, (gross, net), fee)
    if 100 * difference <= _FEE_PERCENT * gross.amount and weight >= 0:
        return Suggestion(Kind.FEE_NETTED, weight, f"{gap}, which could be a fee.{shared}", (gross, net))
    # It ranks below a batch, whose parts may all carry the batch's reference.
    return Suggestion(Kind.AMOUNT_CHANGED, _ARITHMETIC, f"{gap}.{shared}", (gross, net)) if weight > _NAME else None


def _batch(whole: Lone, shelves: _Shelves) -> Suggestion | None:
    by_day = shelves.days(whole.source.other, whole.direction, whole.value_date)
    groups = [group[: bisect_left(group, whole.amount, key=_amount)] for group in (*shelves.named_like(whole), *by_day)]
    nearest = list(dict.fromkeys(part for group in groups for part in group[-_MOST_PARTS_TRIED:]))[:_MOST_PARTS_TRIED]
    entire = (tuple(group) for group in groups if sum(map(_amount, group)) == whole.amount)
    parts = next(entire, ()) or _adding_up(nearest, whole.amount)
    if not parts:
        return None
    weight, shared = min(_in_common(whole, part) for part in parts)
    why = f"{len(parts)} movements in {whole.source.other.upper()} add up to exactly the one in {whole.source.upper()}."
    return Suggestion(Kind.BATCH_SPLIT, max(weight, 0) + _ARITHMETIC, why + shared * (weight > 0), (whole, *parts))


def _adding_up(parts: list[Lone], total: int) -> tuple[Lone, ...]:
    sums: dict[int, tuple[Lone, ...]] = {0: ()}
    for part in parts:
        sums = {
            so_far + part.amount: (*used, part) for so_far, used in sums.items() if so_far + part.amount <= total
        } | sums
    return sums.get(total, ())


def _in_common(a: Lone, b: Lone) -> tuple[int, str]:
    """What else speaks for or against them, as a weight and in words."""
    identifiers = {"UETR": (a.uetr, b.uetr), "bank reference": (a.bank_reference, b.bank_reference)}
    identifiers["reference"] = a.reference, b.reference
    shared = [name for name, (x, y) in identifiers.items() if x and y and (fold(x) == fold(y) or is_cut(x, y))]
    weight = _IDENTIFIER if shared else -_NAME if a.reference and b.reference else 0
    against = " But the references differ." if weight < 0 else ""
    if same_text(a.counterparty, b.counterparty):
        weight, shared = weight + _NAME, [*shared, "counterparty"]
    listed = " and ".join(filter(None, (", ".join(shared[:-1]), *shared[-1:])))
    return weight, (f" They share the {listed}." if shared else "") + against


def _starts(lone: Lone) -> list[str]:
    """What of each identifier survives MT's cut."""
    return [fold(text[: MT_REFERENCE_LENGTH - 1]) for text in (lone.uetr, lone.bank_reference, lone.reference) if text]


def _around(shelf: list[Lone], amount: int) -> list[Lone]:
    place = bisect_left(shelf, amount, key=_amount)
    return shelf[max(0, place - _NEAREST // 2) : place + _NEAREST // 2]


def _amount(lone: Lone) -> int:
    return lone.amount


def _spread(twins: Sequence[Lone]) -> timedelta:
    return max(lone.value_date for lone in twins) - min(lone.value_date for lone in twins)
