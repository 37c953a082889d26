"""What pairing would do, for the dialog, for "Pair all" and for whoever approves it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize

from access import audit
from banks.money import display
from exceptions.breaks.models import Member
from exceptions.breaks.queries import channels_of, movements_by_id, name_of
from exceptions.models import Case
from reconciliation.models import Movement
from reconciliation.operations import decisions
from reconciliation.rules.hold import SET_ASIDE

# They are paired in one transaction, which keeps their accounts locked.
MOST_PAIRS = 1000


class PairSide(NamedTuple):
    channel: str
    movements: list[Movement]
    # Credits less debits.
    net: int

    @property
    def sent(self) -> bool:
        return any(movement.sent_from for movement in self.movements)


@dataclass(frozen=True)
class Preview:
    movements: list[Movement]
    sides: list[PairSide]
    refusal: str
    lifts_hold: bool
    sends: list[Movement]
    # Held money outside the pairs that would go too. Pairs that are previewed together share this list.
    frees: list[Movement]

    @property
    def currency(self) -> str:
        return self.movements[0].currency

    @property
    def difference(self) -> int:
        return abs(self.sides[0].net - self.sides[1].net)

    @property
    def seen(self) -> str:
        """For a form, which names each movement with the version that it showed."""
        return " ".join(f"{movement.pk}:{movement.version}" for movement in self.movements)

    @property
    def second_person(self) -> str:
        """Why it takes one, if it does."""
        unequal = f"The sums differ by {display(self.difference, self.currency)}." if self.difference else ""
        return f"{unequal} {'It lets held money go.' * bool(self.lifts_hold or self.frees)}".strip()

    @cached_property
    def set_aside(self) -> str:
        """A warning, where it sends money of which another form may have reached the back office another way."""
        others = (one for side in self.sides if set(self.sends).isdisjoint(side.movements) for one in side.movements)
        found = next((one for one in others if one.why in SET_ASIDE), None) if self.sends else None
        if found is None:
            return ""
        dismissal = audit.history(found).filter(action="movement.dismissed").last()
        said = f" (“{dismissal.details['reason']}”)" if dismissal else ""
        return (
            f"The back office may have this money already. The {found} was set aside. {found.get_why_display()}{said}."
        )

    @property
    def also_sent(self) -> str:
        if not self.frees:
            return ""
        held = f"{len(self.frees):,} other held movement{pluralize(len(self.frees))}"
        return f"Pairing also sends {held}, which nothing holds any more: {totals(self.frees)}."

    @property
    def effect(self) -> str:
        going = [side for side in self.sides if side.sent or any(one in self.sends for one in side.movements)]
        if not going:
            return "Neither side can be sent now, so money that is owed keeps its case."
        (other,) = (side for side in self.sides if side is not going[0])
        now = sum(one.amount if one.direction == "credit" else -one.amount for one in self.sends)
        sent = f"{display(now, self.currency)} is sent now" if self.sends else "No more of this pair is sent"
        return f"{sent}. The back office keeps the {going[0].channel} side, and never gets the {other.channel} side."


def previews(groups: Sequence[Collection[str]]) -> list[Preview]:
    ids = {key for group in groups for key in group}
    rows, channels = movements_by_id(ids), channels_of(ids)
    found, risks = [], decisions.risks_of_pairing(groups) if groups else []
    frees = list(movements_by_id(risks[0].frees).values()) if risks else []
    for group, risk in zip(groups, risks, strict=True):
        sides = [
            PairSide(name_of(frozenset().union(*(channels[key] for key in side))), _largest_first(side, rows), net)
            for side, net in zip(risk.sides, risk.sums, strict=True)
        ]
        movements, sends = ([rows[key] for key in keys if key in rows] for keys in (group, risk.sends))
        sides.sort(key=lambda side: not side.sent)
        found.append(Preview(movements, sides, risk.refusal, risk.lifts_hold, sends, frees))
    return found


def totals(movements: Iterable[Movement]) -> str:
    sums = Counter[tuple[str, str]]()
    for movement in movements:
        sums[movement.direction, movement.currency] += movement.amount
    return ", ".join(f"{display(amount, currency)} in {way}s" for (way, currency), amount in sorted(sums.items()))


def _largest_first(ids: list[str], rows: dict[str, Movement]) -> list[Movement]:
    return sorted((rows[key] for key in ids), key=lambda movement: -movement.amount)


def suggested(cases: QuerySet[Case]) -> Iterator[list[str]]:
    """The likely pair of each case that has one. A movement that two cases claim goes to the first."""
    members = Member.objects.filter(case_key__in=cases.values("key"), standing=True).exclude(to_pair="")
    taken: set[str] = set()
    for text in members.order_by("account", "day", "pk").values_list("to_pair", flat=True)[:MOST_PAIRS]:
        if taken.isdisjoint(ids := text.split()):
            taken.update(ids)
            yield ids
