"""One account's movements, as far as they bear on the work in hand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from banks.channels import Source
from ingestion.ids import content_id
from reconciliation.rules import hold
from reconciliation.rules.pairing import Candidates
from reconciliation.rules.repeats import Repeats
from reconciliation.rules.sending import decide
from reconciliation.rules.values import Entry, Link, Movement, Terms
from reconciliation.rules.words import Decision, Rule, Why

# These wait on other movements, so any news may release them.
WAITING_ON_OTHERS = (Why.HOLD, Why.DOUBT)


class Ledger:
    def __init__(
        self,
        terms: Terms,
        movements: Iterable[Movement] = (),
        pages: Mapping[tuple[str, int | None], int] | None = None,
    ) -> None:
        self.terms = terms
        self.movements: dict[str, Movement] = {}
        # What to store: the movements that changed, and those of them that were published, in order.
        self.changed: dict[str, Movement] = {}
        self.published: list[Movement] = []

        self._repeats = Repeats(cumulative=terms.cumulative, pages=pages or {})
        self._candidates = Candidates()
        self._home: dict[Link, Movement] = {}
        self._open: dict[Source, dict[str, Movement]] = {source: {} for source in Source}
        self._hand_pairs: dict[int | None, list[Movement]] = defaultdict(list)
        self._waiting: dict[str, Movement] = {}
        self._touched: dict[str, Movement] = {}
        for movement in movements:
            self._file(movement)
            self._note_standing(movement)
            for link in movement.links:
                self._repeats.remember(link)
            if movement.hand_pair:
                self._hand_pairs[movement.hand_pair].append(movement)

    def add(self, entries: Sequence[Entry]) -> None:
        """Takes the entries of one statement, and then decides on all that they touched."""
        repeats = self._repeats.find(entries)
        for entry in entries:
            if entry in repeats:
                self._repeat(entry, *repeats[entry])
            else:
                link = Link(entry)
                self._repeats.remember(link)
                self._place(Movement(id=content_id("movement", entry.key), sequence=entry.id, links=[link]))
        self.reconsider(())

    def reconsider(self, movements: Iterable[Movement]) -> None:
        """Decides afresh on these, on those that were touched, and on all that wait for others."""
        touched, self._touched = self._touched, {}
        self.changed |= touched
        for movement in touched.values():
            self._note_standing(movement)
        due = touched | self._waiting | {movement.id: movement for movement in movements}
        for movement in sorted(due.values(), key=lambda movement: (movement.sequence, movement.id)):
            self._decide(movement)

    def publish(self, movement: Movement, entry: Entry) -> None:
        movement.published, movement.decision, movement.why = entry, Decision.PUBLISHED, Why.NONE
        self.published.append(movement)
        self.changed[movement.id] = movement
        self._note_standing(movement)
        for partner in self._hand_pairs.get(movement.hand_pair, ()):
            self._decide(partner)

    def pair_by_hand(self, movements: Iterable[Movement], hand_pair: int | None) -> None:
        """None undoes it."""
        for movement in movements:
            movement.hand_pair, movement.pinned = hand_pair, True
            if hand_pair:
                self._hand_pairs[hand_pair].append(movement)
            self._touched[movement.id] = movement
        self.reconsider(())

    def unpair(self, movement: Movement) -> Movement:
        """Parts its MT entries from its MX ones. Returns the new movement."""
        source = movement.lead.source
        _, parted = self._split(
            movement, [link for link in movement.links if link.entry.source is not source], movement.id
        )
        movement.pinned = parted.pinned = True
        for part in (movement, parted):
            self._file(part)
            self._touched[part.id] = part
        self.reconsider(())
        return parted

    def holders(self, movement: Movement, source: Source) -> Iterator[Movement]:
        """The sent movements that could be the same money, were this one sent from `source`."""
        return (sent for sent in self._open[source.other].values() if hold.holds(sent, movement))

    def lookalikes(self, movement: Movement) -> Iterator[Movement]:
        """The sent movements that this one may only repeat."""
        channels = {entry.channel for entry in movement.booked}
        for link in movement.links:
            for other in (self._home[twin] for twin in self._repeats.lookalikes(link) if link.entry.booked):
                # A second channel that lists both shows that they are two.
                if other.published and len(channels & {entry.channel for entry in other.booked}) < 2:
                    yield other

    def is_held(self, movement: Movement, source: Source) -> bool:
        return any(self.holders(movement, source))

    def in_doubt(self, movement: Movement) -> bool:
        return any(self.lookalikes(movement))

    def sent_as_other(self, movement: Movement) -> bool:
        partners = self._hand_pairs[movement.hand_pair]
        return any(other.published and other.published.source is not movement.lead.source for other in partners)

    def _decide(self, movement: Movement) -> None:
        if movement.published:
            return
        verdict = decide(movement, self.terms, self)
        if verdict.entry:
            self.publish(movement, verdict.entry)
        elif (movement.decision, movement.why) != verdict[:2]:
            movement.decision, movement.why = verdict[:2]
            self.changed[movement.id] = movement
            self._note_standing(movement)

    def _repeat(self, entry: Entry, link: Link, rule: Rule) -> None:
        movement = self._home[link]
        if entry.statement.sound and not link.entry.statement.sound and movement.published is not link.entry:
            # The corrected message speaks for the channel from now on.
            self._candidates.remove(movement)
            link.entry, entry = entry, link.entry
            self._candidates.add(movement)
        link.repeats.append((entry, rule))
        self._touched[movement.id] = movement

    def _place(self, guest: Movement, *, newcomer: bool = True) -> None:
        """Finds a home for a movement that is not filed."""
        displaced = None
        offer = self._candidates.best_offer(guest, may_displace=newcomer)
        while offer:
            host = offer.host
            if offer.displaced:
                host, displaced = self._split(host, offer.displaced, guest.id)
            else:
                self._candidates.remove(host)
            guest = self._merge(host, guest)
            # The new entry may tie together two movements that had nothing in common before.
            offer = self._candidates.best_offer(guest, may_displace=False)
            if offer and offer.match.provisional:
                break
        self._file(guest)
        self._touched[guest.id] = guest
        if displaced:
            self._place(displaced, newcomer=False)

    def _split(self, movement: Movement, leaving: list[Link], cause: str) -> tuple[Movement, Movement]:
        """Returns the staying and the leaving part, neither filed. The id stays with what was published."""
        self._candidates.remove(movement)
        staying = [link for link in movement.links if link not in leaving]
        id_leaves = any(link.entry is movement.lead for link in leaving)
        movement.links, rest = (leaving, staying) if id_leaves else (staying, leaving)
        first = rest[0].entry
        other = Movement(id=content_id("movement", first.key, cause), sequence=first.id, links=rest)
        if not movement.published:
            other = replace(other, decision=movement.decision, why=movement.why, dismissed=movement.dismissed)
        return (other, movement) if id_leaves else (movement, other)

    def _merge(self, a: Movement, b: Movement) -> Movement:
        kept, gone = sorted((a, b), key=lambda movement: (not movement.fixed, movement.sequence))
        kept.links = sorted(kept.links + gone.links, key=lambda link: link.entry.id)
        if gone.why is Why.BLOCKED and not kept.published:
            kept.decision, kept.why = gone.decision, gone.why
        for register in (self.movements, self.changed, self._touched, self._waiting):
            register.pop(gone.id, None)
        return kept

    def _file(self, movement: Movement) -> None:
        self.movements[movement.id] = movement
        self._candidates.add(movement)
        self._home.update(dict.fromkeys(movement.links, movement))

    def _note_standing(self, movement: Movement) -> None:
        for register in (self._waiting, *self._open.values()):
            register.pop(movement.id, None)
        if source := hold.open_from(movement):
            self._open[source][movement.id] = movement
        elif movement.why in WAITING_ON_OTHERS:
            self._waiting[movement.id] = movement
