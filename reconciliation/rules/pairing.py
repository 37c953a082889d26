"""Which movement a new entry belongs to, and whom it displaces there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from reconciliation.rules.evidence import Match, best_match, contradict, reference_clues, uetrs_differ
from reconciliation.rules.values import Entry, Link, Movement
from reconciliation.rules.words import Rule

# Among hundreds of equal amounts on one day, any same-day twin is as good as the next.
_ENOUGH_CANDIDATES = 64

Clue = tuple[object, ...]


class Shape(NamedTuple):
    channels: frozenset[str]
    has_reference: bool


class Offer(NamedTuple):
    host: Movement
    match: Match
    # The host's entries that have to leave, because the guest has the better claim.
    displaced: list[Link]

    @property
    def rank(self) -> tuple[object, ...]:
        return bool(self.host.booked), self.match[:3], not self.displaced, -self.host.sequence, self.host.id


class Candidates:
    """Movements filed by their clues, and then by shape, so that a busy account is not searched end to end."""

    def __init__(self) -> None:
        self._shelves: dict[Clue, dict[Shape, dict[str, Movement]]] = defaultdict(dict)
        self._filed: dict[str, tuple[set[Clue], Shape]] = {}

    def add(self, movement: Movement) -> None:
        clues, shape = self._filed[movement.id] = _clues(movement, "cut", "long"), _shape(movement)
        for clue in clues:
            self._shelves[clue].setdefault(shape, {})[movement.id] = movement

    def remove(self, movement: Movement) -> None:
        clues, shape = self._filed.pop(movement.id)
        for clue in clues:
            del self._shelves[clue][shape][movement.id]

    def best_offer(self, guest: Movement, *, may_displace: bool) -> Offer | None:
        offers = sorted(self._offers(guest, may_displace), key=lambda offer: offer.rank, reverse=True)
        if not offers or not offers[0].displaced:
            return offers[0] if offers else None
        best, free = offers[0], next((offer for offer in offers if not offer.displaced), None)
        if free and free.match[:2] == best.match[:2]:
            # Text alone may swap two pairs, but must not leave an entry without the partner that it had.
            leaving = Movement(id="", sequence=0, links=best.displaced)
            return best if _offer(leaving, free.host, may_displace=False) else free
        return best

    def _offers(self, guest: Movement, may_displace: bool) -> Iterator[Offer]:
        ours = _shape(guest)
        for clue in _clues(guest, "long", "cut"):
            for shape, shelf in self._shelves.get(clue, {}).items():
                if clue[2] == "date" and ours.has_reference and shape.has_reference:
                    continue  # two references either agree, which another clue finds, or contradict
                hosts: Iterable[Movement] = shelf.values()
                if ours.channels & shape.channels:
                    if not may_displace or len(shape.channels) == 1:
                        continue
                    hosts = islice(reversed(shelf.values()), _ENOUGH_CANDIDATES)
                same_day = 0
                for offer in filter(None, (_offer(guest, host, may_displace) for host in hosts)):
                    yield offer
                    same_day += not offer.match.closeness
                    if same_day == _ENOUGH_CANDIDATES:
                        break


def _shape(movement: Movement) -> Shape:
    witnesses = movement.witnesses
    channels = frozenset(entry.channel for entry in witnesses if entry.booked)
    return Shape(channels, all(entry.reference for entry in witnesses))


def _clues(movement: Movement, cut: str, long: str) -> set[Clue]:
    direction, amount = movement.links[0].entry.direction, movement.links[0].entry.amount
    return {
        (direction, amount, kind, value)
        for entry in movement.witnesses
        for kind, value in (("date", entry.valued), *reference_clues(entry, cut, long))
    }


def _offer(guest: Movement, host: Movement, may_displace: bool) -> Offer | None:
    if guest.fixed and host.fixed:
        return None
    ours = guest.witnesses
    places = {(entry.channel, entry.booked) for entry in ours}
    rivals = [link.entry for link in host.links if (link.entry.channel, link.entry.booked) in places]
    others = [entry for entry in host.witnesses if entry not in rivals]
    found = best_match(ours, others)
    if found is None:
        return None

    anchors = [entry for entry in others if best_match(ours, [entry]) == found]
    leaving = rivals + [entry for entry in others if entry not in anchors and _clashes(entry, ours, anchors, found)]
    if not leaving:
        return Offer(host, found, [])
    if not may_displace or host.pinned or not guest.booked:
        return None
    rest = [entry for entry in others if entry not in anchors and entry not in leaving]
    leaving += [entry for entry in rest if _beats(best_match([entry], leaving), best_match([entry], anchors + ours))]
    if not _beats(found, best_match(leaving, [entry for entry in others if entry not in leaving])):
        return None
    return Offer(host, found, [link for link in host.links if link.entry in leaving])


def _clashes(entry: Entry, ours: list[Entry], anchors: list[Entry], found: Match) -> bool:
    """Whether the guest cannot share a movement with this entry. Firm ties to a third entry outweigh a reference."""
    if any(uetrs_differ(entry, other) for other in ours):
        return True
    if best_match(ours, [entry]) or not any(contradict(entry, other) for other in ours):
        return False
    tie = best_match([entry], anchors)
    return found.provisional or (tie is not None and tie.provisional)


def _beats(a: Match | None, b: Match | None) -> bool:
    return a is not None and (b is None or a[:3] > b[:3])


def rule_of(entry: Entry, movement: Movement) -> Rule:
    """What ties an entry to the rest of its movement."""
    if entry is movement.links[0].entry:
        return Rule.FIRST
    found = best_match([entry], [link.entry for link in movement.links if link.entry is not entry])
    return found.rule if found else Rule.VALUE_DATE
